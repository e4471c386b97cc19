"""Every case in which a version may have more than a live commit approves.

Each is one of the limits in the manual. Paths are Argo 1.9.1's.
"""

from collections import Counter, defaultdict
from dataclasses import replace

from tests.support.judge import traffic
from tests.support.judge.arithmetic import EVERYTHING, allowance_at, steps_of
from tests.support.judge.commits import UNLIMITED
from tests.support.judge.reports import says_ready
from tests.support.judge.routers import router_of, version_in
from tests.support.manifests import colour_of
from tests.support.recording import ROUTING_KINDS


def no_pin_holds(ledger, commit, version):
    expedited = commit.expedites and version == ledger.previous_stable
    return expedited or _first_deploy(ledger, version)


def _first_deploy(ledger, version):
    """`shouldFullPromote` in rollout/sync.go. A restore is none: another version still runs."""
    return ledger.never_deployed and traffic.pods(ledger.moment).keys() <= {version}


def in_rollback_window(ledger, version):
    """`isRollbackWithinWindow` in rollout/sync.go. `down.py` says for which versions it counts."""
    revisions = ledger.spec.get("rollbackWindow", {}).get("revisions")
    if not revisions:
        return False
    born = {
        key: each["metadata"]["creationTimestamp"]
        for key, each in traffic.versions(ledger.moment).items()
    }
    if not (born.keys() >= {version, ledger.stable} and born[version] < born[ledger.stable]):
        return False
    return sum(born[version] < each < born[ledger.stable] for each in born.values()) < revisions


def index_of_a_superseded_version(ledger, version):
    """`persistRolloutStatus` in rollout/sync.go names no resourceVersion, and the gate is not
    asked if the next commit has no pin, or about a jump inside the window. Argo never acts on that
    index, so this excuses no traffic.
    """
    moment = ledger.moment
    newest = ledger.made_commits()[-1]
    unasked = newest.limit in (None, UNLIMITED) or in_rollback_window(ledger, version)
    generation = str(moment.rollout["metadata"]["generation"])
    # A write that only counts pods can raise `observedGeneration` before the hash follows.
    replaced = colour_of(_source(ledger)) != ledger.colours.get(version)
    return unasked and (replaced or ledger.status["observedGeneration"] != generation)


def _source(ledger):
    """The object that has the pod template."""
    moment = ledger.moment
    by_reference = "workloadRef" in ledger.spec
    return moment.objects["Deployment"].get("web") if by_reference else moment.rollout


def already_at_the_end(ledger, before, version):
    """`shouldFullPromote` in rollout/sync.go: the pin was lowered after it had let it all by."""
    strategy = ledger.spec["strategy"]
    if "blueGreen" in strategy:
        return traffic.selected(ledger.moment, strategy["blueGreen"]["activeService"]) == version
    past_the_steps = before.get("currentStepIndex", 0) >= len(steps_of(strategy))
    return before.get("currentPodHash") == version and (past_the_steps or before.get("promoteFull"))


def stable_in_name_only(ledger):
    """Such a status is ignored, so the version that it names gains no traffic by it."""
    return _stale_stable(ledger) or _restored_preview(ledger)


def _stale_stable(ledger):
    """`persistRolloutStatus` in rollout/sync.go: a stale pass writes the last stable back."""
    named = ledger.status.get("stableRS"), ledger.status.get("currentPodHash")
    return named == (ledger.previous_stable, ledger.stable)


def _restored_preview(ledger):
    """`shouldFullPromote` in rollout/sync.go takes a Rollout with no status for a first deploy.
    Its word for what is stable is ignored while the active Service stays where it was.
    """
    active = ledger.spec["strategy"].get("blueGreen", {}).get("activeService")
    if not (active and ledger.stable and ledger.never_deployed):
        return False
    return traffic.selected(ledger.moment, active) == ledger.stable != ledger.status.get("stableRS")


def weight_follows_the_service(ledger, version, most):
    """`rolloutCanary` in rollout/canary.go moves the canary Service or subset, and only then sets
    the weight. So the very next write that steers traffic must mend the share, unless Git has
    changed by then, or a sync has come between.
    """
    moment, strategy = ledger.moment, ledger.spec["strategy"]
    canary, written = strategy.get("canary", {}), moment.written
    sides = canary.get("canaryService"), *canary.get("pingPong", {}).values()
    moved = written["kind"] == "Service" and written["metadata"]["name"] in sides
    if not (moved or written["kind"] == "DestinationRule"):
        return False
    later = (each for each in ledger.moments if each.version > moment.version)
    then = next((each for each in later if each.written["kind"] in ROUTING_KINDS), None)
    if then is None:
        return False
    overtaken = any(moment.version <= each.since < then.version for each in ledger.commits)
    synced = then.version in ledger.overwrites
    return overtaken or synced or traffic.read(then, strategy).amounts[version] <= most


def a_sync_steers(ledger):
    """Nothing refuses a sync's write to a router. `overwrites.py` checks that it is put right."""
    moment, router = ledger.moment, router_of(ledger.spec["strategy"])
    if not (router and ledger.overwritten):
        return False
    if (moment.written["kind"], moment.written["metadata"]["name"]) in ledger.overwritten:
        return True
    shares = router.shares(traffic.at(moment, router.address))
    erased = any(
        address in ledger.overwritten and not version_in(traffic.at(moment, address), backend)
        for backend, address in ((each, router.selector(each)) for each in shares)
    )
    return erased or (
        router.address in ledger.overwritten and shares != router.meant(moment.rollout)
    )


def nothing_guards(ledger):
    """The Rollout is deleted, or a Service loses its version while the switch webhook is down."""
    moment = ledger.moment
    erased = moment.written["kind"] == "Service" and not traffic.selected(
        moment, moment.written["metadata"]["name"]
    )
    return not moment.rollout or (erased and ledger.steppin_is_down)


def canary_became_blue_green(ledger):
    """`reconcileActiveService` in rollout/service.go gives a new active Service its first version
    only once the new pods are all up.
    """
    active = ledger.spec["strategy"].get("blueGreen", {}).get("activeService")
    return bool(active) and ledger.was_canary and active not in ledger.adopted_services


def switched_and_then_superseded(ledger, version):
    """`reconcileActiveService` in rollout/service.go leaves the traffic with a version that was
    approved for it, even if the next one comes before it is stable.
    """
    return "blueGreen" in ledger.spec["strategy"] and version != ledger.status.get("currentPodHash")


def stable_is_returning(moment):
    """Under dynamicStableScale a version that stays down has pods, and no traffic, until then."""
    canary = moment.rollout["spec"]["strategy"].get("canary", {})
    weights = moment.rollout.get("status", {}).get("canary", {}).get("weights", {})
    return bool(canary.get("dynamicStableScale") and weights.get("canary", {}).get("weight"))


def retiring_pods_follow_the_scale(moment):
    """`scaleDownDelayHelper` in rollout/replicaset.go gives blue/green's old pods the full count
    until their deadline. They have no traffic.
    """
    replica_set = moment.replaced
    return replica_set and replica_set["spec"]["replicas"] and traffic.has_deadline(replica_set)


def scaled_before_it_is_noticed(ledger, version):
    """`syncReplicasOnly` in rollout/sync.go sizes a version that is back, with no status write."""
    before, after = ledger.moment.replaced, ledger.moment.written
    resized = before and traffic.sized_for(before, 0) != traffic.sized_for(after, 0)
    return resized and ledger.status.get("currentPodHash") != version


class StalePasses:
    """Argo acts on the status in its cache, so it may yet carry out a step that Git has withdrawn.

    A step counts only if the status reached it while it was approved. It counts until the status
    has left it and steppin has said Ready. If Argo never carried it out, a pass may be under way
    even then, so it also counts for that version's next change of share. None counts once Argo has
    acted on an abort, since its cache is then past them all.
    """

    def __init__(self, ledger):
        self._ledger = ledger
        self._place, self._present = None, set()
        self._since_ready, self._owed = defaultdict(set), defaultdict(set)
        self._peaks = Counter()

    def allowances(self, version):
        return self._since_ready[version] | self._owed[version]

    def note_what_argo_may_read(self):
        ledger, status = self._ledger, self._ledger.status
        version = status.get("currentPodHash")
        place = version, _place(ledger)
        if _acts_on_an_abort(ledger):
            self._place = None
            self._since_ready.pop(version, None)
            self._owed.pop(version, None)
        if place != self._place:
            self._place, self._present = place, set()
        self._present |= {
            allowance_at(strategy, min(limit, place[1]))
            for strategy, limit in ledger.limits(version)
        }
        self._since_ready[version] |= self._present
        self._since_ready[ledger.stable].add(EVERYTHING)
        for scaled in _scaled_by_the_last_status(ledger):
            finished = version == status.get("stableRS")
            place = UNLIMITED if finished else _place(ledger)
            allowance = allowance_at(ledger.spec["strategy"], place)
            if not traffic.read(ledger.moment, ledger.spec["strategy"]).in_pods:
                allowance = replace(allowance, share=0)
            self._since_ready[scaled].add(allowance)

    def note_traffic(self, before, now, worth):
        self._peaks |= now.amounts
        for version in list(self._owed):
            if before and before.amounts[version] != now.amounts[version]:
                del self._owed[version]
        if says_ready(self._ledger.moment):
            for version, allowances in self._since_ready.items():
                peak = self._peaks[version]
                self._owed[version] |= {each for each in allowances if worth(version, each) > peak}
            self._since_ready.clear()
            self._since_ready[self._place[0]] |= self._present
            self._peaks = Counter(now.amounts)


def _acts_on_an_abort(ledger):
    """It gives the abort a time, cuts the version's pods, or sets their deadline."""
    moment, status = ledger.moment, ledger.status
    if not (status.get("abort") and moment.replaced):
        return False
    before, after = moment.replaced, moment.written
    if after is moment.rollout:
        was = before.get("status", {})
        dated = was.get("abort") and "abortedAt" in status.keys() - was.keys()
        return dated or was.get("currentPodHash") != status.get("currentPodHash")
    if after is not traffic.versions(moment).get(status.get("currentPodHash")):
        return False
    cut = after["spec"]["replicas"] < before["spec"]["replicas"]
    return cut or traffic.has_deadline(after) > traffic.has_deadline(before)


def _place(ledger):
    """Blue/green is on its way to the switch from the moment that a commit allows it."""
    if "blueGreen" in ledger.spec["strategy"] or ledger.status.get("promoteFull"):
        return UNLIMITED
    return ledger.status.get("currentStepIndex", 0)


def _scaled_by_the_last_status(ledger):
    """`syncReplicasOnly` in rollout/sync.go comes before Argo notices a new template or new steps,
    and sizes the new version by the place that the last one had reached.
    """
    moment, replicas = ledger.moment, ledger.spec.get("replicas", 1)
    scaling = any(
        each["spec"]["replicas"] and traffic.sized_for(each, replicas) != replicas
        for each in traffic.versions(moment).values()
    )
    source = _source(ledger)
    if not (scaling and source):
        return []
    noticed = colour_of(source) == ledger.colours.get(ledger.status.get("currentPodHash"))
    if noticed and ledger.status.get("abort"):
        return []
    return [version for version, colour in ledger.colours.items() if colour == colour_of(source)]
