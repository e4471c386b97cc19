"""Takes aborted Rollouts back by their clusters' records, with all that share their lines."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from steppin.repo.edit.last_stable import WayBack
from steppin.repo.edit.rollback import Rollback, SharedLines, WaysDiffer, find_way, roll_back
from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.release.live import Reader, Reading
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder

Ways = dict[DesiredRollout, WayBack]


@dataclass(frozen=True)
class RollbackFinder:
    repository: Repository
    sha: str
    finder: Finder
    reader: Reader
    _found: Ways = field(default_factory=dict)

    def of(self, desired: DesiredRollout) -> WayBack:
        if desired not in self._found:
            live = self._reading(desired).state
            self._found[desired] = find_way(
                self.repository, self.finder, desired, None, live, self.sha
            )
        return self._found[desired]

    def together(self, aborted: Sequence[DesiredRollout]) -> dict[DesiredRollout, Rollback]:
        ways = {each: self.of(each) for each in aborted}
        try:
            return self._with_sharers(ways)
        except WaysDiffer as differ:
            oldest = differ.oldest
        found = self._with_sharers({each: self._to(each, oldest.sha) for each in ways})
        note = f"Their last stable versions differ, so all go back to {oldest.short}."
        next(iter(found.values())).notes.append(note)
        return found

    def _with_sharers(self, ways: Ways) -> dict[DesiredRollout, Rollback]:
        """It adds them to `ways`."""
        while True:
            try:
                return dict(zip(ways, roll_back(self.repository, self.finder, ways), strict=True))
            except SharedLines as shared:
                known = {each.identity for each in ways}
                if not (further := [each for each in shared.sharers if each.identity not in known]):
                    raise
                ways |= {each: self._along(each, shared.way) for each in further}

    def _along(self, sharer: DesiredRollout, way: WayBack) -> WayBack:
        """If its cluster cannot say, to what it had just before that release."""
        if self._reading(sharer).state:
            with suppress(RepoError):
                return self.of(sharer)
        return self._to(sharer, f"{way.releases[-1].sha}^" if way.releases else way.goal.commit.sha)

    def _to(self, desired: DesiredRollout, ref: str) -> WayBack:
        way = find_way(self.repository, self.finder, desired, ref)
        state, then = self._reading(desired).state, way.goal.desired
        if state and state.only_tried(then):
            raise RepoError(
                f"{desired.title} in {desired.where(self.finder.tree)} shares its lines, and would "
                f"get {', '.join(then.images)}, which never finished there. Choose a commit for "
                "them all, with `steppin rollback --to`."
            )
        return way

    def _reading(self, desired: DesiredRollout) -> Reading:
        return self.reader(self.finder.config, [desired])[desired]
