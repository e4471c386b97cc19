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
