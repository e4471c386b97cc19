"""What must hold at rest: a sync's writes have been put right, and the share is true."""

from fractions import Fraction

from tests.support.judge import traffic
from tests.support.judge.routers import router_of
from tests.support.judge.sight import available, is_about, is_followed, share_in
from tests.support.recording import ROUTING_KINDS, version_of


def left_overwritten(moments, overwrites):
    """What is wrong, if a recording ends with the traffic where a sync has put it."""
    last = moments[-1] if overwrites else None
    if not (last and _is_guarded(last) and (router := router_of(last.rollout["spec"]["strategy"]))):
        return None
    objects = (each for kind in ROUTING_KINDS for each in last.objects[kind].values())
    pruned = router.address and not traffic.at(last, router.address)
    if not (pruned or any(version_of(each) in overwrites for each in objects)):
        return None
    real = traffic.read(last, last.rollout["spec"]["strategy"]).amounts
    meant = traffic.as_argo_says(last.rollout)
    stable = traffic.versions(last).get(last.rollout["status"].get("stableRS"))
    # Argo writes no router while the stable version is short of pods.
    if real == meant or not stable or available(stable) < stable["spec"]["replicas"]:
        return None
    if argo_only_scales(last):
        return None
    return f"the traffic is {_text(last, real)}, where Argo set {_text(last, meant)}"


def judge_rest(moments, overwrites):
    """Only for a moment at which steppin is known to have nothing left to do."""
    left, last = left_overwritten(moments, overwrites), moments[-1]
    assert not left, f"never put right: {left}"
    if not _is_guarded(last) or (shown := share_in(last.pin["status"])) is None:
        return
    version = last.rollout["status"]["currentPodHash"]
    now = traffic.read(last, last.rollout["spec"]["strategy"])
    real = Fraction(now.amounts[version], now.amounts.total() or 1)
    assert is_about(shown, real), f"at rest it shows {float(shown):.1%} for {float(real):.1%}"


def argo_only_scales(moment):
    """`isScalingEvent` in rollout/sync.go stays true until an aborted version's pods have gone."""
    status, replicas = moment.rollout["status"], moment.rollout["spec"].get("replicas", 1)
    new = traffic.versions(moment).get(status.get("currentPodHash"))
    waits = status.get("abort") and new and traffic.has_deadline(new) and new["spec"]["replicas"]
    return waits and traffic.sized_for(new, replicas) != replicas


def _is_guarded(moment):
    return moment.rollout and is_followed((moment.pin or {}).get("status", {}))


def _text(moment, amounts):
    return ", ".join(f"{float(each):.1%} {moment.colour(key)}" for key, each in amounts.items())
