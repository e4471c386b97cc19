-- What a pin means. This follows steppin/core/pin/resolve.py, and tests hold the two together.

-- A limit is a canary step from 0, or one of these.
local PREVIEW, PROMOTE, END = 0, 1, 1e9
local POINTS = { preview = PREVIEW, promote = PROMOTE, scaledown = END, ["end"] = END, now = END }

local function annotation(name)
  local value = annotations["steppin.dev/" .. name]
  return value and trim(value)
end

local function step_with_share(share)
  local found
  for position, step in ipairs(steps) do
    local weight = step.setWeight
    if weight and divide(weight * 1e6, max_weight) == share then
      if found then
        return nil
      end
      found = position - 1
    end
  end
  return found
end

local function step_of(value)
  if lower(value) == "end" then
    return END
  end
  local index = is_digits(value, 18) and tonumber(value)
  if index then
    return index < #steps and index or nil
  end
  local share = millionths(value)
  return share and step_with_share(share)
end

local function step_named(name)
  local values = {}
  for _, entry in ipairs(split(annotation("stepNames") or "", ",")) do
    local parts = split(entry, "=")
    if parts[1] == name then
      values[#values + 1] = #parts == 2 and parts[2] or ""
    end
  end
  return #values == 1 and step_of(values[1]) or nil
end

-- nil for a value that names nothing in this Rollout.
local function limit_of(value)
  if blue_green then
    return POINTS[lower(value)]
  elseif #steps == 0 then
    return nil
  elseif lower(value) == "now" then
    return END
  end
  return step_of(value) or (is_name(value) and step_named(value)) or nil
end

local function listed_images()
  local images = {}
  for _, image in ipairs(split(annotation("forImages") or "", ",")) do
    if image ~= "" then
      images[#images + 1] = image
    end
  end
  return images
end

local function template_has(images)
  local pod, present = (spec.template or {}).spec or {}, {}
  for _, group in ipairs({ pod.containers or {}, pod.initContainers or {} }) do
    for _, container in ipairs(group) do
      present[container.image or ""] = true
    end
  end
  for _, image in ipairs(images) do
    if not present[image] then
      return false
    end
  end
  return true
end

local function strategy_allows(limit, names_images)
  if not blue_green then
    return true
  end
  local must_wait = limit == PREVIEW or names_images or spec.workloadRef
  local drops_old_pods = blue_green.scaleDownDelaySeconds == 0
    or blue_green.scaleDownDelayRevisionLimit == 0
  return not (must_wait and blue_green.autoPromotionEnabled ~= false)
    and not (limit == PROMOTE and drops_old_pods)
end

-- The pin in the annotations. An invalid one has no limit.
local function annotated_pin()
  local step, point = annotation("pauseAtStep"), annotation("pauseAt")
  local names_images = annotations["steppin.dev/forImages"] ~= nil
  local has_approval = annotations["steppin.dev/approved"] ~= nil
  if not (step or point or names_images or has_approval) then
    return nil
  end
  local label, images = step or point or (names_images and "end" or "none"), listed_images()
  local limit = limit_of(label)
  local misplaced = (blue_green and step) or (not blue_green and point)
    or (has_approval and (names_images or not (step or point)))
  local lacks_images = #images == 0 and (names_images or lower(label) == "now")
  local valid = not misplaced and not lacks_images and strategy_allows(limit, names_images)
  return {
    label = label,
    limit = valid and limit or nil,
    names_images = names_images,
    -- A workload's images are not in this object. The marker vouches for them.
    approved = spec.workloadRef ~= nil or template_has(images),
  }
end

-- steppin's copy of a pin that arrives apart from its template: a RolloutPin, or with workloadRef.
local function marked_pin()
  local json = annotations["steppin.dev/marker"]
  if not json then
    return nil
  end
  local parts, fields = split(json, '"'), {}
  for position = 2, #parts - 2, 2 do
    if parts[position + 1] == ":" or parts[position + 1] == ":[" then
      fields[parts[position]] = parts[position + 2]
    end
  end
  local mentioned = {}
  for _, part in ipairs(parts) do
    mentioned[part] = true
  end
  local vouches = fields.forImages ~= nil
  for _, image in ipairs(listed_images()) do
    vouches = vouches and mentioned[image]
  end
  local revision = tonumber(annotations["rollout.argoproj.io/revision"] or "") or 0
  local limit = fields.pin and limit_of(fields.pin)
  return {
    label = fields.pin,
    limit = strategy_allows(limit, fields.forImages) and limit or nil,
    is_for_this_release = fields.hash == status.currentPodHash
      and revision <= (tonumber(fields.revision or "") or revision)
      and (not fields.generation or tonumber(fields.generation) == obj.metadata.generation),
    names_images = fields.forImages ~= nil,
    vouches = vouches,
    approved = true,
  }
end
