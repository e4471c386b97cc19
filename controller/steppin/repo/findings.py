"""Every finding of `check` and `plan`. docs/findings.md lists the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum

from steppin.core.model import quoted
from steppin.repo.errors import Place, RenderError, RepoError


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


_ERROR, _WARNING = Severity


class Code(StrEnum):
    severity: Severity
    remedy: str

    def __new__(cls, value: str, severity: Severity = _ERROR, remedy: str = "") -> "Code":
        member = str.__new__(cls, value)
        member._value_ = value
        member.severity = severity
        member.remedy = remedy
        return member

    UNREADABLE = "unreadable", _ERROR, "Correct the file at that line."
    RENDER_FAILED = (
        "render-failed",
        _ERROR,
        "Make it render with your own kustomize or helm.",
    )
    INVALID_ROLLOUT = "invalid-rollout", _ERROR, "Give the field a value that Argo accepts."
    INVALID_PIN = "invalid-pin", _ERROR, "Change the pin, or the strategy that it refers to."
    PIN_IN_BOTH_PLACES = (
        "pin-in-both-places",
        _ERROR,
        "Keep either the annotations or the RolloutPin's spec.",
    )
    INVALID_COMPANION = (
        "invalid-companion",
        _ERROR,
        "Correct the RolloutPin. `kubectl explain rolloutpin.spec` lists its fields.",
    )
    UNQUOTED_VALUE = (
        "unquoted-value",
        _ERROR,
        "Put the value in quotes. In a Helm template, pipe it to `quote`.",
    )
    MISSPELT_KEY = "misspelt-key", _ERROR, "Correct the key, or remove it."
    INVALID_SUSPEND = "invalid-suspend", _ERROR, 'Write "true", or remove the annotation.'
    MARKER_IN_GIT = "marker-in-git", _ERROR, "Remove the annotation. Only the controller writes it."
    MISSING_PIN = (
        "missing-pin",
        _ERROR,
        "Add a pin. In a Helm template, test it with `hasKey`: `with` and `if` drop a pin of 0.",
    )
    PIN_ON_TEMPLATE = (
        "pin-on-template",
        _ERROR,
        "Move it to the Rollout's own metadata.annotations.",
    )
    MISPLACED_PIN = "misplaced-pin", _ERROR, "Move it to the Rollout's own metadata.annotations."
    DROPPED_FIELD = "dropped-field", _ERROR, "Write the annotation instead, and remove the field."

    INVALID_DEPLOYER = (
        "invalid-deployer",
        _ERROR,
        "Correct it at that line, or list its file under `exclude` in steppin.yaml.",
    )
    EMPTY_TARGET = (
        "empty-target",
        _ERROR,
        "Correct the target's path, values or rollout in steppin.yaml.",
    )
    STALE_PROMOTION = (
        "stale-promotion",
        _ERROR,
        "Look at the new version. To promote it, start a new branch from the base.",
    )
    NOT_SYNCED = (
        "not-synced",
        _ERROR,
        "Wait for the sync, or find out what stops it. Then plan again.",
    )
    NOT_HELD = (
        "not-held",
        _ERROR,
        "Plan again once it is held. For a stall, `steppin status NAME` gives the next command.",
    )
    CLUSTER_UNREADABLE = (
        "cluster-unreadable",
        _ERROR,
        "Mend the context, the rights or the state file. Then plan again.",
    )
    FIRST_WEIGHT = (
        "first-weight",
        _ERROR,
        "Keep the standing pin at that weight or less. Once the release is held there, run "
        "`steppin promote PATH`.",
    )
    SOAK = "soak", _ERROR, "Plan again after that time."
    AFTER = "after", _ERROR, "Finish the release in the earlier wave, or narrow the rule's `match`."
    INVALID_POLICY = (
        "invalid-policy",
        _ERROR,
        "Correct the policy in steppin.yaml, in a pull request of its own.",
    )

    IDLE_RULE = (
        "idle-rule",
        _WARNING,
        "Correct the rule. `steppin list --show-labels` shows what there is to match.",
    )
    NO_EVIDENCE = (
        "no-evidence",
        _WARNING,
        "Mend the context, the rights or the state file before the next promotion.",
    )
    ANALYSIS_FAILING = (
        "analysis-failing",
        _WARNING,
        "Look at the measurements before you give this version more traffic.",
    )
    WAIVED = "waived", _WARNING, "Unless this is an emergency, release it under the usual pin."
    NOT_READ = (
        "not-read",
        _WARNING,
        "Review any Rollout there by hand. If it has none, "
        "first merge its `exclude` in steppin.yaml.",
    )
    NO_ROLLOUT = (
        "no-rollout",
        _WARNING,
        "Name the chart, overlay or target that renders the Rollout. `steppin list` shows them.",
    )
    DEPLOYER_CYCLE = (
        "deployer-cycle",
        _WARNING,
        "Leave the outermost one out of what the others deploy.",
    )
    UNSTABLE_RENDER = (
        "unstable-render",
        _WARNING,
        "Replace the random value or the time with a checksum of what should restart the pods.",
    )
    AMBIGUOUS_COMPANION = (
        "ambiguous-companion",
        _WARNING,
        "Give each RolloutPin its Rollout's namespace, or name it as the target's `pin.file`.",
    )
    FIRST_PIN = (
        "first-pin",
        _WARNING,
        "`steppin init --live` approves a release in flight where it stands. If that found none, "
        "make sure that none has begun since.",
    )
    BLOCKS_SYNC = (
        "blocks-sync",
        _WARNING,
        "Put the Rollout and its RolloutPin together in the last sync wave, and move what must "
        "follow them to another Application.",
    )
    VERSION_IN_SELECTOR = (
        "version-in-selector",
        _WARNING,
        "Take the label out of the selector. In Kustomize, use `labels` with `includeTemplates`"
        " instead of `commonLabels`. In Helm, select by the chart's `selectorLabels`.",
    )
    WORKLOAD_REPLICAS = (
        "workload-replicas",
        _WARNING,
        "Once the Rollout's own pods are up, give the workload `replicas: 0`.",
    )
    UNKNOWN_ROUTER = (
        "unknown-router",
        _WARNING,
        "Name the router by one of Argo's keys, or a plugin under `plugins`.",
    )
    UNBOUND_END = (
        "unbound-end",
        _WARNING,
        "Lower the pin before the next release, and finish each with `steppin promote PATH end`.",
    )
    IMAGES_NOT_MATCHED = (
        "images-not-matched",
        _WARNING,
        "If this release is approved, run `steppin promote PATH`.",
    )
    GATED_HOLD = "gated-hold", _WARNING, "Add `- pause: {}` after the pinned step."
    LATE_ANALYSIS = (
        "late-analysis",
        _WARNING,
        "Add `- pause: {}` after the pinned step, or lower startingStep.",
    )
    COMPANION_REPLACE = (
        "companion-replace",
        _WARNING,
        "Use ServerSideApply=true instead of Replace=true, or pin with the annotation.",
    )
    COMPANION_ALONE = (
        "companion-alone",
        _WARNING,
        "Give it the Rollout's name and namespace, and check the two together.",
    )
    SUSPENDED = "suspended", _WARNING, "Remove steppin.dev/suspend when the emergency is over."

    OLD_PIN = (
        "old-pin",
        _WARNING,
        "Lower the pin in the same commit. Then leave it there, and use `steppin promote`.",
    )
    APPROVAL_NOT_APPLIED = (
        "approval-not-applied",
        _WARNING,
        "Look at the version that the files now render. To approve it, run `steppin promote`.",
    )
    SLOW_ROLLBACK = (
        "slow-rollback",
        _WARNING,
        "For a fast rollback, put back the whole of the last stable template: `steppin rollback`.",
    )
    INSIDE_ROLLBACK_WINDOW = (
        "inside-rollback-window",
        _WARNING,
        "To undo a release, use `steppin rollback`. To try this version again, delete its empty "
        "ReplicaSet after the sync: `steppin status NAME` has the command.",
    )
    STEPS_EDITED = "steps-edited", _WARNING, "Finish or roll back the release, then edit the steps."
    FIRST_COMPANION = (
        "first-companion",
        _WARNING,
        "Merge the RolloutPin first, and the new template in a later commit.",
    )
    CANNOT_STEP_BACK = (
        "cannot-step-back",
        _WARNING,
        "Leave the pin where it is, or take the release back with `steppin rollback`.",
    )
    EXPERIMENT_RERUNS = (
        "experiment-reruns",
        _WARNING,
        "Pin the step before or after the experiment.",
    )
    POD_SHARE = (
        "pod-share",
        _WARNING,
        "Run more replicas, or add trafficRouting, so that the weight can be met.",
    )
    PIN_REMOVED = (
        "pin-removed",
        _WARNING,
        "Keep the pin until the release is over. To finish it, run `steppin promote PATH end`.",
    )
    HOTFIX = "hotfix", _WARNING, "Unless this is an emergency, use a weight or `end`."
    UNRENDERED_PIN = (
        "unrendered-pin",
        _WARNING,
        "List the chart and its values files as a target in steppin.yaml.",
    )
    SHALLOW_CLONE = (
        "shallow-clone",
        _WARNING,
        "Run `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout.",
    )


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    place: Place
    message: str
    escalated: bool = False
    advice: str | None = None
    """A remedy that fits better than the code's."""

    @classmethod
    def of(cls, error: RepoError, fallback: Place) -> "Finding":
        code = Code.RENDER_FAILED if isinstance(error, RenderError) else Code.UNREADABLE
        return cls(code, error.place or fallback, error.message, advice=error.advice)

    @property
    def remedy(self) -> str:
        return self.advice or self.code.remedy

    @property
    def severity(self) -> Severity:
        return Severity.ERROR if self.escalated else self.code.severity


@dataclass(frozen=True, slots=True)
class Strictness:
    """Which findings count."""

    require_pin: bool = False
    ignore: frozenset[str] = frozenset()
    fail_on: frozenset[str] = frozenset()
    strict: bool = False

    def overridden_by(self, other: "Strictness") -> "Strictness":
        return Strictness(
            self.require_pin or other.require_pin,
            (self.ignore - other.fail_on) | other.ignore,
            self.fail_on | other.fail_on,
            self.strict or other.strict,
        )

    def apply(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        kept = (each for each in dict.fromkeys(findings) if each.code not in self.ignore)
        return tuple(
            replace(each, escalated=each.escalated or self.strict or each.code in self.fail_on)
            for each in sorted(kept, key=lambda each: each.place)
        )


_SPARE_A_WAY_OUT = (
    Code.BLOCKS_SYNC,
    Code.VERSION_IN_SELECTOR,
    Code.WORKLOAD_REPLICAS,
    Code.UNKNOWN_ROUTER,
)


def for_a_way_out(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """A rollback is better merged than refused, even with a fault in the manifests around it."""
    return tuple(
        replace(each, escalated=False) if each.code in _SPARE_A_WAY_OUT else each
        for each in findings
    )


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(each.severity is Severity.ERROR for each in findings)


def unknown_warning(codes: Iterable[str]) -> str | None:
    """Says which of these codes names no warning. An error cannot be silenced."""
    warnings = [code.value for code in Code if code.severity is Severity.WARNING]
    for code in codes:
        if code not in warnings:
            choices = get_close_matches(code, warnings, n=1, cutoff=0.8) or warnings
            return f"{quoted(code)} is not the code of a warning. Use {', '.join(choices)}."
    return None
