"""Where each released module and name lives now, and the import finder that leads there.

A `module` row makes the old path the very module that replaced it. A `module:name` row is for a
name that was changed, or that did not go where its module went. Paths start below `steppin`.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

MOVED = {
    "cli.cluster_options": "cli.options.cluster",
    "cli.demo_drawing": "cli.report.demo",
    "cli.editing": "cli.options.editing",
    "cli.editing:checkout": "_retired.cli:checkout",
    "cli.finding_report": "cli.report.findings",
    "cli.history_report": "cli.report.history",
    "cli.ladder": "cli.report.ladder",
    "cli.looking": "cli.views",
    "cli.looking:again_and_again": "cluster.polling:poll",
    "cli.output": "cli.report.output",
    "cli.plan_report": "cli.report.plan",
    "cli.repo_options": "cli.options.repo",
    "cli.repo_options:policy_of": "cli.options.repo:strictness_of",
    "cli.repo_options:policy_options": "cli.options.repo:strictness_options",
    "cli.standing": "cli.report.status",
    "cli.standing:STALE": "core.decide.readiness:STALE",
    "cli.standing:Standing": "core.decide.readiness:Readiness",
    "cli.standing:confirmed": "core.decide.readiness:confirmed",
    "cli.standing:position": "_retired.cli:position",
    "cli.standing:reported": "core.decide.readiness:reported",
    "cli.standing:unmet": "core.decide.readiness:unmet",
    "cli.status_report": "cli.report.status",
    "core.actions": "core.decide.actions",
    "core.bluegreen": "core.decide.bluegreen",
    "core.canary": "core.decide.canary",
    "core.ceiling": "core.pin.ceiling",
    "core.crd": "core.pin.crd",
    "core.decide:Decision": "core.decide.phases:Decision",
    "core.decide:decide": "core.decide.phases:decide",
    "core.finished": "core.decide.finished",
    "core.gate": "core.admission.gate",
    "core.guards": "core.admission.guards",
    "core.guards:Switch": "core.admission.switch:Switch",
    "core.guards:guards_service": "core.admission.switch:guards_service",
    "core.guards:judge_switch": "core.admission.switch:judge_switch",
    "core.guards:refuse_switch": "core.admission.switch:refuse_switch",
    "core.history": "core.decide.history",
    "core.history:is_returning": "core.decide.rollback:is_returning",
    "core.marker": "core.pin.marker",
    "core.pin:Pin": "core.pin.annotations:Pin",
    "core.pin:misspelt_keys": "core.pin.annotations:misspelt_keys",
    "core.precedence": "core.decide.precedence",
    "core.reasons": "core.pin.reasons",
    "core.replicaset": "core.argo.replicaset",
    "core.report": "core.decide.status",
    "core.retry": "core.decide.retry",
    "core.retry:note_token": "core.decide.history:note_token",
    "core.rollout": "core.argo.rollout",
    "core.rolloutpin": "core.pin.rolloutpin",
    "core.rolloutpin:Kind": "core.pin.rolloutpin:ReleaseKind",
    "core.rolloutpin:Record": "core.pin.rolloutpin:RolloutPinStatus",
    "core.scene": "core.decide.observed",
    "core.scene:Intent": "core.pin.intent:Intent",
    "core.scene:Scene": "core.decide.observed:Observed",
    "core.settling": "core.decide.settling",
    "core.standing": "core.decide.readiness",
    "core.standing:Standing": "core.decide.readiness:Readiness",
    "core.steps": "core.argo.steps",
    "core.target": "core.pin.resolve",
    "core.target:END": "core.pin.limit:END",
    "core.target:FROZEN": "core.pin.limit:FROZEN",
    "core.target:NAME_PATTERN": "core.pin.syntax:NAME_PATTERN",
    "core.target:NOW": "core.pin.limit:NOW",
    "core.target:POINTS": "core.pin.limit:POINTS",
    "core.target:PREVIEW": "core.pin.limit:PREVIEW",
    "core.target:PROMOTE": "core.pin.limit:PROMOTE",
    "core.target:PinError": "core.pin.errors:PinError",
    "core.target:START": "core.pin.limit:START",
    "core.target:Target": "core.pin.limit:Limit",
    "core.target:resting_index": "core.pin.limit:resting_index",
    "core.template": "core.argo.template",
    "core.traffic": "core.argo.traffic",
    "core.waking": "core.decide.wake_backoff",
    "core.webhooks": "core.admission.webhooks",
    "kube.library": "_retired.kube",
    "repo.change": "repo.plan.change",
    "repo.change:Kind": "repo.plan.change:ChangeKind",
    "repo.change:share": "_retired.repo:share",
    "repo.change_rules": "repo.plan.risks",
    "repo.check:STEPS": "repo.check.rollout_rules:STEPS",
    "repo.check:check_all": "repo.check.rollout_rules:check_all",
    "repo.check:check_rollout": "repo.check.rollout_rules:check_rollout",
    "repo.check:check_strays": "repo.check.rollout_rules:check_strays",
    "repo.check:pin_error": "repo.check.rollout_rules:pin_error",
    "repo.commit_message": "repo.edit.commit_message",
    "repo.companion_rules": "repo.check.companion_rules",
    "repo.companion_rules:problem_for_any_rollout": "core.pin.syntax:problem_for_any_rollout",
    "repo.config": "repo.sources.config",
    "repo.config:key_path": "repo.sources.helm:key_path",
    "repo.config_file": "repo.sources.config_file",
    "repo.config_file:read_config": "repo.sources.config:read_config",
    "repo.declared": "repo.sources.desired",
    "repo.declared:Declared": "repo.sources.desired:DesiredRollout",
    "repo.documents": "repo.yaml.documents",
    "repo.findings": "repo.check.findings",
    "repo.findings:Policy": "repo.check.findings:Strictness",
    "repo.git:Checkout": "repo.git.snapshot:Checkout",
    "repo.git:Commit": "repo.git.repository:Commit",
    "repo.git:Repository": "repo.git.repository:Repository",
    "repo.git:Snapshot": "repo.git.snapshot:Snapshot",
    "repo.git:UNSHALLOW": "repo.git.repository:UNSHALLOW",
    "repo.manifests": "repo.sources.manifests",
    "repo.moves": "repo.plan.timeline",
    "repo.origins": "repo.sources.manifests",
    "repo.origins:documents_in": "repo.sources.kustomize:documents_in",
    "repo.overrides": "repo.sources.argocd",
    "repo.overrides:helm_parameters": "repo.sources.helm:helm_parameters",
    "repo.overrides:kustomize_edits": "repo.sources.kustomize:kustomize_edits",
    "repo.past": "repo.plan.assumed",
    "repo.past:Past": "repo.plan.assumed:AssumedState",
    "repo.pinning": "repo.edit.set_pin",
    "repo.pinning:Request": "repo.edit.set_pin:EditRequest",
    "repo.pinning:edit_pin": "_retired.repo:edit_pin",
    "repo.plan:Plan": "repo.plan.planner:Plan",
    "repo.plan:Planner": "repo.plan.planner:Planner",
    "repo.plan:Row": "repo.plan.planner:Row",
    "repo.recipes": "repo.sources.renderers",
    "repo.recipes:enclosing_chart": "_retired.repo:enclosing_chart",
    "repo.recipes:fetches": "_retired.repo:fetches",
    "repo.recipes:is_chart": "repo.sources.helm:is_chart",
    "repo.recipes:kustomization_in": "_retired.repo:kustomization_in",
    "repo.recipes:outermost": "repo.sources.source:outermost",
    "repo.recipes:patch_files": "_retired.repo:patch_files",
    "repo.recipes:read_recipe": "_retired.repo:read_recipe",
    "repo.recipes:recipe_in": "repo.sources.renderers:build_file_in",
    "repo.relatives": "repo.sources.relatives",
    "repo.render": "repo.sources.private_copy",
    "repo.render:render": "repo.sources.rendering:render",
    "repo.rollback": "repo.edit.rollback",
    "repo.rollback:plan_rollback": "_retired.repo:plan_rollback",
    "repo.saving": "repo.git.saving",
    "repo.scalars": "repo.yaml.scalars",
    "repo.slots": "repo.edit.pin_field",
    "repo.slots:Slot": "repo.edit.pin_field:PinField",
    "repo.slots:find_slot": "repo.edit.pin_field:find_pin_field",
    "repo.slots:object_slot": "repo.edit.pin_field:object_field",
    "repo.slots:values_slot": "repo.edit.pin_field:values_field",
    "repo.sources:Finder": "repo.sources.discovery:Finder",
    "repo.sources:Renderer": "repo.sources.renderers:Renderer",
    "repo.sources:Source": "repo.sources.source:Source",
    "repo.sources:merged": "repo.sources.discovery:merged",
    "repo.splice": "repo.yaml.splice",
    "repo.stops": "core.pin.positions",
    "repo.stops:Stop": "core.pin.positions:Position",
    "repo.stops:all_stops": "core.pin.positions:all_positions",
    "repo.stops:stop_at": "core.pin.positions:position_at",
    "repo.subject": "repo.sources.selection",
    "repo.sync_rules": "repo.check.sync_rules",
    "repo.text": "repo.yaml.text",
    "repo.timeline": "repo.plan.timeline",
    "repo.timeline:Moment": "repo.plan.timeline:CommittedRollout",
    "repo.tree": "repo.git.tree",
    "repo.tree:CHART": "repo.sources.helm:CHART",
    "repo.tree:KUSTOMIZATIONS": "repo.sources.kustomize:KUSTOMIZATIONS",
    "repo.tree:RECIPES": "repo.sources.renderers:BUILD_FILES",
    "repo.undo": "repo.edit.line_diff",
    "repo.wording": "repo.plan.wording",
    "repo.wording:waits": "_retired.repo:waits",
    "runtime.admission": "runtime.webhook.handlers",
    "runtime.admission:Request": "runtime.webhook.handlers:AdmissionRequest",
    "runtime.argo_identity": "runtime.webhook.argo_identity",
    "runtime.argo_identity:EVENT_REASON": "cluster.installation:WRONG_ARGO_IDENTITY",
    "runtime.argo_identity:reported_user": "_retired.cluster:reported_user",
    "runtime.cert_pair": "runtime.certs.pair",
    "runtime.cert_renewal": "runtime.certs.renewal",
    "runtime.cert_secret": "runtime.certs.secret",
    "runtime.certificates": "runtime.certs.certificates",
    "runtime.controller": "runtime.manager",
    "runtime.doctor": "cluster.doctor.checks",
    "runtime.doctor_facts": "cluster.doctor.facts",
    "runtime.doctor_finding": "cluster.doctor.diagnosis",
    "runtime.doctor_finding:Finding": "cluster.doctor.diagnosis:Diagnosis",
    "runtime.doctor_finding:some": "core.model:some_of",
    "runtime.doctor_setup": "cluster.doctor.setup",
    "runtime.doctor_setup:read_setup": "_retired.cluster:read_setup",
    "runtime.doctor_webhooks": "cluster.doctor.webhook_checks",
    "runtime.gate_check:GATE_MISSING": "cluster.gate_probe:GATE_MISSING",
    "runtime.gate_check:GATE_UNREACHABLE": "cluster.gate_probe:GATE_UNREACHABLE",
    "runtime.gate_check:probe_gate": "cluster.gate_probe:probe_gate",
    "runtime.look": "cluster.live",
    "runtime.look:Sight": "cluster.live:LiveRollout",
    "runtime.look:look": "cluster.live:read",
    "runtime.look:scene_around": "cluster.live:observe",
    "runtime.metrics:Handler": "runtime.metrics:Reconcile",
    "runtime.preflight": "cluster.preflight",
    "runtime.preflight:missing_rights": "cluster.preflight:missing_permissions",
    "runtime.reading": "cluster.objects",
    "runtime.resources": "cluster.resources",
    "runtime.rights": "cluster.permissions",
    "runtime.rights:LEASE_RIGHTS": "cluster.permissions:LEASE_PERMISSIONS",
    "runtime.rights:Need": "cluster.permissions:ScopedPermission",
    "runtime.rights:Right": "cluster.permissions:Permission",
    "runtime.rights:SECRET_RIGHTS": "cluster.permissions:SECRET_PERMISSIONS",
    "runtime.rights:WATCHED_NAMESPACE_RIGHTS": "cluster.permissions:WATCHED_NAMESPACE_PERMISSIONS",
    "runtime.rights:needs": "cluster.permissions:required_permissions",
    "runtime.rights:webhook_rights": "cluster.permissions:webhook_permissions",
    "runtime.server:Handler": "runtime.webhook.app:Handler",
    "runtime.server:Judge": "runtime.webhook.app:Judge",
    "runtime.server:MAX_BODY_BYTES": "runtime.webhook.app:MAX_BODY_BYTES",
    "runtime.server:Readiness": "runtime.server:ReplicaState",
    "runtime.server:webhook_app": "runtime.webhook.app:webhook_app",
    "runtime.settings:LEASE_NAME": "cluster.installation:LEASE_NAME",
    "runtime.settings:OLDEST_ARGO": "cluster.installation:OLDEST_ARGO",
    "runtime.settings:OLDEST_KUBERNETES": "cluster.installation:OLDEST_KUBERNETES",
    "runtime.settings:PROBE_PORT": "cluster.installation:PROBE_PORT",
    "runtime.settings:SECRET_NAME": "cluster.installation:SECRET_NAME",
    "runtime.settings:SERVICE_NAME": "cluster.installation:SERVICE_NAME",
    "runtime.settings:WEBHOOK_PORT": "cluster.installation:WEBHOOK_PORT",
    "sandbox.standin.writes:Outcome": "sandbox.standin.writes:Effects",
    "sandbox.stories:Change": "sandbox.stories:StoryCommit",
}


def _names_by_module() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for old, new in MOVED.items():
        module, _, name = old.partition(":")
        if name:
            found.setdefault(module, {})[name] = new
    return found


_NAMES = _names_by_module()


def load(place: str) -> Any:
    module, _, name = place.partition(":")
    found = import_module(f"steppin.{module}")
    return getattr(found, name) if name else found


def _offer(module: ModuleType, names: dict[str, str]) -> None:
    """On demand, so that an old name costs no import, and closes no cycle."""
    offered: dict[str, str] = vars(module).setdefault("_released_names", {})
    offered |= names

    def find(name: str) -> Any:
        if name == "__all__":  # `import *` asks for this.
            return [*(each for each in vars(module) if not each.startswith("_")), *offered]
        if name not in offered:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return load(offered[name])

    vars(module)["__getattr__"] = find


class _Loader:
    """`present` is the module that still has the released path, if there is one."""

    def __init__(self, released: str, present: ModuleSpec | None) -> None:
        self._released = released
        self._loader: Any = present and present.loader

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        if self._loader:
            module.__loader__ = module.__spec__.loader = self._loader
            self._loader.exec_module(module)
        else:
            # The import system hands out whatever it then finds under the name.
            module = sys.modules[f"steppin.{self._released}"] = load(MOVED[self._released])
        if self._released in _NAMES:
            _offer(module, _NAMES[self._released])


class ReleasedPathFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, released = name.partition(".")
        if package != "steppin" or not (released in MOVED or released in _NAMES):
            return None
        present = None if released in MOVED else PathFinder.find_spec(name, path)
        spec = present or ModuleSpec(name, None)
        # Not a subclass of importlib.abc.Loader, whose module is slow to import.
        spec.loader = _Loader(released, present)  # type: ignore[assignment]
        return spec
