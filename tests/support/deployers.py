"""Argo CD's and Flux's objects, and one repository with an Application of each shape."""

import json

from tests.support.yaml_text import base, rollout

URL = "https://git.example.test/shop/deploy"
SERVER = "https://kubernetes.default.svc"
CLUSTERS = f"clusters:\n  in-cluster: {{server: '{SERVER}'}}\n"


def text(*objects):
    return "---\n".join(json.dumps(each, indent=1) + "\n" for each in objects)


def thing(version, kind, name, spec, **metadata):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def application(name, *sources, cluster=None, namespace=None, labels=None, **source):
    listed = [{"repoURL": URL, **each} for each in sources or [source]]
    spec = {
        "project": "default",
        "destination": ({"name": cluster} if cluster else {"server": SERVER})
        | {"namespace": namespace or name},
        "syncPolicy": {"automated": {}},
        **({"sources": listed} if sources else {"source": listed[0]}),
    }
    return thing("argoproj.io/v1alpha1", "Application", name, spec, labels=labels or {})


def application_set(name, generator, template, **settings):
    body = {key: template[key] for key in ("metadata", "spec")}
    spec = {"generators": [generator], "template": body, **settings}
    return thing("argoproj.io/v1alpha1", "ApplicationSet", name, spec)


def kustomization(name, path, **spec):
    spec = {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}, **spec}
    return thing("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)


def helm_release(name, chart="./chart", kind="GitRepository", settings=None, **spec):
    about = {"chart": chart, "sourceRef": {"kind": kind, "name": "charts"}, **(settings or {})}
    spec = {"chart": {"spec": about}, **spec}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec, namespace="shop")


def chart(folder="chart", around="%s", name="web"):
    """It makes an annotation of each key under `steppin`."""
    hook = """\
  annotations:
    {{- range $key, $value := .Values.steppin }}
    steppin.dev/{{ $key }}: {{ $value | quote }}
    {{- end }}
spec:
"""
    template = rollout(image='"web:{{ .Values.tag }}"', name=name).replace("spec:\n", hook, 1)
    return {
        f"{folder}/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        f"{folder}/values.yaml": 'tag: "default"\nsteppin:\n  pauseAtStep: "20%"\n',
        f"{folder}/templates/rollout.yaml": around.replace("%s", template),
    }


def _tag(value):
    return {"parameters": [{"name": "tag", "value": value}]}


def _git(**settings):
    return {"git": {"repoURL": URL, "revision": "HEAD", **settings}}


def _list(*elements):
    return {"list": {"elements": list(elements)}}


_REPLICAS = '[{"op": "replace", "path": "/spec/replicas", "value": 3}]'
_APPLICATIONS = [
    application("defaults", path="chart"),
    application("files", path="chart", helm={"valueFiles": ["../envs/a.yaml", "/envs/b.yaml"]}),
    application(
        "missing",
        path="chart",
        helm={"valueFiles": ["/envs/a.yaml", "none.yaml"], "ignoreMissingValueFiles": True},
    ),
    application("globbed", path="chart", helm={"valueFiles": ["/envs/*.yaml"]}),
    application("named", path="chart", helm={"valueFiles": ["/envs/b.yaml", "/envs/*.yaml"]}),
    application("unknown", path="chart", helm={"valueFiles": ["$none/envs/b.yaml"]}),
    application("expanded", path="chart", helm=_tag("a$1b${none:-c}")),
    application(
        "inline", path="chart", helm={"valueFiles": ["/envs/a.yaml"], "values": "tag: text"}
    ),
    application(
        "object", path="chart", helm={"values": "tag: text", "valuesObject": {"tag": "object"}}
    ),
    application(
        "parameter",
        path="chart",
        helm={"valuesObject": {"tag": "object"}, **_tag("$ARGOCD_APP_NAME")},
    ),
    application(
        "file-parameter",
        path="chart",
        helm={"fileParameters": [{"name": "tag", "path": "../tag.txt"}]},
    ),
    application("updated", path="chart", helm=_tag("old")),
    application("release", path="released"),
    application("renamed", path="released", helm={"releaseName": "other"}),
    application("capable", path="capable"),
    application(
        "referred", {"path": "chart", "helm": {"valueFiles": ["$env/envs/a.yaml"]}}, {"ref": "env"}
    ),
    application("tagged", path="chart", targetRevision="v1"),
    application("both", path="both"),
    application(
        "overridden",
        path="base",
        kustomize={
            "images": ["web:set"],
            "namePrefix": "my-",
            "commonAnnotations": {"team": "shop"},
            "commonLabels": {"tier": "front"},
            "patches": [{"target": {"kind": "Rollout"}, "patch": _REPLICAS}],
            "components": ["../pinned"],
        },
    ),
    application("flat", path="plain"),
    application("deep", path="plain", directory={"recurse": True, "exclude": "{web.yaml,old/*}"}),
    application(
        "children", path="parent", namespace="argocd", helm={"valuesObject": {"child": "given"}}
    ),
    application_set(
        "listed",
        _list({"env": "a"}, {"env": "b"}) | {"selector": {"matchLabels": {"env": "b"}}},
        application("listed-{{env}}", path="chart", helm={"valueFiles": ["/envs/{{ env }}.yaml"]}),
    ),
    application_set(
        "folders",
        _git(directories=[{"path": "teams/*"}, {"path": "teams/old", "exclude": True}]),
        application("{{path[0]}}-{{path.basenameNormalized}}", path="{{path}}"),
    ),
    application_set(
        "configs",
        _git(files=[{"path": "configs/*.json"}]),
        application(
            "config-{{ .path.basename | normalize }}",
            path="chart",
            helm=_tag('{{ .image.tag | default "none" | upper }}'),
        ),
        goTemplate=True,
    ),
    application_set(
        "matrix",
        {
            "matrix": {
                "generators": [
                    _list({"env": "a", "tag": "first"}),
                    _git(files=[{"path": "envs/{{ .env }}.yaml"}]),
                ]
            }
        },
        application(
            "matrix-{{ .env }}", path="chart", helm=_tag("{{ .tag }}-{{ .path.filename }}")
        ),
        goTemplate=True,
    ),
    application_set(
        "merged",
        {
            "merge": {
                "mergeKeys": ["env"],
                "generators": [
                    _list({"env": "a", "tag": "x"}, {"env": "b", "tag": "x"}),
                    _list({"env": "b", "tag": "y"}),
                ],
            }
        },
        application("merged-{{env}}", path="chart", helm=_tag("{{tag}}")),
    ),
    application_set(
        "selected",
        {
            "clusters": {
                "selector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}
            }
        },
        application("selected-{{name}}", path="chart"),
    ),
    application_set(
        "clusters",
        {"clusters": {"values": {"tag": "on-{{ .name }}"}}},
        application("{{ .name }}", path="chart"),
        goTemplate=True,
        templatePatch="spec:\n  source:\n    helm:\n      valuesObject:\n"
        "      {{- range $k, $v := .values }}\n        {{ $k }}: {{ $v }}\n      {{- end }}\n",
    ),
]
SHAPES = {
    **chart(),
    **chart("released", name="{{ .Release.Name }}-{{ .Release.Namespace }}"),
    **chart(
        "capable",
        '{{- if .Capabilities.APIVersions.Has "argoproj.io/v1alpha1/Rollout" }}\n%s{{- end }}\n',
    ),
    **chart("both"),
    "both/kustomization.yaml": "resources: [../base]\n",
    **base(image="web:base"),
    "pinned/kustomization.yaml": (
        "kind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\n"
        "commonAnnotations: {steppin.dev/pauseAtStep: 40%}\n"
    ),
    "envs/a.yaml": "tag: a\n",
    "envs/b.yaml": "tag: b\n",
    "tag.txt": "from-file",
    "chart/.argocd-source-updated.yaml": text({"helm": _tag("new")}),
    "plain/web.yaml": rollout(image="web:flat"),
    "plain/more/api.yaml": rollout(image="api:deep", name="api"),
    "plain/old/job.yaml": rollout(image="job:old", name="job"),
    "parent/Chart.yaml": "apiVersion: v2\nname: parent\nversion: 1.0.0\n",
    "parent/values.yaml": "child: default\n",
    "parent/templates/child.yaml": text(
        application("child-{{ .Values.child }}", path="chart", helm=_tag("child"))
    ),
    "teams/Red_Team/web.yaml": rollout(image="web:red"),
    "teams/old/readme.txt": "",
    "configs/EU_1/app.json": '{"image": {"tag": "eu"}}',
    **{f"argocd/{each['metadata']['name']}.yaml": text(each) for each in _APPLICATIONS},
    "root.yaml": text(application("root", path="argocd", namespace="argocd")),
    "steppin.yaml": CLUSTERS,
}
# What the real Argo CD deploys, as tests/integrations/test_real_targets.py shows.
DEPLOYED = {
    "both/web": "web:base",
    "capable/web": "web:default",
    "child-given/web": "web:child",
    "config-eu-1/web": "web:EU",
    "deep/api": "api:deep",
    "defaults/web": "web:default",
    "expanded/web": "web:ab",
    "file-parameter/web": "web:from-file",
    "files/web": "web:b",
    "flat/web": "web:flat",
    "globbed/web": "web:b",
    "in-cluster/web": "web:on-in-cluster",
    "inline/web": "web:text",
    "named/web": "web:a",
    "listed-b/web": "web:b",
    "matrix-a/web": "web:first-a.yaml",
    "merged-a/web": "web:x",
    "merged-b/web": "web:y",
    "missing/web": "web:a",
    "object/web": "web:object",
    "overridden/my-web": "web:set",
    "parameter/web": "web:parameter",
    "referred/web": "web:a",
    "release/release-release": "web:default",
    "renamed/other-renamed": "web:default",
    "tagged/web": "web:tagged",
    "teams-red-team/web": "web:red",
    "unknown/web": "web:b",
    "updated/web": "web:new",
}


def commit_shapes(repo, url=URL):
    repo.commit(chart() | {"chart/values.yaml": "tag: tagged\n"})
    repo.git("tag", "v1")
    repo.commit({path: content.replace(URL, url) for path, content in SHAPES.items()})
