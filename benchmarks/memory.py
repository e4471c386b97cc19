"""The memory of a large fleet at rest, and of a first `workloadRef` among large Deployments.

One Rollout goes through real releases. The fleet is copies of its objects, written straight into
etcd while both controllers are down, as a restored backup would be. Both then start on it.
"""

import asyncio
import base64
import hashlib
import itertools
import json
import os
import re
import uuid
from pathlib import Path

import aiohttp

from benchmarks.fleet import (
    PER_NAMESPACE,
    PIN,
    WEIGHTS,
    WITH_PAUSE,
    Fleet,
    cpu_seconds,
    pod,
    resident_mib,
)
from benchmarks.fleet import rollout as canary_rollout
from steppin.cluster.resources import ROLLOUT_PINS, ROLLOUTS
from steppin.core import keys
from steppin.core.argo.template import Template
from steppin.kube.resources import DEPLOYMENTS, INGRESSES, REPLICA_SETS, SERVICES
from steppin.sandbox.waiting import eventually
from tests.support.manifests import ingress, service

SIZE = int(os.environ.get("BENCH_MEMORY", "5000"))
REST_SECONDS = 45  # Long enough for every watch to be renewed once.
DEPLOYMENT_COUNT, DEPLOYMENT_SETTINGS = 110, 1000
ORIGINAL = ("team-0", "original")
_FOLDERS = {
    ROLLOUTS.kind: "argoproj.io/rollouts",
    ROLLOUT_PINS.kind: "steppin.dev/rolloutpins",
    REPLICA_SETS.kind: "replicasets",
    SERVICES.kind: "services/specs",
    INGRESSES.kind: "ingress",
}
_PUTS_AT_ONCE = 100  # etcd takes 128.


async def measure():
    async for line in measure_workloads():
        yield line
    async with Fleet.start(1) as fleet:
        sandbox = fleet.sandbox
        steppin = await sandbox.start_steppin()
        originals = await _release_three_times(fleet)
        for process in (steppin, sandbox.argo, sandbox.pods):
            await process.kill()
        for team in range(1, -(-SIZE // PER_NAMESPACE)):
            await sandbox.create_namespace(f"team-{team}")
        await _store(sandbox, _copies(originals))
        await eventually(lambda: _held(fleet), lambda held: held == SIZE, timeout=600, interval=5)

        writes = await fleet.writes()
        await steppin.start()
        await _settled(steppin)
        starting = await fleet.writes() - writes
        await sandbox.argo.start()
        await _settled(steppin, sandbox.argo)
        await fleet.at_rest()
        writes, cpu = await fleet.writes(), cpu_seconds(steppin)
        await asyncio.sleep(REST_SECONDS)
        share = (cpu_seconds(steppin) - cpu) / REST_SECONDS
        ours, argos = resident_mib(steppin), resident_mib(sandbox.argo)
        yield (
            f"{SIZE} Rollouts: {ours:.0f} MiB, {ours / argos:.2f}x Argo's {argos:.0f} MiB; "
            f"at most {_peak_mib(steppin):.0f} and {_peak_mib(sandbox.argo):.0f} MiB"
        )
        yield (
            f"at rest: {await fleet.writes() - writes} writes, {share:.2%} of a core; "
            f"{await _held(fleet)} are Held; steppin's start took {starting} writes"
        )


async def measure_workloads():
    async with Fleet.start(1) as fleet:
        sandbox, (namespace, _) = fleet.sandbox, fleet.keys[0]
        for number in range(DEPLOYMENT_COUNT):
            stored = await fleet.client.create(DEPLOYMENTS, namespace, _large(f"large-{number}"))
        steppin = await sandbox.start_steppin()
        await fleet.deploy({"steps": WEIGHTS})
        await fleet.release_all("40%")
        await fleet.all_reported()
        before = resident_mib(steppin)

        referrer = canary_rollout("large-0", {"steps": WEIGHTS})
        referrer["metadata"]["annotations"] = {PIN: "40%"}
        del referrer["spec"]["template"]
        referrer["spec"]["workloadRef"] = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "name": "large-0",
        }
        await sandbox.apply(referrer, namespace=namespace)
        await _reported(fleet, (namespace, "large-0"), "FirstDeploy")
        yield (
            f"a first workloadRef among {DEPLOYMENT_COUNT} Deployments of "
            f"{len(json.dumps(stored)) / 1000:.0f} kB: from {before:.0f} to "
            f"{resident_mib(steppin):.0f} MiB; at most {_peak_mib(steppin):.0f} MiB"
        )


def _large(name):
    """Mostly settings, which `kubectl apply` and `managedFields` each repeat."""
    template = pod(name, "blue")
    template["spec"]["containers"][0]["env"] = [
        {"name": f"SETTING_{n}", "value": f"{name}-{n:060}"} for n in range(DEPLOYMENT_SETTINGS)
    ]
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"spec": spec})}
    return {"metadata": {"name": name, "annotations": applied}, "spec": spec}


async def _release_three_times(fleet):
    """The objects of a Rollout with two finished releases, and a third that is held behind nginx.

    It rests on a pause step. Argo would start by trying each gated hold, which takes minutes.
    """
    namespace, name = ORIGINAL
    sides = {f"{side}Service": f"{name}-{side}" for side in ("stable", "canary")}
    services = [service(each) for each in sides.values()]
    for each in services:  # With no address, since copies could not share one.
        each["spec"] |= {"selector": {"app": name}, "clusterIP": "None"}
    await fleet.sandbox.apply(*services, ingress(name, sides["stableService"]), namespace=namespace)
    routed = sides | {"trafficRouting": {"nginx": {"stableIngress": name}}}
    for tag, pin, reason in (
        (1, "40%", "FirstDeploy"),
        (2, "40%", "Held"),
        (2, "end", "Finished"),
        (3, "40%", "Held"),
    ):
        manifest = canary_rollout(name, {"steps": WITH_PAUSE, "scaleDownDelaySeconds": 0, **routed})
        manifest["metadata"]["annotations"] = {PIN: pin}
        manifest["spec"]["template"]["spec"]["containers"][0]["image"] = f"shop/{name}:1.{tag}"
        await fleet.sandbox.apply(manifest, namespace=namespace)
        await _reported(fleet, ORIGINAL, reason)
    await fleet.at_rest()
    kinds = (ROLLOUTS, ROLLOUT_PINS, REPLICA_SETS, SERVICES, INGRESSES)
    lists = [await fleet.client.list(kind, namespace) for kind in kinds]
    return list(itertools.chain(*lists))


def _copies(originals):
    """Each has its own names, UIDs, images, hashes and template ids, so that none can be shared."""
    text = json.dumps(originals)
    replica_sets = [each for each in originals if each["kind"] == REPLICA_SETS.kind]
    templates = [each["spec"]["template"] for each in replica_sets]
    identities, written = [Template.of(each) for each in templates], json.dumps(templates)
    for number in range(1, SIZE):
        name = f"web-{number}"
        words = {ORIGINAL[0]: f"team-{number // PER_NAMESPACE}", ORIGINAL[1]: name}
        words |= {each["metadata"]["uid"]: str(uuid.uuid4()) for each in originals}
        for each in replica_sets:
            pod_hash = each["metadata"]["labels"][keys.POD_HASH_LABEL]
            words[pod_hash] = hashlib.sha256(f"{name}{pod_hash}".encode()).hexdigest()[:10]
        renamed = map(Template.of, json.loads(_reworded(written, words)))
        for old, new in zip(identities, renamed, strict=True):
            words |= {old.digest: new.digest, old.id: new.id}
        yield from json.loads(_reworded(text, words))


def _reworded(text, words):
    return re.sub("|".join(words), lambda found: words[found[0]], text)


async def _store(sandbox, objects):
    flags = dict(str(word).partition("=")[::2] for word in sandbox.control_plane.etcd.command)
    url = f"{flags['--listen-client-urls']}/v3/kv/txn"
    async with aiohttp.ClientSession(raise_for_status=True) as etcd:
        while puts := list(map(_put, itertools.islice(objects, _PUTS_AT_ONCE))):
            async with etcd.post(url, json={"success": puts}):
                pass


def _put(obj):
    metadata = obj["metadata"]
    del metadata["resourceVersion"]
    key = f"/registry/{_FOLDERS[obj['kind']]}/{metadata['namespace']}/{metadata['name']}"
    fields = {"key": key, "value": json.dumps(obj)}
    return {"requestPut": {k: base64.b64encode(v.encode()).decode() for k, v in fields.items()}}


def _reason(pin):
    conditions = (pin or {}).get("status", {}).get("conditions", ())
    return next((each["reason"] for each in conditions if each["type"] == "Ready"), None)


async def _reported(fleet, key, reason):
    await eventually(
        lambda: fleet.client.find(ROLLOUT_PINS, *key),
        lambda pin: _reason(pin) == reason,
        timeout=120,
    )


async def _held(fleet):
    return sum(_reason(pin) == "Held" for pin in await fleet.client.list(ROLLOUT_PINS))


async def _settled(*processes):
    """Until each has looked at the whole fleet, and uses under 2% of a core."""
    while True:
        before = [cpu_seconds(each) for each in processes]
        await asyncio.sleep(10)
        if all(cpu_seconds(p) - was < 0.2 for p, was in zip(processes, before, strict=True)):
            return


def _peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
