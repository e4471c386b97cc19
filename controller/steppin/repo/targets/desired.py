"""A Rollout as Git declares it: with its companion, and the workload that has its template."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from steppin.core import keys
from steppin.core.argo.rollout import Rollout
from steppin.core.argo.template import Template, identity, settings_in
from steppin.core.model import Json, digest, first_problem
from steppin.core.pin.annotations import Pin
from steppin.core.pin.ceiling import chosen_pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.intent import Intent, intent_of
from steppin.core.pin.resolve import validate
from steppin.core.pin.rolloutpin import PinSpec
from steppin.core.routers.table import Selector, parts_of
from steppin.repo.errors import Place, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import STANDARD_INPUT, Tree
from steppin.repo.sources.environments import closeness
from steppin.repo.sources.manifests import WORKLOAD_KINDS, Manifest, location
from steppin.repo.sources.source import Source
from steppin.repo.yaml.documents import KeyPath, dig, mapping

ANNOTATIONS = ("metadata", "annotations")
STEPS = ("spec", "strategy", "canary", "steps")


@dataclass(frozen=True, eq=False)
class DesiredRollout:
    """Its properties raise RepoError if the manifest does not fit the controller's models."""

    manifest: Manifest
    companion: Manifest | None = None
    workload: Manifest | None = None
    neighbours: Sequence[Manifest] = ()
    """What syncs with it, as far as that was read."""
    approval_used: bool = False
    as_run: Template | None = None
    """Its template as the cluster has edited it. Both come from a rehearsal of its commits."""
    synced_with_next: bool = False
    """Its commit was merged with a later one, or Flux was suspended, so it may never have run."""
    may_be_undeployed: bool = False
    """Its commit lacks its deployer or a values file, or has it in what may be another's folder."""
    rivals: Sequence[Manifest] = ()
    """Other RolloutPins that are as likely to be its companion."""
    live_replicas: int | None = None

    @property
    def source(self) -> Source:
        return self.manifest.source

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def title(self) -> str:
        namespace = self.manifest.namespace
        return f"{namespace}/{self.name}" if namespace else self.name

    @property
    def identity(self) -> tuple[object, ...]:
        """The same however it was found, and after an edit."""
        return self.title, self.manifest.path if self.source.is_loose else self.source.key

    @property
    def is_whole(self) -> bool:
        """A patch names a Rollout without saying what its strategy is."""
        spec = self.manifest.data.get("spec")
        return any(dig(spec, key) is not None for key in ("strategy", "selector", "workloadRef"))

    def is_named(self, name: str | None) -> bool:
        """Whether it goes by NAME or NAMESPACE/NAME. None stands for any name, and a manifest with
        no namespace may be in any."""
        in_any = name and not self.manifest.namespace and name.partition("/")[2] == self.name
        return name in (None, self.name, self.title) or bool(in_any)

    @property
    def words(self) -> list[str]:
        """What names this target, and no other, on a command line."""
        source, tree, path = self.source, self.manifest.tree, self.manifest.path
        if path == STANDARD_INPUT:
            return [self.title]
        words = [self.where(tree)]
        if source.is_unlisted_chart and not source.application:
            values = (word for each in source.values for word in ("-f", tree.show(each)))
            words = [tree.show(source.path), *values]
        beside = [e for e in self.neighbours if e.is_rollout and e is not self.manifest]
        shares = any(not source.is_loose or each.path == path for each in beside)
        has_more_sources = source.deployer and source.deployer.entries[1:]
        return words + ["--name", self.title] * bool(
            (shares or has_more_sources) and not source.only
        )

    @property
    def argument(self) -> str:
        """Those words, for a command that is to be pasted. A backquote would end its quotation."""
        return shlex.join(self.words).replace("`", r"'$'\x60''")

    @property
    def parts(self) -> list[Manifest]:
        return [each for each in (self.manifest, self.companion, self.workload) if each]

    @property
    def template_at(self) -> tuple[Manifest, KeyPath]:
        if self.workload and self.workload.kind == "PodTemplate":
            return self.workload, ("template",)
        return self.workload or self.manifest, ("spec", "template")

    @cached_property
    def template(self) -> Json:
        """Equal for two manifests that are one version to Argo."""
        holder, path = self.template_at
        return identity(mapping(holder.data, *path))

    @cached_property
    def version(self) -> str:
        return digest(self.template)

    @cached_property
    def settings(self) -> frozenset[str]:
        return settings_in(self.template)

    @cached_property
    def pod_template(self) -> Template:
        holder, path = self.template_at
        return Template.of(mapping(holder.data, *path))

    @property
    def images(self) -> tuple[str, ...]:
        return self.pod_template.images

    @property
    def template_id(self) -> str | None:
        return self.pod_template.id if self.images else None

    @cached_property
    def rollout(self) -> Rollout:
        # An unquoted value has a finding of its own, and is otherwise read as if it had quotes.
        annotations = {key: _text(value) for key, value in self.manifest.annotations.items()}
        metadata = {"name": self.name, "namespace": self.manifest.namespace}
        holder, path = self.template_at
        spec, template = self.manifest.data.get("spec"), mapping(holder.data, *path)
        try:
            return Rollout.model_validate(
                {
                    "metadata": metadata | {"annotations": annotations},
                    "spec": spec | {"template": template} if type(spec) is dict else spec,
                }
            )
        except ValidationError as error:
            place = self.manifest.place(*error.errors()[0]["loc"])
            raise RepoError(f"Rollout {self.title}: {first_problem(error)}", place) from None

    @cached_property
    def companion_spec(self) -> PinSpec | None:
        return spec_of(self.companion) if self.companion else None

    @cached_property
    def intent(self) -> Intent:
        # With no images, the workload that has them is elsewhere.
        template = self.as_run or self.pod_template
        images, template_id = (template.images, template.id) if self.images else (None, None)
        return intent_of(
            self.rollout, self.companion_spec, images, template_id, used=self.approval_used
        )

    @property
    def pin(self) -> Pin:
        """The pin in force, which may be the approval's."""
        return self.intent.pin

    @property
    def standing_pin(self) -> Pin:
        return self.intent.written

    @property
    def binds(self) -> bool:
        """Whether a pin limits the release."""
        return self.pin.is_set and not self.rollout.suspended

    @property
    def replicas(self) -> int | None:
        """None where Git leaves the count to an autoscaler, and no cluster was asked."""
        given = dig(self.manifest.data, "spec", "replicas") is not None
        return self.rollout.spec.replicas if given else self.live_replicas

    @property
    def selectors(self) -> list[Selector]:
        """The Services and subsets that it routes through. None, if it cannot be read."""
        try:
            return [each for each in parts_of(self.rollout) if isinstance(each, Selector)]
        except RepoError:
            return []

    def where(self, tree: Tree) -> str:
        path = self.manifest.path
        return tree.show(path) if path and self.source.is_loose else self.source.label(tree)

    def chosen_pin(self) -> Pin:
        return chosen_pin(self.rollout, self.companion_spec)

    def place_of(self, *annotations: str) -> Place:
        """The line of the first of these settings that is written, or else of the Rollout."""
        for key in annotations or keys.PIN_ANNOTATIONS:
            field = keys.name_of(key)
            if key in self.manifest.annotations:
                return self.manifest.place(*ANNOTATIONS, key)
            if self.companion and field in mapping(self.companion.data, "spec"):
                return self.companion.place("spec", field)
        return self.manifest.place("metadata")


def spec_of(companion: Manifest) -> PinSpec:
    try:
        return PinSpec.model_validate(companion.data.get("spec") or {})
    except ValidationError as error:
        problem = f"RolloutPin {companion.name}: spec.{first_problem(error)}"
        raise RepoError(problem, companion.place("spec", *error.errors()[0]["loc"])) from None


def assemble(manifests: Sequence[Manifest]) -> tuple[list[DesiredRollout], list[Manifest]]:
    """The Rollouts, and the companions that belong to none of them."""
    by_source, workloads, by_name = defaultdict(list), defaultdict(list), defaultdict(list)
    for each in manifests:
        by_source[id(each.source)].append(each)
        if each.kind in WORKLOAD_KINDS:
            workloads[each.kind, each.name].append(each)
        elif each.is_rollout:
            by_name[each.name].append(each)
    owners = {each: _owners(each, by_name[each.name]) for each in manifests if each.is_companion}
    claims = defaultdict(list)
    for companion, its_owners in owners.items():
        for owner in its_owners:
            claims[owner].append(companion)
    found = []
    for each in (each for each in manifests if each.is_rollout):
        reference = mapping(each.data, "spec", "workloadRef")
        holders = _nearest(each, workloads[str(reference.get("kind")), str(reference.get("name"))])
        closest = _nearest(each, claims[each])
        rivals = [r for r in closest[1:] if r.path is None or r.path != closest[0].path]
        own, workload = next(iter(closest), None), next(iter(holders), None)
        found.append(DesiredRollout(each, own, workload, by_source[id(each.source)], rivals=rivals))
    return found, [companion for companion in owners if not owners[companion]]


def counterpart(desired: DesiredRollout, others: Sequence[DesiredRollout]) -> DesiredRollout | None:
    """The same Rollout in another version of the files, even if its file has moved."""
    same = {each.manifest: each for each in others if each.title == desired.title}
    own = [each for each in same if each.source.key == desired.source.key]
    nearest = own if len(own) == 1 else _nearest(desired.manifest, own or list(same))
    return same[nearest[0]] if nearest else None


def _owners(companion: Manifest, rollouts: Sequence[Manifest]) -> list[Manifest]:
    """Where nothing but the name speaks for a pair, a Rollout with a pin of its own is not it."""
    nearest = _nearest(companion, rollouts)
    if len(rollouts) == 1:
        return nearest
    return [
        each
        for each in nearest
        if not each.has_pin or (_score(companion, each) or ())[:2] != (0, (0, 0))
    ]


def _nearest(one: Manifest, candidates: Sequence[Manifest]) -> list[Manifest]:
    """A repository has one name in many environments."""
    fitting = [
        each
        for each in candidates
        if each.namespace == one.namespace or not (each.namespace and one.namespace)
    ]
    together = [each for each in fitting if each.source == one.source]
    if len(together) == 1:
        return together
    scores = {each: score for each in together or fitting if (score := _score(one, each))}
    best = max(scores.values(), default=None)
    return [each for each, score in scores.items() if score == best]


def _score(one: Manifest, other: Manifest) -> tuple[object, ...] | None:
    """None if the two cannot meet in a cluster."""
    ours, theirs = one.source.deployer, other.source.deployer
    near = closeness(location(one), location(other))
    same_namespace = one.namespace == other.namespace
    if one.source == other.source:
        return 3, near or (0, 0), same_namespace
    if ours and theirs:
        if ours == theirs:
            return 2, near or (0, 0), same_namespace
        if ours.cluster != theirs.cluster:
            return None
    elif one.path is None and other.path is None:
        return None  # What one overlay or chart renders is never for another.
    return near and (int(bool(ours and theirs)), near, same_namespace)


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return str(value).lower()


def pin_error(desired: DesiredRollout) -> Finding | None:
    """Says why the controller would refuse this Rollout's pin. Returns None if it would not."""
    try:
        pin = desired.chosen_pin()
    except RepoError as error:
        return Finding(Code.INVALID_ROLLOUT, error.place or desired.place_of(), error.message)
    except PinError as error:
        code = Code.INVALID_PIN if error.setting else Code.PIN_IN_BOTH_PLACES
        return Finding(code, desired.place_of(*filter(None, [error.setting])), str(error))
    try:
        validate(desired.rollout, pin, desired.pod_template)
    except PinError as error:
        place = desired.place_of(*filter(None, [error.setting]))
        return Finding(Code.INVALID_PIN, place, str(error))
    if problem := desired.intent.error:  # The approval is taken to be for this template.
        return Finding(Code.INVALID_PIN, desired.place_of(keys.APPROVED), problem)
    return None
