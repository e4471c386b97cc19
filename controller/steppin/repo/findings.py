"""Every finding of `check` and `plan`. docs/findings.md lists the same."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import StrEnum, auto

from steppin.core.model import quoted
from steppin.repo.errors import Place, RenderError, RepoError

TARGET = "TARGET"
"""In a remedy, stands for the target of the finding."""


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


def _error(remedy: str) -> tuple[object, Severity, str]:
    return auto(), Severity.ERROR, remedy


def _warning(remedy: str) -> tuple[object, Severity, str]:
    return auto(), Severity.WARNING, remedy


class Code(StrEnum):
    """A kind of finding, with its remedy. Users see RENDER_FAILED as `render-failed`."""

    severity: Severity
    remedy: str

    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name.lower().replace("_", "-")

    def __new__(cls, value: str, severity: Severity = Severity.ERROR, remedy: str = "") -> "Code":
        member = str.__new__(cls, value)
        member._value_, member.severity, member.remedy = value, severity, remedy
        return member

    UNREADABLE = _error("Correct the file at that line.")
    RENDER_FAILED = _error("Install kustomize or helm itself, and make this render with it.")
    INVALID_ROLLOUT = _error("Give the field a value that Argo accepts.")
    INVALID_PIN = _error("Change the pin, or the strategy that it refers to.")
    PIN_IN_BOTH_PLACES = _error("Keep either the annotations or the RolloutPin's spec.")
    INVALID_COMPANION = _error(
        "Correct the RolloutPin. `kubectl explain rolloutpin.spec` lists its fields."
    )
    UNQUOTED_VALUE = _error("Put the value in quotes. In a Helm template, pipe it to `quote`.")
    MISSPELT_KEY = _error("Correct the key, or remove it.")
    INVALID_SUSPEND = _error('Write "true", or remove the annotation.')
    MARKER_IN_GIT = _error("Remove the annotation. Only the controller writes it.")
    MISSING_PIN = _error(
        "Add a pin. In a Helm template, test it with `hasKey`: `with` and `if` drop a pin of 0."
    )
    PIN_ON_TEMPLATE = _error("Move it to the Rollout's own metadata.annotations.")
    MISPLACED_PIN = _error("Move it to the Rollout's own metadata.annotations.")
    DROPPED_FIELD = _error("Write the annotation instead, and remove the field.")

    INVALID_DEPLOYER = _error(
        "Correct it at that line, or list its file under `exclude` in steppin.yaml."
    )
    EMPTY_TARGET = _error("Correct the target's path, values or rollout in steppin.yaml.")
    STALE_PROMOTION = _error(
        "Look at the new version. To promote it, start a new branch from the base."
    )
    NOT_SYNCED = _error("Wait for the sync, or find out what stops it. Then plan again.")
    NOT_HELD = _error(
        "Plan again once it is held. For a stall, `steppin status TARGET` gives the next command."
    )
    CLUSTER_UNREADABLE = _error("Mend the context, the rights or the state file. Then plan again.")
    FIRST_WEIGHT = _error(
        "Keep the standing pin at that weight or less. Once the release is held there, run "
        "`steppin promote TARGET`."
    )
    SOAK = _error("Plan again after that time.")
    AFTER = _error("Finish the release in the earlier wave, or narrow the rule's `match`.")
    INVALID_POLICY = _error("Correct the policy in steppin.yaml, in a pull request of its own.")

    IDLE_RULE = _warning(
        "Correct the rule, or give the targets labels under `targets` in steppin.yaml. "
        "`steppin list --show-labels` shows those that they have."
    )
    NO_EVIDENCE = _warning(
        "Mend the context, the rights or the state file before the next promotion."
    )
    ANALYSIS_FAILING = _warning(
        "Look at the measurements before you give this version more traffic."
    )
    WAIVED = _warning("Unless this is an emergency, release it under the usual pin.")
    NOT_READ = _warning(
        "Review any Rollout there by hand. If it has none, "
        "first merge its `exclude` in steppin.yaml."
    )
    NO_ROLLOUT = _warning(
        "Name the chart, overlay or target that renders the Rollout. `steppin list` shows them."
    )
    DEPLOYER_CYCLE = _warning("Leave the outermost one out of what the others deploy.")
    NOT_APPLIED = _warning("Take the field out of the Application's ignoreDifferences.")
    SHARED_ROLLOUT = _warning("Deploy it from one of them, or give each its own name or namespace.")
    UNSTABLE_RENDER = _warning(
        "Replace the random value or the time with a checksum of what should restart the pods."
    )
    AMBIGUOUS_COMPANION = _warning(
        "Give each RolloutPin its Rollout's namespace, or name it as the target's `pin.file`."
    )
    FIRST_PIN = _warning(
        "`steppin init --live` approves a release in flight where it stands. If that found none, "
        "make sure that none has begun since."
    )
    BLOCKS_SYNC = _warning(
        "Put the Rollout and its pin in the last sync wave, and move what must follow them to "
        "another Application."
    )
    VERSION_IN_SELECTOR = _warning(
        "Take the label out of the selector. In Kustomize, use `labels` with `includeTemplates`"
        " instead of `commonLabels`. In Helm, select by the chart's `selectorLabels`."
    )
    WORKLOAD_REPLICAS = _warning(
        "Once the Rollout's own pods are up, give the workload `replicas: 0`."
    )
    UNKNOWN_ROUTER = _warning("Name the router by one of Argo's keys, or a plugin under `plugins`.")
    UNBOUND_END = _warning(
        "Lower the pin before the next release, and finish each with `steppin promote TARGET end`."
    )
    IMAGES_NOT_MATCHED = _warning("If this release is approved, run `steppin promote TARGET`.")
    GATED_HOLD = _warning("Add `- pause: {}` after the pinned step.")
    LATE_ANALYSIS = _warning("Add `- pause: {}` after the pinned step, or lower startingStep.")
    COMPANION_REPLACE = _warning(
        "Use ServerSideApply=true instead of Replace=true, or pin with the annotation."
    )
    COMPANION_ALONE = _warning(
        "Give it the Rollout's name and namespace, and check the two together."
    )
    SUSPENDED = _warning("Remove steppin.dev/suspend when the emergency is over.")

    OLD_PIN = _warning(
        "Lower the pin in the same commit. Then leave it there, and use `steppin promote TARGET`."
    )
    APPROVAL_NOT_APPLIED = _warning(
        "Look at the version that the files now render. To approve it, run "
        "`steppin promote TARGET`."
    )
    SLOW_ROLLBACK = _warning(
        "For a fast rollback, put back the whole of the last stable template: "
        "`steppin rollback TARGET`."
    )
    INSIDE_ROLLBACK_WINDOW = _warning(
        "To undo a release, use `steppin rollback TARGET`. To try this version again, delete its "
        "empty ReplicaSet after the sync: `steppin status TARGET` has the command."
    )
    STEPS_EDITED = _warning("Finish or roll back the release, then edit the steps.")
    FIRST_COMPANION = _warning(
        "Merge the RolloutPin first, and the new template in a later commit."
    )
    CANNOT_STEP_BACK = _warning(
        "Leave the pin where it is, or take the release back with `steppin rollback TARGET`."
    )
    EXPERIMENT_RERUNS = _warning("Pin the step before or after the experiment.")
    POD_SHARE = _warning("Run more replicas, or add trafficRouting, so that the weight can be met.")
    PIN_REMOVED = _warning(
        "Keep the pin until the release is over. To finish it, run `steppin promote TARGET end`."
    )
    HOTFIX = _warning("Unless this is an emergency, use a weight or `end`.")
    UNRENDERED_PIN = _warning("List the chart and its values files as a target in steppin.yaml.")
    GENERATED_FILE = _warning(
        "Pin the chart or overlay that it is rendered from. If nothing renders it again, put "
        "`ignore: [generated-file]` in steppin.yaml."
    )
    SHALLOW_CLONE = _warning(
        "Run `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout."
    )


@dataclass(frozen=True, slots=True)
class Finding:
    code: Code
    place: Place
    message: str
    escalated: bool = False
    advice: str | None = None
    """A remedy that fits better than the code's."""
    lines: tuple[str, ...] = ()
    """What the remedy asks to be written in a file."""
    target: str = field(default=TARGET, compare=False)
    """As a command takes it. One line of a file that many targets share is still one finding."""

    @classmethod
    def of(cls, error: RepoError, fallback: Place) -> "Finding":
        code = Code.RENDER_FAILED if isinstance(error, RenderError) else Code.UNREADABLE
        return cls(code, error.place or fallback, error.message, advice=error.advice)

    @property
    def remedy(self) -> str:
        text = self.advice or self.code.remedy
        return re.sub(rf"(`steppin \w+) {TARGET}\b", lambda hint: f"{hint[1]} {self.target}", text)

    def about(self, target: str) -> "Finding":
        return replace(self, target=target)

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
    Code.NOT_APPLIED,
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
