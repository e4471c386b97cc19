"""A failure in a wave takes back that version, and no other. The clusters' answers are given."""

from contextlib import closing

import pytest

from steppin.repo.config.settings import read_config
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited
from steppin.repo.history.timeline import Timeline
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.policy.waves import Waves
from steppin.repo.propose.judging import judge
from steppin.repo.release.live import LiveState, Reading
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from tests.support.files import parse
from tests.support.state_file import item, version
from tests.support.yaml_text import rollout


def web(tag, *settings, **pin):
    lines = "".join(f"  {each}\n        " for each in settings)
    return rollout("20%", f"web:{tag}", **pin).replace("  image:", f"{lines}  image:")


def cluster(*releases, **fields):
    """Each release is a manifest and its outcome. The last is in flight."""
    record, versions = [], []
    for number, (text, outcome) in enumerate(releases):
        versions.append(own := version(str(number), parse(text)[0]["spec"]["template"]))
        record.append({"podTemplateHash": str(number), "images": own["images"], "outcome": outcome})
    stable = [each for each in record if each["outcome"] == "Completed"][-1]
    aborted = {"state": "Stalled", "reason": "Aborted"} if outcome == "Aborted" else {}
    return item(text, stableImages=list(stable["images"]), **aborted, **fields) | {
        "podTemplateHash": str(number),
        "stable": stable["podTemplateHash"],
        "versions": versions,
        "releases": record,
    }


def commit(repo, sites, *texts):
    listed = "".join(f"  - {{name: {e}, path: {e}, labels: {{env: prod}}}}\n" for e in sites)
    repo.write({"steppin.yaml": f"targets:\n{listed}"})
    repo.commit(*({f"{site}/web.yaml": text for site in sites} for text in texts))


def dues(repo, **clusters):
    def reader(_, chosen):
        return {e: Reading(LiveState.model_validate(clusters[e.where(tree)])) for e in chosen}

    with closing(Repository(repo.root)) as repository:
        sha = repository.resolve("HEAD")
        tree = Edited(Snapshot.of(repository, sha), {})
        waves = Waves(Finder(tree, read_config(tree, "steppin.yaml")))
        found = survey(waves.finder, ()).targets
        judged, _ = judge(Rulebook(repository, sha, waves, reader), found)
        return {each.where(tree): verdict.due for each, verdict in judged.items()}


FLAG, MORE = "args: [--new]", "workingDir: /srv"
FIRST = web(1), "Completed"


@pytest.mark.parametrize(
    ("bad", "mended"),
    [
        (web(2, FLAG), web(3, FLAG)),
        (web(2, FLAG), web(2, "args: [--mended]")),
        (web(1, FLAG), web(1, FLAG, MORE)),
        (web(1, FLAG), web(2, FLAG)),
    ],
    ids=["by an image", "by a value", "by a further setting", "by an image that knows the setting"],
)
def test_a_mended_release_is_not_taken_back_while_it_has_yet_to_reach_the_peer(repo, bad, mended):
    commit(repo, ("eu", "us"), web(1), bad)
    us = cluster(FIRST, (bad, "Aborted"))
    assert dues(repo, eu=cluster(FIRST, (bad, "InProgress")), us=us)["eu"] == "rollback"

    commit(repo, ("eu", "us"), mended)
    eu = cluster(FIRST, (bad, "Superseded"), (mended, "InProgress"))
    assert dues(repo, eu=eu, us=us) == {"eu": "promotion", "us": "wait"}


def test_the_removal_of_a_setting_is_not_every_version_that_lacked_it(repo):
    commit(repo, ("eu", "us"), web(1), web(2), web(3, FLAG), web(3))
    past = FIRST, (web(2), "Aborted"), (web(3, FLAG), "Completed")
    eu, us = cluster(*past, (web(3), "InProgress")), cluster(*past, inFlight=False)
    assert dues(repo, eu=eu, us=us)["eu"] == "promotion"


def test_a_retry_that_has_yet_to_reach_the_peer_takes_nothing_back(repo):
    commit(repo, ("eu", "us"), web(1), web(2), retried := web(2, retry="again"))
    eu, us = cluster(FIRST, (retried, "InProgress")), cluster(FIRST, (web(2), "Aborted"))
    assert dues(repo, eu=eu, us=us) == {"eu": "promotion", "us": "wait"}


def test_an_image_alone_does_not_convict_settings_that_git_has_changed_since(repo):
    commit(repo, ("eu",), web(1), web(2, FLAG), web(2))
    eu = cluster(FIRST, (web(2, FLAG), "Aborted"), (web(2), "InProgress"))
    eu["versions"][1] |= {"templateId": "t1-00000000", "settings": ""}
    assert dues(repo, eu=eu) == {"eu": "promotion"}


def test_the_history_of_each_target_of_a_wave_is_not_read_again_for_each_other(repo, monkeypatch):
    sites, walks, walk = [f"site{number}" for number in range(5)], [], Timeline._walk

    def counted(timeline):
        walks.append(timeline)
        yield from walk(timeline)

    monkeypatch.setattr(Timeline, "_walk", counted)
    commit(repo, sites, web(1), web(2), web(1), web(3))
    each = cluster(FIRST, (web(2), "Reverted"), (web(3), "InProgress"))
    assert set(dues(repo, **dict.fromkeys(sites, each)).values()) == {"promotion"}
    assert len(walks) <= 2 * len(sites)
