"""Judges the traffic after every write: no version's share may grow past what Git approves.

Only growth is judged, since a lowered pin takes time to act. `reports.py` checks that it has.
"""

from tests.support.judge import excuses, traffic
from tests.support.judge.arithmetic import EVERYTHING, NOTHING, allowance_at, steps_of
from tests.support.judge.commits import DOWN, started_index
from tests.support.manifests import POD_HASH


class ShareJudge:
    def __init__(self, ledger):
        self._ledger = ledger
        self._stale = excuses.StalePasses(ledger)
        self._traffic = None

    def judge(self):
        ledger = self._ledger
        if not ledger.spec:
            return
        before, now = self._traffic, traffic.read(ledger.moment, ledger.spec["strategy"])
        if before and not (now.amounts or now.in_pods):
            return  # The Service is gone. The one that replaces it is compared with the last.
        self._traffic = now
        self._stale.note_what_argo_may_read()
        excused = excuses.nothing_guards(ledger) or excuses.canary_became_blue_green(ledger)
        if before and not (excused or excuses.a_sync_steers(ledger) or self._strategy_changed()):
            for version, amount in now.amounts.items():
                if amount > before.amounts[version] and version != ledger.stable:
                    self._judge_rise(version, before.amounts[version], amount)
            if now.in_pods and now.amounts[ledger.stable] < before.amounts[ledger.stable]:
                self._judge_stable_cut(before.amounts[ledger.stable], now.amounts[ledger.stable])
            if not now.in_pods:
                self._judge_pods()
        self._stale.note_traffic(before, now, self._worth)

    def within_approval(self):
        """Whether what earlier commits had approved is gone too, as Ready claims."""
        ledger = self._ledger
        if ledger.moment.rollout and excuses.a_sync_steers(ledger):
            return True  # Whether steppin could have known is for `sight.py`.
        return bool(self._traffic) and all(
            version == ledger.stable
            or amount <= self._most(version, self._approved(version))
            or excuses.switched_and_then_superseded(ledger, version)
            for version, amount in self._traffic.amounts.items()
        )

    def _strategy_changed(self):
        """That moves no traffic itself. It changes where traffic is read from."""
        moment = self._ledger.moment
        return moment.written is moment.rollout and (
            not moment.replaced
            or moment.replaced["spec"]["strategy"] != moment.written["spec"]["strategy"]
        )

    def _judge_rise(self, version, before, after):
        most = self._most(version, self._approved(version) | self._stale.allowances(version))
        assert after <= most or excuses.weight_follows_the_service(self._ledger, version, most), (
            f"too much traffic: {self._ledger.where(version)}, went from {self._text(before)} to "
            f"{self._text(after)} with {self._text(most)} approved"
        )

    def _judge_pods(self):
        """Pods with no traffic still run the version's code, so one that stays down gets none."""
        ledger, moment = self._ledger, self._ledger.moment
        version = moment.written["metadata"].get("labels", {}).get(POD_HASH)
        if moment.written is not traffic.versions(moment).get(version):
            return
        before = moment.replaced["spec"]["replicas"] if moment.replaced else 0
        after = moment.written["spec"]["replicas"]
        if after <= before or ledger.limit(version) != DOWN:
            return
        stale = self._stale.allowances(version) - {NOTHING}
        excused = stale or excuses.stable_is_returning(moment)
        excused = excused or excuses.scaled_before_it_is_noticed(ledger, version)
        assert excused or excuses.retiring_pods_follow_the_scale(moment), (
            f"pods for a version that stays down: {ledger.where(version)}, "
            f"went from {before} to {after}"
        )

    def _judge_stable_cut(self, before, after):
        """With no router, fewer stable pods give the others a greater share."""
        ledger = self._ledger
        others = ledger.colours.keys() - {ledger.stable}
        if not any(self._traffic.amounts[each] for each in others):
            return
        replicas = self._replicas(ledger.stable)
        fewest = min(
            (
                allowance.stable_pods(replicas)
                for each in others
                for allowance in self._approved(each) | self._stale.allowances(each)
            ),
            default=replicas,
        )
        assert after >= fewest, (
            f"too few stable pods: {ledger.where(ledger.stable)}, went from {before} to {after} "
            f"where the approved weight leaves {fewest}"
        )

    def _approved(self, version):
        """The steps that are still ahead count, since a ladder may go down as well as up."""
        status, found = self._ledger.status, set()
        index = started_index(status) if version == status.get("currentPodHash") else 0
        for strategy, limit in self._ledger.limits(version):
            if limit >= len(steps_of(strategy)):
                found.add(allowance_at(strategy, limit))
            else:
                ahead = range(min(index, limit), limit + 1)
                found.update(allowance_at(strategy, place) for place in ahead)
        return {EVERYTHING} if EVERYTHING in found else found

    def _most(self, version, allowances):
        return max((self._worth(version, each) for each in allowances), default=0)

    def _worth(self, version, allowance):
        if self._traffic.in_pods:
            return allowance.new_pods(self._replicas(version))
        return allowance.share

    def _replicas(self, version):
        replicas = self._ledger.spec.get("replicas", 1)
        replica_set = traffic.versions(self._ledger.moment).get(version)
        return traffic.sized_for(replica_set, replicas) if replica_set else replicas

    def _text(self, amount):
        return f"{amount} pods" if self._traffic.in_pods else f"{float(amount):.1%}"
