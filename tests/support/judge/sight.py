"""Judges each status's share, and Ready, by the routers and Services that steppin could have seen.

A watch may lag by any amount, so no time and no count of writes comes into it. But it only moves
forward. Each status needs versions of the objects that bear it out, and none of those may be older
than an earlier status has needed.
"""

import itertools
import re
from collections import Counter, defaultdict
from fractions import Fraction

from tests.support.judge import traffic
from tests.support.judge.arithmetic import allowance_at, steps_of
from tests.support.judge.reports import reported, says_ready
from tests.support.judge.routers import router_of, version_in
from tests.support.recording import ROUTING_KINDS

_ROUNDING = Fraction(1, 1999)
_NAMES_A_FAULT = re.compile(r"gives the canary|selects [\w ]+, where")


class SightJudge:
    def __init__(self, ledger):
        self._ledger = ledger
        self._history = defaultdict(lambda: [None])
        self._seen = Counter()
        """By address: how far into its history steppin has shown that it has come."""
        self._rollouts = defaultdict(dict)
        self._own_pods, self._other_pods = defaultdict(set), defaultdict(set)

    def judge(self):
        moment = self._ledger.moment
        self._note(moment)
        status = reported(moment)
        if not status or share_in(status) is None or not is_followed(status):
            return
        ready = status["conditions"][-1]
        rollouts = self._rollouts[status["rolloutUID"], status["rolloutGeneration"]].values()
        views = [view for each in rollouts for view in self._views(each, status)]
        claim = f"{ready['reason']} with {status['share']}"
        assert views, (
            f"{'Ready against' if says_ready(moment) else 'a share against'} the objects: {claim}, "
            f"{self._ledger.where(status.get('podTemplateHash'))}: {status}"
        )
        for address in views[0]:
            self._seen[address] = min(each.get(address, self._seen[address]) for each in views)

    def _note(self, moment):
        written = moment.written
        address = written["kind"], written["metadata"]["name"]
        if written["kind"] in ROUTING_KINDS:
            self._history[address].append(traffic.at(moment, address))
        elif address == ("Rollout", "web"):
            metadata, status = written["metadata"], written.get("status", {})
            router = router_of(written["spec"]["strategy"])
            account = router and (router.sides(written), *traffic.as_argo_says(written).items())
            state = status.get("currentPodHash"), status.get("stableRS"), account
            self._rollouts[metadata["uid"], metadata["generation"]][state] = written
        elif written["kind"] == "ReplicaSet":
            pods = Counter({key: available(each) for key, each in traffic.versions(moment).items()})
            for version, count in pods.items():
                self._own_pods[version].add(count)
                self._other_pods[version].add(pods.total() - count)

    def _views(self, rollout, status):
        """Each way to bear the status out, as a place in the history of each object."""
        ready, shown = status["conditions"][-1], share_in(status)
        version, stable = map(rollout.get("status", {}).get, ("currentPodHash", "stableRS"))
        held = ready["reason"] == "Held" and version != stable
        if ready["status"] == "True" and version != status["podTemplateHash"]:
            return
        if ready["reason"] == "Held" and "step" in status and not held:
            return
        router = router_of(rollout["spec"]["strategy"])
        if router is None:
            if not held or "workloadRef" in rollout["spec"] or self._pods_give(version, shown):
                yield {}
            return
        # steppin goes by Argo's account between releases, and until it has listed the objects.
        read = _NAMES_A_FAULT.search(ready["message"]) or (
            held and "cannot read" not in ready["message"]
        )
        if not read and is_about(shown, traffic.as_argo_says(rollout)[version]):
            yield {}
        for shares, selected, view in self._readings(router):
            low = sum(share for key, share in shares.items() if selected[key] == version)
            high = low + sum(share for key, share in shares.items() if not selected[key])
            fits = low - _ROUNDING <= shown <= high + _ROUNDING
            if fits and not (
                held and read and _is_amiss(router, rollout, status, shares, selected)
            ):
                yield view

    def _readings(self, router):
        for shares, place in self._values(
            router.address, lambda o: tuple(router.shares(o).items())
        ):
            backends = [backend for backend, _ in shares]
            choices = (
                self._values(router.selector(each), lambda o, each=each: version_in(o, each))
                for each in backends
            )
            for chosen in itertools.product(*choices):
                pairs = dict(zip(backends, chosen, strict=True))
                # Sorted, so that of two subsets in one object the later place counts.
                view = dict(sorted((router.selector(key), at) for key, (_, at) in pairs.items()))
                selected = {key: version for key, (version, _) in pairs.items()}
                yield dict(shares), selected, view | {router.address: place}

    def _values(self, address, read):
        """All that steppin may now read in an object, each with the first place that has it."""
        history, found = self._history[address], {}
        for place in range(self._seen[address], len(history)):
            found.setdefault(read(history[place]), place)
        return found.items()

    def _pods_give(self, version, shown):
        counts = itertools.product(self._own_pods[version] | {0}, self._other_pods[version] | {0})
        return any(is_about(shown, Fraction(own, own + others or 1)) for own, others in counts)


def _is_amiss(router, rollout, status, shares, selected):
    """A hold needs the pinned step's weight, and each side on its own version."""
    spec, (stable, canary) = rollout["spec"], router.sides(rollout)
    active = rollout["status"].get("blueGreen", {}).get("activeSelector")
    due = {stable: active or rollout["status"].get("stableRS"), canary: status["podTemplateHash"]}
    if any(selected[each] != due.get(each) for each in shares):
        return True
    if status.get("step", 0) >= len(steps_of(spec["strategy"])):
        return False
    allowance = allowance_at(spec["strategy"], status["step"])
    has_pods = allowance.new_pods(spec.get("replicas", 1))
    return shares.get(canary, 0) not in (allowance.share, allowance.share if has_pods else 0)


def is_followed(status):
    """Whether the status is about a release that steppin answers for."""
    reason = status.get("conditions", [{}])[-1].get("reason")
    return "pin" in status and reason not in ("Suspended", "RolloutNotFound", "InvalidRollout")


def share_in(status):
    return Fraction(status["share"].removesuffix("%")) / 100 if "share" in status else None


def is_about(shown, real):
    return abs(shown - real) <= _ROUNDING


def available(replica_set):
    return replica_set.get("status", {}).get("availableReplicas", 0)
