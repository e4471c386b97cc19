"""The hidden line of a proposal, which is stored on the forge."""

from steppin.repo.config.settings import read_config
from steppin.repo.git.tree import Disk
from steppin.repo.propose.items import MERGES_ITSELF, Item, asked_in, items_in, mark_of_asked
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from tests.support.yaml_text import V2

# As commit 8db56b0 wrote it, for web:2 to 60% in the target prod.
STORED = "<!-- steppin proposes 5fb4543bd5a5:3dbd994d2151:7da7e3109fb8 -->"


def test_an_open_proposal_of_an_earlier_version_is_recognised(repo):
    repo.write({"steppin.yaml": "targets: [{name: prod, path: prod}]", "prod/web.yaml": V2("20%")})
    tree = Disk(repo.root)
    (desired,) = survey(Finder(tree, read_config(tree, "steppin.yaml")), (), None).targets
    assert (items_in(STORED), asked_in(STORED)) == ({Item.of(desired, "60%")}, set())

    marked = STORED + mark_of_asked(["0" * 12]) + MERGES_ITSELF
    assert (items_in(marked), asked_in(marked)) == (items_in(STORED), {"0" * 12})
