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
