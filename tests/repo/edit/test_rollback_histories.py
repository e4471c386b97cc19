"""Whatever the history, a rollback gives exactly the last stable version, or is refused."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from steppin.core.argo.template import settings_in
from steppin.repo.config.settings import Config
from steppin.repo.edit.last_stable import InDoubt
from steppin.repo.edit.rollback import Rollbacks
from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Checkout
from steppin.repo.git.tree import Edited
from steppin.repo.release.live import LiveState
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from tests.support.pace import FIRST_SEED, times
from tests.support.state_file import item
from tests.support.yaml_text import V1, V2, base, overlay, rollout

SITES = ("eu", "us")
PINS = ("20%", "40%", "end", "end")


class Cluster:
    """What Argo has made of the commits that reached one target. No version comes twice."""

    def __init__(self):
        self.versions, self.stables, self.aborted = {}, [], set()

    def sync(self, desired, aborts):
        self.current = desired.version
        self.versions.setdefault(self.current, desired)
        if aborts and self.stables and self.current not in self.stables:
            self.aborted.add(self.current)
        finishes = not self.stables or desired.pin.label == "end"
        if finishes and self.current not in (*self.aborted, *self.stables):
            self.stables.append(self.current)

    @property
    def way_back(self):
        return next((each for each in reversed(self.stables) if each != self.current), None)

    @property
    def state(self):
        """Its templates have a label and a mirror that Git knows nothing of."""
        versions = [
            {
                "podTemplateHash": key,
                "images": [f"mirror.test/{each.images[0]}"],
                "settings": " ".join(settings_in(each.template) | {"a-label"}),
            }
            for key, each in self.versions.items()
        ]
        stable, previous = self.stables[-1], [None, *self.stables][-2]
        fields = {"podTemplateHash": self.current, "stable": stable, "previousStable": previous}
        return LiveState.model_validate(item(V2("20%")) | fields | {"versions": versions})


class Team:
    def __init__(self, repo, monkeypatch, seed):
        self.repo, self.setenv, self.random = repo, monkeypatch.setenv, random.Random(seed)
        self.now, self.count = datetime(2026, 1, 1, tzinfo=UTC), 1
        self.sites = dict.fromkeys(SITES, ("20%", "1"))
        self.file = "base/rollout.yaml"
        self.commit(base() | self.shared())

    def shared(self):
        args = f"- name: web\n          args: [setting-{self.count}]\n"
        return {self.file: rollout().replace("- name: web\n", args)}

    def move(self):
        was, self.file = self.file, f"base/web-{self.count}.yaml"
        self.repo.git("mv", was, self.file)
        self.repo.write({"base/kustomization.yaml": f"resources:\n  - web-{self.count}.yaml\n"})

    def tick(self):
        self.now += timedelta(hours=1)
        for role in ("AUTHOR", "COMMITTER"):
            self.setenv(f"GIT_{role}_DATE", self.now.isoformat())

    def commit(self, files):
        self.tick()
        for site, (pin, tag) in self.sites.items():
            files = files | overlay(site, pin, tag)
        self.repo.commit(files | {"notes.txt": str(self.count)})

    def edit(self):
        self.count += 1
        site, what = self.random.choice(SITES), self.random.sample(["tag", "shared", "pin"], 2)
        what = what[: self.random.randint(1, 2)]
        pin, tag = self.sites[site]
        pin = self.random.choice(PINS) if "pin" in what else pin
        self.sites[site] = pin, str(self.count) if "tag" in what else tag
        if self.random.random() < 0.2:
            self.move()
        self.commit(self.shared() if "shared" in what else {})

    def merge(self, method):
        git = self.repo.git
        git("switch", "-qC", "topic")
        for _ in range(self.random.randint(1, 3)):
            self.edit()
        self.tick()
        if method == "rebase":
            git("rebase", "-q", "--force-rebase", "main")
        git("switch", "-q", "main")
        if method == "squash":
            git("merge", "-q", "--squash", "topic")
            git("commit", "-qm", "Squash")
        else:
            git(
                "merge",
                "-q",
                "--no-ff" if method == "merge" else "--ff-only",
                "-m",
                "Merge",
                "topic",
            )


def targets(tree):
    return dict(zip(SITES, survey(Finder(tree, Config()), ()).targets, strict=True))


@pytest.mark.parametrize("live", [False, True], ids=["git", "live"])
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(in_ci=3, in_full=100)))
def test_each_rollback_is_exact_or_refused(repo, monkeypatch, seed, live):
    """Git shows neither an abort nor a fast-forward, so those come only with the cluster's word."""
    team, clusters = Team(repo, monkeypatch, seed), {each: Cluster() for each in SITES}
    methods = ["squash", "rebase", "merge", *["fast-forward"] * live]
    for number in range(6):
        if number:
            team.merge(team.random.choice(methods))
        with Repository.around(repo.root) as repository:
            finder = Finder(tree := Checkout(repository), Config())
            present = targets(tree)
            for site, cluster in clusters.items():
                cluster.sync(present[site], aborts=live and team.random.random() < 0.3)
            site = team.random.choice(SITES)
            if not (expected := clusters[site].way_back):
                continue
            states = {present[site]: clusters[site].state} if live else {}
            rollbacks = Rollbacks(repository, finder, lambda _, states=states: states)
            try:
                ways, _ = rollbacks.ways([present[site]], None)
            except InDoubt:
                assert not live
                continue
            (rollback,) = rollbacks.alone(ways, None, []).values()
            edited = targets(Edited(tree, rollback.files))
            assert edited[site].rollout.spec.strategy == present[site].rollout.spec.strategy
            assert all(map(tree.is_file, rollback.files)), "it has brought back an old name"
            after = {key: each.version for key, each in edited.items()}
            assert after == {key: each.version for key, each in present.items()} | {site: expected}


def way_back(repo, text, **fields):
    """The images that `rollback` goes to, where the cluster runs `text` and has web:1 as `s`."""
    state = item(text, **fields)
    state["versions"] += [item(V2("20%"))["versions"][0], {"podTemplateHash": "gone", "images": []}]
    with Repository.around(repo.root) as repository:
        finder = Finder(Checkout(repository), Config())
        (now,) = survey(finder, ()).targets
        rollbacks = Rollbacks(repository, finder, lambda _: {now: LiveState.model_validate(state)})
        return rollbacks.ways([now], None)[0][now].goal.desired.images


FINISHED = {"inFlight": False, "reason": "Finished", "stableImages": ["web:2"]}


def test_a_rollback_that_has_yet_to_arrive_is_not_undone_by_a_second(repo):
    repo.commit(V1("end"), V2("end"))
    assert way_back(repo, V2("end"), **FINISHED, previousStable="s") == ("web:1",)
    repo.commit(V1("end"))
    with pytest.raises(RepoError, match="Git has already rolled web back"):
        way_back(repo, V2("end"), **FINISHED, previousStable="s")


def test_git_decides_where_the_record_has_only_a_hash(repo):
    repo.commit(V1("end"), V2("end"))
    assert way_back(repo, V2("end"), **FINISHED, previousStable="gone") == ("web:1",)
