-- What steppin has made of an approval and of earlier aborts: see steppin/core/pin/clearance.py.

local function read_clearance()
  local text = annotations["steppin.dev/clearance"]
  if not text then
    return nil
  end
  local head, fields = beginning(text, " for="), {}
  for _, entry in ipairs(split(head, " ")) do
    local parts = split(entry, "=")
    fields[parts[1]] = parts[2]
  end
  local echo = (annotations["steppin.dev/approved"] or "") .. "|" .. (annotations["steppin.dev/retry"] or "")
  local function lists_this_version(entries)
    for _, entry in ipairs(split(entries or "", ",")) do
      if entry == (status.currentPodHash or "") .. "@0" then
        return true
      end
    end
    return false
  end
  local revision = annotations["rollout.argoproj.io/revision"]
  return {
    echoes = text == head .. echo,
    is_for_this_release = fields.hash == status.currentPodHash and fields.revision == revision,
    approval = fields.approval,
    aborted_before = lists_this_version(fields.aborted),
    skips_unasked = kept_down and lists_this_version(fields.tried),
  }
end

local function approved_pin()
  local label = ""
  for _, character in ipairs(characters(annotations["steppin.dev/approved"])) do
    if character > " " and character ~= "," then
      label = label .. character
    elseif label ~= "" then
      break
    end
  end
  return { label = label, limit = limit_of(label), names_images = true, approved = true }
end

-- The annotations' pin in force, and an answer if the clearance gives one by itself.
local function cleared(annotated, in_flight)
  local clearance, has_approval = read_clearance(), annotations["steppin.dev/approved"] ~= nil
  local held_back = in_flight and not status.promoteFull
  if not (has_approval or (clearance and in_flight)) then
    return annotated
  elseif not (clearance and clearance.echoes and (clearance.is_for_this_release or not in_flight)) then
    return annotated, health("Progressing", "Waiting for steppin to judge this release")
  elseif not clearance.is_for_this_release then
    return annotated
  elseif clearance.approval == "Invalid" then
    return annotated, health("Degraded", "The approval is invalid. steppin status says why")
  elseif held_back and clearance.aborted_before then
    return annotated, health("Degraded", "This version was aborted before. Revert it, or retry it")
  elseif held_back and clearance.approval == "TemplateNotApproved" then
    return annotated, health("Degraded", "The approval is for another template. Promote it again")
  end
  local pin = has_approval and clearance.approval == "InForce" and approved_pin() or annotated
  if held_back and clearance.skips_unasked and lower((pin or {}).label or "") ~= "now" then
    return pin, health("Degraded", "rollbackWindow would skip this version's steps. Revert it")
  end
  return pin
end
