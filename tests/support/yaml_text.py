"""One Rollout in each layout, as text: the commands are judged by lines and bytes."""

import json
from functools import partial
from textwrap import dedent, indent

STEPS = """\
- setWeight: 20
- pause: {}
- setWeight: 40
- pause: {duration: 10m}
- analysis: {templates: [{templateName: errors}]}
- setWeight: 80
"""
BLUE_GREEN = "blueGreen:\n  activeService: active\n"
WAITING_BLUE_GREEN = BLUE_GREEN + "  autoPromotionEnabled: false\n"


def canary(steps=STEPS, settings=""):
    return "canary:\n" + indent(f"{settings}steps:\n" + indent(steps, "  "), "  ")


def rollout(pin=None, image="web:1", *, name="web", strategy=None, spec="", replicas=5, **others):
    """Other keywords are steppin's annotations, or any key written with a slash."""
    strategy = strategy or canary()
    key = "pauseAt" if strategy.startswith("blueGreen") else "pauseAtStep"
    values = ({} if pin is None else {key: pin}) | others
    lines = "".join(
        f"    {'' if '/' in key else 'steppin.dev/'}{key}: {json.dumps(value)}\n"
        for key, value in values.items()
    )
    return (
        f"apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata:\n  name: {name}\n"
        + (f"  annotations:\n{lines}" if lines else "")
        + "spec:\n"
        + (f"  replicas: {replicas}\n" if replicas else "")
        + indent(spec, "  ")
        + f"  selector:\n    matchLabels: {{app: {name}}}\n"
        + (template(image, name) if image else "")
        + f"  strategy:\n{indent(strategy, '    ')}"
    )


def template(image, name="web"):
    return (
        f"  template:\n    metadata:\n      labels: {{app: {name}}}\n    spec:\n"
        f"      containers:\n        - name: web\n          image: {image}\n"
    )


def companion(spec="pauseAtStep: 20%", name="web", metadata=""):
    return (
        f"apiVersion: steppin.dev/v1alpha1\nkind: RolloutPin\nmetadata:\n  name: {name}\n"
        f"{indent(metadata, '  ')}spec:\n{indent(spec, '  ')}\n"
    )


def deployment(image="web:1", replicas=0):
    head = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: pods\nspec:\n"
    return head + template(image) + f"  replicas: {replicas}\n" * (replicas is not None)


WORKLOAD_REF = "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: pods}\n"


def patch(pin):
    head = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata:\n  name: web\n"
    return head + (f'  annotations:\n    steppin.dev/pauseAtStep: "{pin}"\n' if pin else "")


def overlay(name, pin, tag="1"):
    kustomization = f"""\
        resources:
          - ../../base
        namespace: {name}
        images:
          - name: web
            newTag: "{tag}"
        patches:
          - path: pin.yaml
        """
    return {
        f"overlays/{name}/kustomization.yaml": dedent(kustomization),
        f"overlays/{name}/pin.yaml": patch(pin),
    }


def base(**settings):
    return {
        "base/kustomization.yaml": "resources:\n  - rollout.yaml\n",
        "base/rollout.yaml": rollout(**settings),
    }


def chart(folder="chart", **settings):
    """Its `with` drops a pin of 0, as so many charts' does."""
    annotations = """\
  annotations:
    {{- with .Values.rollout.pin }}
    steppin.dev/pauseAtStep: {{ . | quote }}
    {{- end }}
    {{- with .Values.rollout.forImages }}
    steppin.dev/forImages: {{ . | quote }}
    {{- end }}
spec:
"""
    text = rollout(image='"web:{{ .Values.tag }}"', replicas="{{ .Values.replicas }}", **settings)
    return {
        f"{folder}/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        f"{folder}/values.yaml": 'tag: "1"\nreplicas: 5\nrollout: {}\n',
        f"{folder}/templates/rollout.yaml": text.replace("spec:\n", annotations, 1),
    }


def values(pin, tag="1", replicas=5):
    return f'tag: "{tag}"\nreplicas: {replicas}\nrollout:\n  pin: "{pin}"\n'


TARGETS = """\
targets:
  - name: prod
    path: chart
    values: [envs/prod.yaml]
    pin: {file: envs/prod.yaml, key: rollout.pin}
"""


V1, V2, V3 = (partial(rollout, image=f"web:{number}") for number in (1, 2, 3))
HELD = (V1("20%"), V2("20%"))
FINISHED = (*HELD, V2("end"))
