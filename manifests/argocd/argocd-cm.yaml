# Generated from lua/ by `make generate`. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.argoproj.io_Rollout: |
    -- Argo CD loads neither the string library nor the math library, so these stand in for them.

    local function floor(number)
      return number - number % 1
    end

    local function ceil(number)
      return -floor(-number)
    end

    -- The quotient of two whole numbers. A half goes to the even one, as in Python.
    local function divide(dividend, divisor)
      local rest = dividend % divisor
      local whole = (dividend - rest) / divisor
      return whole + ((2 * rest > divisor or (2 * rest == divisor and whole % 2 == 1)) and 1 or 0)
    end

    -- In byte order.
    local CHARACTERS = {
      "\t", "\n", "\v", "\f", "\r",
      " ", "!", '"', "#", "$", "%", "&", "'", "(", ")", "*", "+", ",", "-", ".", "/",
      "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", ":", ";", "<", "=", ">", "?", "@",
      "A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L", "M",
      "N", "O", "P", "Q", "R", "S", "T", "U", "V", "W", "X", "Y", "Z", "[", "\\", "]", "^", "_", "`",
      "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m",
      "n", "o", "p", "q", "r", "s", "t", "u", "v", "w", "x", "y", "z", "{", "|", "}", "~",
    }
    local LOWER_CASE = {}
    for position, character in ipairs(CHARACTERS) do
      if "A" <= character and character <= "Z" then
        LOWER_CASE[character] = CHARACTERS[position + 32]
      end
    end
    -- The work grows with the square of the length, and a script has one second.
    local LONGEST_TEXT = 4096

    -- Strings can still be compared: each character is the greatest that keeps the prefix <= the text.
    local function character_after(prefix, text)
      local low, high = 1, #CHARACTERS
      while low < high do
        local middle = ceil((low + high) / 2)
        if prefix .. CHARACTERS[middle] <= text then
          low = middle
        else
          high = middle - 1
        end
      end
      return CHARACTERS[low]
    end

    -- A text that is too long, or not ASCII, reads as empty.
    local function characters(text)
      if #text > LONGEST_TEXT then
        return {}
      end
      local found, prefix = {}, ""
      for position = 1, #text do
        found[position] = character_after(prefix, text)
        prefix = prefix .. found[position]
      end
      return prefix == text and found or {}
    end

    -- The text up to and with the first `ending`. What follows may be of any length, and need not be ASCII.
    local function beginning(text, ending)
      local prefix = ""
      while #prefix < #text and #prefix < LONGEST_TEXT - #ending do
        local through = prefix .. ending
        if through <= text and text < through .. "\255" then
          return through
        end
        prefix = prefix .. character_after(prefix, text)
      end
      return prefix
    end

    -- The parts between separators, without the space around each.
    local function split(text, separator)
      local parts, gap = { "" }, ""
      for _, character in ipairs(characters(text)) do
        if character == separator then
          parts[#parts + 1], gap = "", ""
        elseif character > " " then
          parts[#parts], gap = parts[#parts] .. gap .. character, ""
        elseif parts[#parts] ~= "" then
          gap = gap .. character
        end
      end
      return parts
    end

    local function trim(text)
      return split(text, nil)[1]
    end

    local function lower(text)
      local lowered = ""
      for _, character in ipairs(characters(text)) do
        lowered = lowered .. (LOWER_CASE[character] or character)
      end
      return lowered
    end

    local function is_digits(text, most)
      for _, character in ipairs(characters(text)) do
        if character < "0" or character > "9" then
          return false
        end
      end
      return text ~= "" and #text <= most
    end

    local function is_name(text)
      for position, character in ipairs(characters(lower(text))) do
        local is_letter = "a" <= character and character <= "z"
        local may_follow = is_digits(character, 1) or character == "_" or character == "." or character == "-"
        if not (is_letter or (position > 1 and may_follow)) then
          return false
        end
      end
      return text ~= "" and #text <= 63
    end

    -- The millionths in "40%" or "40 %". tonumber alone would also take "4e1" and "0x28".
    local function millionths(text)
      local parts = split(text, "%")
      local digits = split(parts[1], ".")
      local whole, fraction = digits[1], digits[2] or "0"
      local is_decimal = #digits <= 2 and is_digits(whole, 9) and is_digits(fraction, 9)
      if not (#parts == 2 and parts[2] == "" and is_decimal and tonumber(parts[1])) then
        return nil
      end
      return tonumber(whole) * 1e4 + divide(tonumber(fraction) * 1e4, 10 ^ #fraction)
    end

    -- The Rollout's fields, with Argo's defaults.

    local spec, status = obj.spec or {}, obj.status or {}
    local annotations = obj.metadata.annotations or {}
    local blue_green = (spec.strategy or {}).blueGreen
    local canary = not blue_green and (spec.strategy or {}).canary or nil
    local steps = canary and canary.steps or {}
    local routing = canary and canary.trafficRouting
    local max_weight = routing and routing.maxTrafficWeight or 100
    local has_router = next((routing or {}).plugins or {}) ~= nil
    for field in pairs(routing or {}) do
      has_router = has_router or not (field == "maxTrafficWeight" or field == "managedRoutes" or field == "plugins")
    end
    local lacks_its_router = routing
      and not has_router
      and (canary.pingPong or ((canary.stableService or "") ~= "" and (canary.canaryService or "") ~= ""))

    local wanted_pods = spec.replicas or 1
    local all_pods, new_pods = status.replicas or 0, status.updatedReplicas or 0
    local available_pods = status.availableReplicas or 0
    local switched = (status.blueGreen or {}).activeSelector == status.currentPodHash

    -- steppin's own abort, which is a hold.
    local kept_down = status.abort and status.abortedAt == "2999-01-01T00:00:00Z"

    local pauses, has_parking_pause = {}, false
    for _, pause in ipairs(status.pauseConditions or {}) do
      pauses[pause.reason or ""] = true
      has_parking_pause = has_parking_pause or pause.startTime == "2999-01-01T00:00:00Z"
    end

    local function health(code, message)
      return { status = code, message = message }
    end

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

    -- Where a canary rests, and its pods and traffic there. This follows steppin/core/argo/traffic.py.

    local function is_open_pause(index)
      local step = steps[index + 1]
      return step ~= nil and step.pause ~= nil and step.pause.duration == nil
    end

    local function resting_index(limit)
      return not is_open_pause(limit) and is_open_pause(limit + 1) and limit + 1 or limit
    end

    -- Whether a release that is held after this step rests on the next one, unstarted.
    local function parks_after(index)
      local following, keys = steps[index + 2] or {}, 0
      for _ in pairs(following) do
        keys = keys + 1
      end
      local waits = following.analysis or following.plugin or (following.pause or {}).duration
      return index >= 0 and waits ~= nil and keys == 1 and not is_open_pause(index)
    end

    -- The last step that has started.
    local function reached_index()
      local index = status.currentStepIndex or 0
      return has_parking_pause and parks_after(index - 1) and index - 1 or index
    end

    local function latest(field, index)
      for position = index + 1, 1, -1 do
        if steps[position][field] then
          return steps[position][field]
        end
      end
      return nil
    end

    local function weight_at(index)
      return index < #steps and (latest("setWeight", index) or 0) or max_weight
    end

    local function is_route(index)
      local step = steps[index + 1] or {}
      return step.setHeaderRoute or step.setMirrorRoute
    end

    -- Argo leaves a route in place, and under dynamicStableScale too few stable pods would remain.
    -- On its way back it first routes the weight of the step before.
    local function cannot_step_back(index, rest)
      if index <= rest then
        return false
      elseif canary.dynamicStableScale and weight_at(rest) < weight_at(index) then
        return true
      end
      for passed = index, rest + 1, -1 do
        if is_route(passed) then
          return passed == index
        end
      end
      local first = has_router and not parks_after(rest) and weight_at(rest - 1) or 0
      return first > weight_at(rest) and first > weight_at(index)
    end

    local function routed_pods(index, least)
      local scale = latest("setCanaryScale", index) or {}
      if scale.matchTrafficWeight then
        scale = {}
      end
      if scale.replicas and not canary.dynamicStableScale then
        return scale.replicas
      end
      local count = scale.replicas or ceil((scale.weight or weight_at(index)) * wanted_pods / max_weight)
      return count > 0 and count < least and least or count
    end

    -- Without a router the pod counts are the weight. Returns the new pods, and all pods.
    local function nearest_split(weight)
      if wanted_pods == 0 then
        return 0, 0
      end
      local may_surge = tonumber(split(tostring(canary.maxSurge or 1), "%")[1]) ~= 0
      local may_empty = weight == 0 or weight == 100 or (wanted_pods == 1 and not may_surge)
      local above, below = ceil(wanted_pods * weight / 100), floor(wanted_pods * weight / 100)
      local best_new, best_total, least_error = 0, wanted_pods, nil
      local function consider(new, total)
        local miss = new * 100 / total - weight
        miss = miss < 0 and -miss or miss
        if not least_error or miss < least_error then
          best_new, best_total, least_error = new, total, miss
        end
      end
      for total = wanted_pods, wanted_pods + (may_surge and 1 or 0) do
        if above < wanted_pods or may_empty or total > wanted_pods then
          consider(above, total)
        end
        if (below > 0 or may_empty) and total * weight % 100 ~= 50 then
          consider(below, total)
        end
      end
      return best_new, best_total
    end

    local function carries(weight)
      local weights = (status.canary or {}).weights or {}
      local share = weights.canary or {}
      local this_version = weight == 0 or share.podTemplateHash == status.currentPodHash
      return (share.weight or 0) == weight and this_version and weights.verified ~= false
    end

    -- A weight of 0 may be from before the Services changed sides.
    local function routes_only_to(hash)
      local weights = (status.canary or {}).weights or {}
      return ((weights.canary or {}).podTemplateHash or hash) == hash
        and ((weights.stable or {}).podTemplateHash or hash) == hash
    end

    -- The Rollout does not say whose pods are unavailable, so each side must be able to spare them all.
    local function enough_are_available()
      local threshold, missing = canary.replicaProgressThreshold, all_pods - available_pods
      local function spares_them(pods)
        local least = threshold.type == "Percent" and threshold.value * pods / 100 or threshold.value
        return pods == 0 or pods - missing >= least
      end
      if missing == 0 or not threshold or threshold.value < 0 then
        return missing == 0
      end
      return spares_them(new_pods) and spares_them(all_pods - new_pods)
    end

    local function has_pods_and_traffic_of(index)
      if not enough_are_available() then
        return false
      elseif routing then
        -- Since 1.10, Argo lowers minPodsPerReplicaSet to the Rollout's own size.
        local least = canary.minPodsPerReplicaSet or 0
        local new_are_up = new_pods == routed_pods(index, least)
          or (wanted_pods < least and new_pods == routed_pods(index, wanted_pods))
        local old_are_up = canary.dynamicStableScale or all_pods - new_pods >= wanted_pods
        local routed = not has_router or carries(new_pods > 0 and weight_at(index) or 0)
        return new_are_up and old_are_up and routed
      end
      local new, total = nearest_split(weight_at(index))
      return new_pods == new and all_pods == total
    end

    -- The health of a pinned Rollout. Its phase cannot tell one pause from another, or a stale one.

    local function going_to(pin)
      return health("Progressing", "Going to " .. pin.label)
    end

    local function held_at(pin)
      local counts_as_healthy = annotations["argocd.steppin.dev/held"] == "Healthy"
      return health(counts_as_healthy and "Healthy" or "Suspended", "Held at " .. pin.label)
    end

    local function canary_health(pin)
      local index, rest = reached_index(), resting_index(pin.limit)
      if cannot_step_back(index, rest) then
        return health("Degraded", "Cannot go back to " .. pin.label .. ". steppin status says why")
      end
      local rests = pauses.StepPinned or (pauses.CanaryPauseStep and is_open_pause(index))
      if not (index == rest and rests and has_pods_and_traffic_of(index)) then
        return going_to(pin)
      elseif lacks_its_router and weight_at(index) > 0 then
        return health("Degraded", "trafficRouting names no router, so nothing has the weight")
      end
      return held_at(pin)
    end

    local function preview_health(pin)
      if switched then
        return health("Degraded", "Cannot go back to preview: traffic has switched")
      end
      local analysis = (status.blueGreen or {}).prePromotionAnalysisRunStatus
      local analysed = not analysis or analysis.status == "Successful"
      local pods_up = new_pods == (blue_green.previewReplicaCount or wanted_pods)
      return pauses.BlueGreenPause and analysed and pods_up and held_at(pin) or going_to(pin)
    end

    local function needs_a_person()
      if spec.paused then
        return health("Degraded", "Paused by hand: spec.paused is true")
      elseif pauses.InconclusiveAnalysisRun or pauses.InconclusiveExperiment then
        return health("Degraded", "An analysis or experiment was inconclusive")
      end
      return nil
    end

    local function in_flight_health(pin, marker)
      local marker_is_behind = marker
        and (
          not marker.is_for_this_release
          or not marker.limit
          or (pin.approved and marker.limit ~= pin.limit)
        )
      local images_unvouched = spec.workloadRef and pin.names_images and not (marker or {}).vouches
      if marker_is_behind or images_unvouched then
        return health("Progressing", "Waiting for steppin to apply the pin to this version")
      end
      if not pin.approved and (switched or kept_down and read_clearance()) and not status.promoteFull then
        return health("Degraded", "forImages does not list these images")
      end
      if kept_down then
        -- A RolloutPin that mends this may be in the same sync, which Degraded would fail.
        return health("Progressing", "steppin gives this version no traffic. steppin status says why")
      end
      local moves = status.promoteFull or not pin.approved
      if moves or pin.limit == END or (blue_green and pin.limit ~= PREVIEW) then
        return going_to(pin)
      end
      return blue_green and preview_health(pin) or canary_health(pin)
    end

    local function stable_health(pin)
      local serves = new_pods == wanted_pods and available_pods >= wanted_pods
      if blue_green then
        serves = serves and switched and (pin.limit ~= END or all_pods == new_pods)
      elseif routing then
        serves = serves and carries(0) and routes_only_to(status.stableRS)
      else
        serves = serves and all_pods == new_pods
      end
      if serves and status.stableRS and status.phase ~= "Progressing" and not pauses.StepPinned then
        return health("Healthy", "The stable version has all the traffic")
      end
      return health("Progressing", "Waiting for pods and traffic to settle on the stable version")
    end

    -- While steppin is down, nothing keeps Argo from calling a version that is kept down Degraded.
    local function tells_of_our_abort()
      return kept_down and split(status.message or "", ":")[1] == "RolloutAborted"
    end

    local function pinned_health(annotated, marker)
      if annotated and not annotated.limit then
        return health("Degraded", 'The pin "' .. annotated.label .. '" is invalid. steppin status says why')
      elseif marker and not marker.label then
        return health("Degraded", "The pin is invalid. steppin status says why")
      elseif status.phase == "Degraded" and not tells_of_our_abort() then
        return health("Degraded", status.message)
      elseif status.abort and not kept_down then
        return health("Degraded", "The release was aborted")
      end
      local in_flight = status.stableRS and status.stableRS ~= status.currentPodHash
      local pin, answer = cleared(annotated, in_flight)
      if in_flight then
        return needs_a_person() or answer or in_flight_health(pin or marker, marker)
      end
      return answer or stable_health(pin or marker)
    end

    -- An override replaces Argo CD's own check for every Rollout, so this gives that check's answers.

    local function argo_has_seen_the_spec()
      -- Before Argo Rollouts 0.10 the field held a hash, which may be all digits.
      local seen = tonumber(status.observedGeneration or "")
      if not obj.status or (seen and seen < obj.metadata.generation) then
        return false
      end
      local workload = annotations["rollout.argoproj.io/workload-generation"]
      return not (spec.workloadRef and obj.metadata.annotations)
        or tonumber(workload or "") == tonumber(status.workloadObservedGeneration or "")
    end

    -- Argo Rollouts has written a phase since 1.0.
    local function health_without_a_phase()
      local failures = { RolloutAborted = true, ProgressDeadlineExceeded = true }
      for _, each in ipairs(status.conditions or {}) do
        if each.type == "InvalidSpec" or (each.type == "Progressing" and failures[each.reason or ""]) then
          return health("Degraded", each.message)
        end
      end
      if spec.paused or next(pauses) then
        return health("Suspended", "Paused")
      end
      local stable = status.stableRS or (status.canary or { stableRS = "" }).stableRS
      local done = status.currentPodHash and wanted_pods <= new_pods and new_pods <= available_pods
      if blue_green then
        done = done and switched and (stable == "" or stable == status.currentPodHash)
      elseif canary then
        done = done and all_pods <= new_pods and stable == status.currentPodHash
      end
      return done and health("Healthy", "") or health("Progressing", "The release is under way")
    end

    local function unpinned_health()
      if not status.phase then
        return health_without_a_phase()
      end
      return health(status.phase == "Paused" and "Suspended" or status.phase, status.message)
    end

    -- The answer for a Rollout.

    if not argo_has_seen_the_spec() then
      return health("Progressing", "Argo Rollouts has yet to take up the latest change")
    end
    if annotations["steppin.dev/suspend"] == "true" then
      return unpinned_health()
    end
    local annotated, marker = annotated_pin(), marked_pin()
    if annotated or marker then
      return pinned_health(annotated, marker)
    end
    local _, barred = cleared(nil, kept_down)
    if kept_down and barred then
      return barred
    elseif (pauses.StepPinned or kept_down) and status.phase == "Paused" then
      return health("Progressing", "The pin is gone, and steppin is lifting its hold")
    end
    return unpinned_health()
  resource.customizations.health.steppin.dev_RolloutPin: |
    -- Healthy means that steppin has taken the pin up. How the release fares is the Rollout's health:
    -- to wait for it here, or fail on it, would stop the very sync that is to change the Rollout.

    local status = obj.status or {}
    local ready = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        ready = condition
      end
    end

    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "steppin has yet to see this pin" }
    end

    -- While a pin settles or waits for Argo, which both end by themselves, the Rollout may still show
    -- the previous hold. A wave ahead of the Rollout must not wait for that: the rest of the commit is
    -- meant to arrive meanwhile.
    local wave = tonumber((obj.metadata.annotations or {})["argocd.argoproj.io/sync-wave"] or "") or 0
    if (ready.reason == "Settling" or ready.reason == "WaitingForArgo") and wave >= 0 then
      return { status = "Progressing", message = ready.message }
    end
    return { status = "Healthy", message = ready.reason and ready.reason .. ": " .. (ready.message or "") }
