"""A template's id, against what the API server and Argo really do to a template."""

import json

from steppin.core.argo.pod_fields import FIELDS, QUANTITIES, QUANTITY, STRINGS, UNLISTED
from steppin.core.argo.template_id import is_same_id, template_id, without_suffix
from steppin.kube.resources import DEPLOYMENTS
from steppin.sandbox.standin.writes import merge
from steppin.sandbox.waiting import eventually
from tests.support.files import parse
from tests.support.manifests import canary, deployment, template

(UNTIDY,) = parse(
    """
metadata:
  creationTimestamp: null
  labels: {app: web}
  annotations: {}
spec:
  serviceAccount: default
  affinity: {}
  tolerations: []
  hostNetwork: false
  imagePullPolicy: Always
  initContainers:
    - {name: untagged, image: "example.com:5000/setup", resources: {}}
    - {name: latest, image: "setup:latest"}
    - {name: pinned, image: "setup@sha256:DIGEST"}
    - {name: both, image: "setup:latest@sha256:DIGEST"}
  containers:
    - name: web
      image: web:green
      readinesProbe: {httpGet: {port: 80}}
      ports: [{containerPort: 80}]
      resources:
        requests: {cpu: "0.5", memory: 1.5Gi, ephemeral-storage: "1e9"}
        limits: {cpu: 2, memory: 2048Mi, example.com/cards: "1"}
      env:
        - {name: EMPTY, value: ""}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0, timeoutSeconds: 0}
      readinessProbe: {grpc: {port: 81}}
      lifecycle: {preStop: {httpGet: {port: 80}}}
      volumeMounts: [{name: bare, mountPath: /a, readOnly: false}]
  volumes:
    - {name: bare}
    - {name: sized, emptyDir: {sizeLimit: 1024Mi}}
    - {name: config, configMap: {name: web, mode: 1}}
    - {name: secret, secret: {secretName: web}}
    - {name: host, hostPath: {path: /tmp}}
    - {name: facts, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: a}}]}}
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
    - {name: azure, azureDisk: {diskName: a, diskURI: "https://a.blob.core.windows.net/a/a.vhd"}}
    - {name: iscsi, iscsi: {targetPortal: "127.0.0.1", iqn: "iqn.2001-04.com.example:a", lun: 0}}
    - {name: rbd, rbd: {monitors: [a], image: a}}
    - {name: scale, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
    - {name: nfs, nfs: {server: a, path: /}}
""".replace("DIGEST", "0" * 64)
)


def with_container(**fields):
    return {"spec": {"containers": [template("green")["spec"]["containers"][0] | fields]}}


def anti_affinity(**term):
    terms = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", **term}]}
    return {"spec": {"affinity": {"podAntiAffinity": terms}}}


SETTINGS = [
    {},
    {"metadata": {"annotations": {"checksum": ""}}},
    {"spec": {"serviceAccountName": "admin"}},
    {"spec": {"automountServiceAccountToken": False}},
    {"spec": {"terminationGracePeriodSeconds": 0}},
    {"spec": {"securityContext": {"runAsUser": 0}}},
    anti_affinity(),
    anti_affinity(labelSelector={}),
    with_container(imagePullPolicy="Always"),
    with_container(args=[""]),
    with_container(securityContext={"allowPrivilegeEscalation": False}),
    with_container(resources={"limits": {"cpu": "0"}}),
    with_container(ports=[{"containerPort": 80, "protocol": "UDP"}]),
    with_container(env=[{"name": "A"}, {"name": "B"}]),
    with_container(env=[{"name": "B"}, {"name": "A"}]),
]


async def test_the_table_has_the_api_servers_fields(sandbox):
    schemas = (await sandbox.client.request("GET", "/openapi/v3/api/v1"))["components"]["schemas"]

    def compare(kind, name):
        properties = schemas[name]["properties"]
        assert kind == "Metadata" or FIELDS[kind].keys() == properties.keys(), kind
        for field, ours in FIELDS[kind].items():
            theirs = properties[field].get("items", properties[field])
            (inner,) = theirs.get("additionalProperties", theirs).get("allOf", [None])
            target = (inner or theirs.get("additionalProperties", theirs)).get("$ref", "")
            target = target.rpartition("/")[2]
            is_map, is_quantity = "additionalProperties" in theirs, target.endswith(".Quantity")
            if "properties" in schemas.get(target, {}):
                assert ours.kind == UNLISTED or compare(ours.kind, target)
            else:
                kinds = {(0, 0): "", (0, 1): QUANTITY, (1, 0): STRINGS, (1, 1): QUANTITIES}
                assert ours.kind == kinds[is_map, is_quantity], (kind, field)
        return True

    assert compare("Template", "io.k8s.api.core.v1.PodTemplateSpec")


async def stored_in_a_deployment(sandbox, pod):
    made = await sandbox.client.create(DEPLOYMENTS, "default", deployment(pod), dry_run=True)
    return made["spec"]["template"]


async def test_it_survives_a_deployments_pruning_and_defaults(sandbox):
    stored = await stored_in_a_deployment(sandbox, UNTIDY)
    assert "readinesProbe" not in json.dumps(stored)
    assert template_id(stored) == without_suffix(template_id(UNTIDY))


async def test_every_setting_has_an_id_of_its_own(sandbox):
    pods = [merge(template("green"), each) for each in SETTINGS]
    ids = [template_id(each) for each in pods]
    assert len(set(ids)) == len(SETTINGS)
    assert ids == [template_id(await stored_in_a_deployment(sandbox, each)) for each in pods]


async def test_the_status_and_the_replica_set_have_the_manifests_id(deployed):
    app = await deployed(canary(20, 80), "20%")
    # The API server refuses an unknown field in an apply, and prunes it from a patch.
    await app.prepare("green", "20%")
    # Argo's validation does not get past the azureDisk.
    pod = merge(UNTIDY, {"spec": {"volumes": UNTIDY["spec"]["volumes"][:8]}})
    await app.patch({"spec": {"template": pod}})
    status = await eventually(app.pin_status, lambda each: each["history"][-1].get("revision") == 2)
    made = (await app.replica_sets())["green"]["spec"]["template"]
    # The Rollout has the unknown field of a volume only until Argo next writes all of it.
    assert template_id(made) == without_suffix(template_id(pod))
    assert status["templateId"] in (template_id(made), template_id(pod))


def test_a_restart_changes_no_id_and_ids_never_change():
    restarted = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}
    assert template_id(merge(UNTIDY, restarted)) == template_id(UNTIDY) == "t1-2f91f107-ae5a3e80"
    assert is_same_id("t1-2f91f107", template_id(UNTIDY))  # As 0.2.0 stored it.
