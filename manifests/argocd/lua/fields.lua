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
