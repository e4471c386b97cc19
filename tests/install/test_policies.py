"""Who may change what, under the shipped roles and policies. `admin` deploys from Git."""

import copy
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import pytest

from steppin.cluster.doctor.facts import POLICIES, POLICY_BINDINGS
from steppin.cluster.resources import APPLICATIONS, ROLLOUT_PINS, ROLLOUTS
from steppin.core import keys
from steppin.core.admission.policies import OWN_WRITES, PIN_WRITERS
from steppin.kube.client import connect
from steppin.kube.errors import Denied
from steppin.kube.resources import (
    MUTATING_WEBHOOKS,
    NAMESPACES,
    REPLICA_SETS,
    SERVICE_ACCOUNTS,
    VALIDATING_WEBHOOKS,
)
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.applications import ELSEWHERE, NEW, OLD, application_crd, waiting
from tests.support.commands import doctor
from tests.support.installation.cleaners import cleaners
from tests.support.installation.replicas import Installation
from tests.support.manifests import COMPANION, blue_green, canary, companion, template
from tests.support.pace import killed, together

# The real Argo leaves a `false` out when it writes the whole object back.
WEIGHTS = canary(20, 40, 60, dynamicStableScale=False)
JSON_PATCH = "application/json-patch+json"
OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}
PEOPLE = ("git", "on-call", "editor", "restorer")


@dataclass
class Guarded:
    installation: Installation
    clients: dict

    async def held(self, namespace, strategy=WEIGHTS, pin="40%", **settings):
        await self.installation.sandbox.create_namespace(namespace)
        app = App(self.installation.sandbox, namespace, strategy, **settings)
        await app.deploy(pin)
        await self.installation.gate_answers(app)
        await app.commit("green", pin)
        await app.holds()
        return app

    @asynccontextmanager
    async def steppin(self, state):
        async with AsyncExitStack() as stack:
            if state == "down":
                await stack.enter_async_context(killed(self.installation.replicas[0]))
            yield
        await self.installation.whole()

    async def who_may(self, write, among=PEOPLE):
        """A refusal by RBAC, or by an expression that fails, is not the refusal that is meant."""

        async def may(name):
            try:
                await write(self.clients[name])
            except Denied as error:
                refusal = error.message
            else:
                return True
            assert "ValidatingAdmissionPolicy 'steppin-" in refusal
            assert f"denied request: {await self.clients[name].whoami()} " in refusal
            return False

        return {name for name in among if await may(name)}


@pytest.fixture(scope="module")
async def guarded():
    options = "--pin-writer=admin", "--break-glass-group=system:serviceaccounts:on-call"
    flags = "--no-leader-elect", "--settle-seconds=0.5"
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(Sandbox.start())
        plane = sandbox.control_plane
        installation = await stack.enter_async_context(
            Installation.running(sandbox, "--replicas=1", *options, flags=flags)
        )
        await stack.enter_async_context(cleaners(plane))
        kubeconfigs = {
            "git": sandbox.kubeconfig,
            "restorer": plane.pods_kubeconfig,  # A cluster administrator, but no pin writer.
            "argo": plane.argo_kubeconfig,
            "steppin": installation.kubeconfig,
        }
        await sandbox.apply(_role_to_edit_rollouts())
        for name in ("editor", "on-call"):
            await sandbox.create_namespace(name)
            await sandbox.client.create(SERVICE_ACCOUNTS, name, {"metadata": {"name": "person"}})
            await sandbox.apply(*(_binding(name, role) for role in ("rollouts", "steppin-edit")))
            kubeconfigs[name] = await plane.kubeconfig_for(name, "person")
        clients = {
            name: await stack.enter_async_context(connect(kubeconfig))
            for name, kubeconfig in kubeconfigs.items()
        }
        yield Guarded(installation, clients)


def _rbac(kind, name, **body):
    version = "rbac.authorization.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **body}


def _role_to_edit_rollouts():
    resources = ["rollouts", "rollouts/scale", "rollouts/status"]
    rule = {"apiGroups": ["argoproj.io"], "resources": resources, "verbs": ["*"]}
    return _rbac("ClusterRole", "rollouts", rules=[rule])


def _binding(namespace, role):
    return _rbac(
        "ClusterRoleBinding",
        f"{namespace}-{role}",
        roleRef={"kind": "ClusterRole", "name": role},
        subjects=[{"kind": "ServiceAccount", "name": "person", "namespace": namespace}],
    )


@pytest.fixture(scope="module")
async def apps(guarded):
    """Only dry runs are made on these. That they hold shows that steppin's own writes pass."""
    made = await together(
        guarded.held("annotated"),
        guarded.held("companion", via=COMPANION),
        guarded.held("promoted", blue_green(scaleDownDelaySeconds=300), "promote"),
    )
    await guarded.installation.sandbox.create_namespace("unpinned")
    made.append(App(guarded.installation.sandbox, "unpinned", WEIGHTS))
    await made[-1].deploy()
    return {app.namespace: app for app in made}


def patching(resource, namespace, body, name="web", **options):
    return lambda client: client.patch(resource, namespace, name, body, dry_run=True, **options)


def annotating(namespace, key, value):
    return patching(ROLLOUTS, namespace, {"metadata": {"annotations": {key: value}}})


def specifying(namespace, resource=ROLLOUTS, **spec):
    return patching(resource, namespace, {"spec": spec})


def deleting(resource, namespace):
    path = resource.path(namespace, "web")
    return lambda client: client.request("DELETE", path, body={"dryRun": ["All"]})


def creating(resource, body):
    return lambda client: client.create(resource, "default", body, dry_run=True)


GIT, ALL = {"git"}, set(PEOPLE)
SETTINGS = {
    keys.PAUSE_AT_STEP: "end",
    keys.STEP_NAMES: "half=1",
    keys.FOR_IMAGES: "web:green",
    keys.APPROVED: "end web:green",
    keys.RETRY: "again",
    keys.EXPEDITE_ROLLBACK: "false",
}
OTHER_STEPS = canary(20, 40, 100)
WRITES = {
    **{key: (annotating("annotated", key, value), GIT) for key, value in SETTINGS.items()},
    keys.PAUSE_AT: (annotating("promoted", keys.PAUSE_AT, "end"), GIT),
    "remove the pin": (annotating("annotated", keys.PAUSE_AT_STEP, None), GIT),
    "add a first pin": (annotating("unpinned", keys.PAUSE_AT_STEP, "0"), GIT),
    "suspend": (annotating("annotated", keys.SUSPEND, "true"), {"git", "on-call"}),
    "edit pinned steps": (specifying("annotated", strategy=OTHER_STEPS), GIT),
    "edit a companion's steps": (specifying("companion", strategy=OTHER_STEPS), GIT),
    "add a rollbackWindow": (specifying("annotated", rollbackWindow={"revisions": 3}), GIT),
    "edit unpinned steps": (specifying("unpinned", strategy=OTHER_STEPS), ALL),
    "forge a marker": (annotating("companion", keys.MARKER, "{}"), set()),
    "forge a clearance": (annotating("annotated", keys.CLEARANCE, "x"), set()),
    "raise a companion": (specifying("companion", ROLLOUT_PINS, pauseAtStep="end"), GIT),
    "empty a companion": (patching(ROLLOUT_PINS, "companion", {"spec": None}), GIT),
    "fill a status-only one": (specifying("annotated", ROLLOUT_PINS, retry="again"), GIT),
    "delete a companion": (deleting(ROLLOUT_PINS, "companion"), GIT),
    "have a companion collected": (
        patching(ROLLOUT_PINS, "companion", {"metadata": {"ownerReferences": [OWNER]}}),
        GIT,
    ),
    "add a companion": (creating(ROLLOUT_PINS, companion({"retry": "a"})), {"git", "restorer"}),
    "label a companion": (
        patching(ROLLOUT_PINS, "companion", {"metadata": {"labels": {"a": "b"}}}),
        ALL,
    ),
    "delete a status-only one": (deleting(ROLLOUT_PINS, "annotated"), ALL),
    "delete a Rollout": (deleting(ROLLOUTS, "annotated"), ALL),
    "annotate otherwise": (annotating("annotated", "team", "shop"), ALL),
    "revert": (specifying("annotated", template=template("blue")), ALL),
    "pause": (specifying("companion", paused=True), ALL),
    "set replicas": (specifying("companion", replicas=9), ALL),
    "scale": (
        patching(ROLLOUTS, "annotated", {"spec": {"replicas": 9}}, subresource="scale"),
        ALL,
    ),
    "abort": (
        patching(ROLLOUTS, "annotated", {"status": {"abort": True}}, subresource="status"),
        ALL,
    ),
}


def test_every_setting_is_tried():
    assert set(keys.USER_ANNOTATIONS) - WRITES.keys() == {keys.SUSPEND}


@pytest.mark.parametrize("state", ["up", "down"])
async def test_only_git_moves_a_pin_and_anyone_takes_the_way_out(guarded, apps, state):
    async with guarded.steppin(state):
        found = {what: await guarded.who_may(write) for what, (write, _) in WRITES.items()}
        dropping = await guarded.who_may(annotating("companion", keys.MARKER, None))
    assert found == {what: allowed for what, (_, allowed) in WRITES.items()}
    # A running steppin puts the marker back in the same write.
    assert dropping == (ALL if state == "up" else GIT)


async def test_argo_may_respell_the_strategy(guarded, apps):
    respelling = specifying("annotated", strategy={"canary": {"maxSurge": "25%"}})
    assert await guarded.who_may(respelling, ["argo", "editor"]) == {"argo"}


async def test_steppins_account_changes_only_its_own_fields(guarded, apps):
    old = (await apps["promoted"].replica_sets())["blue"]["metadata"]
    assert old["annotations"][keys.SCALE_DOWN_DEADLINE] == keys.NEVER

    def on_replica_set(**body):
        return patching(REPLICA_SETS, "promoted", body, old["name"])

    def on_webhooks(resource, op, path, value=None):
        body = [{"op": op, "path": path, "value": value}]
        return patching(resource, None, body, "steppin", content_type=JSON_PATCH)

    both, hook = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS), "/webhooks/0"
    own = [
        *(annotating("companion", key, "x") for key in keys.OWN_ANNOTATIONS),
        annotating("companion", keys.MARKER, None),
        on_replica_set(metadata={"annotations": {keys.SCALE_DOWN_DEADLINE: None}}),
        *(on_webhooks(each, "add", f"{hook}/clientConfig/caBundle", "b3Vycw==") for each in both),
        creating(ROLLOUT_PINS, companion({})),
    ]
    others = [
        annotating("annotated", keys.PAUSE_AT_STEP, "end"),
        annotating("annotated", keys.PAUSE_AT_STEP, None),
        annotating("annotated", keys.SUSPEND, "true"),
        specifying("unpinned", template=template("red")),
        patching(ROLLOUTS, "unpinned", {"metadata": {"labels": {"a": "b"}}}),
        patching(ROLLOUTS, "unpinned", {"metadata": {"finalizers": ["example.com/stay"]}}),
        on_replica_set(spec={"replicas": 0}),
        on_replica_set(spec={"template": {"spec": template("red")["spec"]}}),
        on_replica_set(metadata={"annotations": {keys.REVISION: "9"}}),
        specifying("companion", ROLLOUT_PINS, pauseAtStep="end"),
        patching(ROLLOUT_PINS, "companion", {"metadata": {"ownerReferences": [OWNER]}}),
        creating(ROLLOUT_PINS, companion({"pauseAtStep": "end"})),
        *(deleting(ROLLOUT_PINS, namespace) for namespace in ("annotated", "companion")),
        *(
            on_webhooks(each, *change)
            for each in both
            for change in (
                ("add", f"{hook}/clientConfig/url", "https://steppin.invalid/gate"),
                ("add", f"{hook}/rules/0/resources/-", "secrets"),
                ("remove", f"{hook}/matchConditions"),
                ("replace", f"{hook}/name", "other.steppin.dev"),
                ("remove", hook),
                ("add", "/metadata/annotations", {"a": "b"}),
            )
        ),
    ]
    found = [bool(await guarded.who_may(write, ["steppin"])) for write in (*own, *others)]
    assert found == [True] * len(own) + [False] * len(others)


@pytest.fixture(scope="module")
async def argocd(guarded):
    """Only its CRD, which comes after steppin has started."""
    await guarded.installation.sandbox.create_namespace("argocd")
    await guarded.installation.sandbox.apply(application_crd())
    return lambda application: guarded.clients["git"].create(APPLICATIONS, "argocd", application)


async def test_steppins_account_may_only_end_a_sync_of_a_rollout(guarded, argocd):
    done, other = waiting(name="done"), waiting(name="other")
    done["status"]["operationState"]["phase"] = "Succeeded"
    other["status"]["operationState"]["syncResult"]["resources"][0]["kind"] = "Deployment"
    for each in (waiting(name="running"), done, other, {"metadata": {"name": "new"}}):
        await argocd(each)

    def ending(name="running", state=None, status=None, **rest):
        status = {"operationState": {"phase": "Terminating", **(state or {})}, **(status or {})}
        return patching(APPLICATIONS, "argocd", {"status": status, **rest}, name)

    others = [
        *map(ending, ("done", "other", "new")),
        ending(state={"phase": "Succeeded"}),
        ending(state={"syncResult": {"revision": NEW}}),
        ending(state={"operation": {"sync": {"prune": True}}}),
        ending(state={"startedAt": None}),
        ending(status={"sync": {"status": "Synced"}}),
        ending(status={"operationState": None}),
        ending(spec={"source": {"path": "other"}}),
        ending(operation={"sync": {"revision": NEW}}),
        ending(operation=None),
        ending(metadata={"annotations": {"argocd.argoproj.io/refresh": "hard"}}),
        ending(metadata={"labels": {"a": "b"}}),
        ending(metadata={"finalizers": ["resources-finalizer.argocd.argoproj.io"]}),
    ]
    found = [bool(await guarded.who_may(write, ["steppin"])) for write in (ending(), *others)]
    assert found == [True] + [False] * len(others)


async def test_a_sync_that_keeps_a_commit_out_is_ended_and_no_other(guarded, apps, argocd):
    git, app = guarded.clients["git"], apps["companion"]
    left = [
        await argocd(each)
        for each in (
            waiting("companion", "namesake", destination=ELSEWHERE),
            waiting("companion", "manual", syncPolicy={}),
            waiting("unpinned", "unpinned"),
        )
    ]
    await argocd(waiting("companion", "stuck", target=OLD))
    await eventually(app.events, lambda events: ("Warning", "SyncBlocked") in events)
    moved = await git.patch(
        APPLICATIONS, "argocd", "stuck", {"status": {"sync": {"revision": NEW}}}
    )
    assert moved["status"]["operationState"]["phase"] == "Running"

    events = await eventually(app.events, lambda events: ("Normal", "SyncTerminated") in events)
    assert [reason for _, reason in events if "Sync" in reason] == ["SyncBlocked", "SyncTerminated"]
    moved["status"]["operationState"]["phase"] = "Terminating"
    assert (await git.get(APPLICATIONS, "argocd", "stuck"))["status"] == moved["status"]
    assert [await git.get(APPLICATIONS, "argocd", e["metadata"]["name"]) for e in left] == left


async def test_the_type_checker_and_doctor_find_no_fault(guarded):
    client, kubeconfig = guarded.clients["git"], guarded.installation.sandbox.kubeconfig
    for name in (OWN_WRITES, PIN_WRITERS):
        policy = await eventually(
            lambda name=name: client.get(POLICIES, None, name),
            lambda policy: "typeChecking" in policy["status"],
        )
        assert policy["status"]["typeChecking"] == {}
    await guarded.installation.sync("diff", "--server-side", "--force-conflicts")
    sound = (await doctor(kubeconfig))["policies"]
    assert (sound["result"], "Only admin may" in sound["message"]) == ("ok", True)

    unenforced = {"spec": {"validationActions": ["Deny", "Audit"], "matchResources": {}}}
    await client.patch(POLICY_BINDINGS, None, OWN_WRITES, unenforced)
    assert "has other matchResources" in (await doctor(kubeconfig))["policies"]["message"]


async def test_releases_end_and_objects_go_while_steppin_is_down(guarded):
    reverted, aborted, replaced, restored, doomed = await together(
        guarded.held("reverted"),
        guarded.held("aborted", via=COMPANION),
        guarded.held("replaced", via=COMPANION),
        guarded.held("restored", via=COMPANION),
        guarded.held("doomed", via=COMPANION),
    )
    git, editor, restorer = (guarded.clients[name] for name in ("git", "editor", "restorer"))

    async def revert():
        await editor.patch(ROLLOUTS, "reverted", "web", {"spec": {"template": template("blue")}})
        await reverted.serves_only("blue")

    async def abort_and_be_collected():
        abort = {"status": {"abort": True}}
        await editor.patch(ROLLOUTS, "aborted", "web", abort, subresource="status")
        await aborted.reaches(aborted=True, pods={"blue": 5})
        # As a companion's owner still is if Git has filled it while steppin was down.
        uid = (await aborted.rollout())["metadata"]["uid"]
        owner = {"apiVersion": ROLLOUTS.api_version, "kind": "Rollout", "name": "web", "uid": uid}
        await git.patch(ROLLOUT_PINS, "aborted", "web", {"metadata": {"ownerReferences": [owner]}})
        await editor.delete(ROLLOUTS, "aborted", "web")
        await eventually(aborted.rollout_pin, lambda pin: pin is None)

    async def replace():
        whole = replaced.rollout_manifest("blue", {})
        whole["metadata"]["namespace"] = "replaced"
        await guarded.installation.kubectl("replace", "-f", "-", manifests=[whole])
        await replaced.serves_only("blue", marked=False)

    async def restore():
        await guarded.installation.sandbox.create_namespace("restored-2")
        backup = {ROLLOUT_PINS: await restored.rollout_pin(), ROLLOUTS: await restored.rollout()}
        for resource, saved in copy.deepcopy(backup).items():
            saved["metadata"] = {"name": "web", "annotations": saved["metadata"].get("annotations")}
            await restorer.create(resource, "restored-2", saved)
            status = {"status": saved["status"]}
            await restorer.patch(resource, "restored-2", "web", status, subresource="status")
        assert (await App(restored.sandbox, "restored-2").state())["marked"]

    async def delete_the_namespace():
        await restorer.delete(NAMESPACES, None, doomed.namespace)
        await eventually(lambda: git.find(NAMESPACES, None, doomed.namespace), lambda ns: not ns)

    async with guarded.steppin("down"):
        await together(
            revert(), abort_and_be_collected(), replace(), restore(), delete_the_namespace()
        )


async def test_a_pin_moves_to_a_companion_and_is_replaced_and_suspended(guarded):
    app = await guarded.held("moved")
    assert (await app.rollout_pin())["metadata"]["ownerReferences"]
    app.via = COMPANION
    await app.commit("green", "60%")
    await app.holds(index=2)
    # OwnerReferencesPermissionEnforcement asks for the right to delete here.
    await eventually(app.rollout_pin, lambda pin: "ownerReferences" not in pin["metadata"])

    whole = app.rollout_manifest("green", {})
    whole["metadata"]["namespace"] = app.namespace
    await guarded.installation.kubectl("replace", "-f", "-", manifests=[whole])
    await app.holds(index=2, marked=True)

    suspend = {"metadata": {"annotations": {keys.SUSPEND: "true"}}}
    await guarded.clients["on-call"].patch(ROLLOUTS, app.namespace, "web", suspend)
    await app.reaches(stable="green", phase="Healthy")
