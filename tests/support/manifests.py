"""Manifests as Git has them. The app is called `web`, and its versions are named by colour."""

import copy

POD_HASH = "rollouts-pod-template-hash"
MARKER, CLEARANCE = "steppin.dev/marker", "steppin.dev/clearance"
ANNOTATION, COMPANION, WORKLOAD = "annotation", "companion", "workloadRef"
SELECTOR = {"matchLabels": {"app": "web"}}
WORKLOAD_REF = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
PAUSE = {"pause": {}}
ROUTED = {"canaryService": "canary", "stableService": "stable"}
NGINX = {"nginx": {"stableIngress": "web"}}
ISTIO = {"istio": {"virtualService": {"name": "web", "routes": ["primary"]}}}
_RULE = {"name": "web", "stableSubsetName": "stable", "canarySubsetName": "canary"}
SUBSETS = {"istio": ISTIO["istio"] | {"destinationRule": _RULE}}
TRAEFIK = {"traefik": {"weightedTraefikServiceName": "web"}}
PING_PONG = {"alb": {"ingress": "web", "rootService": "root", "servicePort": 80}}


def canary(*steps, **settings):
    """A number is a `setWeight` step."""
    steps = [{"setWeight": step} if isinstance(step, int) else step for step in steps]
    routing = settings.get("trafficRouting")
    routed = {} if routing in (None, SUBSETS) else ROUTED
    if routing == PING_PONG:
        routed = {"pingPong": {"pingService": "ping", "pongService": "pong"}}
    return {"canary": {"steps": steps, **routed, **settings}}


def real_canary(*weights, seconds=1, **settings):
    """As most public Rollouts have it: timed pauses, an analysis and a last `setWeight: 100`."""
    first, *others = ((weight, timed_pause(seconds)) for weight in weights)
    later = (step for pair in others for step in pair)
    return canary(*first, analysis("good"), *later, 100, **settings)


def blue_green(**settings):
    """A setting of None is left to Argo's default."""
    defaults = {"autoPromotionEnabled": False, "scaleDownDelaySeconds": 3}
    services = {"activeService": "active", "previewService": "preview"}
    given = (services | defaults | settings).items()
    return {"blueGreen": {name: value for name, value in given if value is not None}}


def timed_pause(seconds):
    return {"pause": {"duration": f"{seconds}s"}}


def runs(template):
    """The template `good` succeeds, `bad` fails, and `unsure` is inconclusive."""
    return {"templates": [{"templateName": template}]}


def analysis(template):
    return {"analysis": runs(template)}


def experiment(verdict=None):
    """With a verdict it has no duration, at whose end Argo would pass an unfinished analysis."""
    body = {"templates": [{"name": "trial", "specRef": "canary"}]}
    if verdict:
        body["analyses"] = [
            {"name": "check", "templateName": verdict, "requiredForCompletion": True}
        ]
    else:
        body["duration"] = "1s"
    return {"experiment": body}


def manifest(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def template(colour):
    return {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "web", "image": f"web:{colour}"}]},
    }


def colour_of(replica_set):
    return replica_set["spec"]["template"]["spec"]["containers"][0]["image"].removeprefix("web:")


def pin_field(strategy):
    return "pauseAt" if "blueGreen" in strategy else "pauseAtStep"


def pin_fields(strategy, pin, **others):
    """The pin in the field that its strategy reads, and its other settings."""
    return others if pin is None else {pin_field(strategy): pin} | others


def rollout_manifest(strategy, colour, fields=None, **spec):
    """`fields` become steppin's annotations. With a `workloadRef` it has no template."""
    body = {"selector": SELECTOR, "strategy": copy.deepcopy(strategy)}
    if "workloadRef" not in spec:
        body["template"] = template(colour)
    rollout = manifest("argoproj.io/v1alpha1", "Rollout", "web", body | spec)
    if fields:
        annotations = {f"steppin.dev/{key}": as_text(value) for key, value in fields.items()}
        rollout["metadata"]["annotations"] = annotations
    return rollout


def approval(pin, colour, template_id=None):
    """As a RolloutPin has it."""
    return {"pin": pin, "images": [f"web:{colour}"]} | (
        {"template": template_id} if template_id else {}
    )


def as_text(value):
    if isinstance(value, dict) and "images" in value:
        bound = [f"template={value['template']}"] if "template" in value else []
        return " ".join([str(value["pin"]), *value["images"], *bound])
    if isinstance(value, dict):
        return ",".join(f"{name}={step}" for name, step in value.items())
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def companion(fields):
    return manifest("steppin.dev/v1alpha1", "RolloutPin", "web", fields)


def deployment(pod):
    spec = {"replicas": 0, "selector": SELECTOR, "template": pod}
    return manifest("apps/v1", "Deployment", "web", spec)


def service(name):
    return manifest("v1", "Service", name, {"selector": {"app": "web"}, "ports": [{"port": 80}]})


def ingress(name, service_name):
    backend = {"service": {"name": service_name, "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    return manifest("networking.k8s.io/v1", "Ingress", name, {"rules": [rule]})


def analysis_template(name, url):
    metric = {
        "name": "answer",
        "successCondition": 'result == "good"',
        "failureCondition": 'result == "bad"',
        "provider": {"web": {"url": url, "jsonPath": "{$.result}"}},
    }
    return manifest("argoproj.io/v1alpha1", "AnalysisTemplate", name, {"metrics": [metric]})


def virtual_service():
    route = [
        {"destination": {"host": "stable"}, "weight": 100},
        {"destination": {"host": "canary"}, "weight": 0},
    ]
    spec = {"hosts": ["web"], "http": [{"name": "primary", "route": route}]}
    return manifest("networking.istio.io/v1alpha3", "VirtualService", "web", spec)
