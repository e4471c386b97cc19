"""Once in `repo`."""

from dataclasses import replace
from typing import Any

from steppin.core.pin.positions import Position
from steppin.repo.edit.editor import EditRequest, PinEdit, files_of
from steppin.repo.edit.rollback import Rollback, find_way, roll_back
from steppin.repo.edit.set_pin import edit_blind, edit_pins, out_of_sight
from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Tree
from steppin.repo.plan.change import Change
from steppin.repo.plan.wording import delays
from steppin.repo.sources.desired import DesiredRollout
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.helm import Helm
from steppin.repo.sources.kustomize import Kustomize
from steppin.repo.sources.renderers import tool_in
from steppin.repo.sources.selection import choices


def edit_pin(finder: Finder, request: EditRequest) -> PinEdit:
    """For one path. If that has the Rollout in several places, `files` is the edit for all."""
    if pin_field := out_of_sight(finder, request):
        return edit_blind(finder.tree, pin_field, request)
    chosen = choices(finder, [request.argument], [request.name] if request.name else [])
    edits = edit_pins(finder, chosen, request)
    return replace(edits[0], files=files_of(edits))


def enclosing_chart(tree: Tree, path: str) -> str | None:
    return Helm.enclosing(tree, path)


def fetches(tree: Tree, folder: str) -> bool:
    return tool_in(tree, folder).fetches()


def kustomization_in(tree: Tree, folder: str) -> str | None:
    return Kustomize(tree, folder).build_file


def patch_files(tree: Tree, folder: str) -> list[str]:
    return tool_in(tree, folder).patch_files()


def plan_rollback(
    repository: Repository, finder: Finder, now: DesiredRollout, to: str | None
) -> Rollback:
    (rollback,) = roll_back(repository, finder, {now: find_way(repository, finder, now, to)})
    return rollback


def read_recipe(tree: Tree, folder: str) -> Any:
    return tool_in(tree, folder).data


def share(stop: Position) -> float:
    return float(stop.share)


def waits(change: Change) -> list[tuple[str, int]]:
    return [(each.label, each.seconds) for each in delays(change)]
