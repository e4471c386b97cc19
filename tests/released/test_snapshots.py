"""What the manual of a release shows keeps working. A snapshot is never edited."""

import json
import re

from steppin.install.options import VERSION
from tests.released.snapshot import FOLDER, offered
from tests.support.files import ROOT


def read(path):
    """The default image is `steppin:VERSION`, whichever version that is."""
    return json.loads(re.sub(r"\bsteppin:\d+\.\d+\.\d+", f"steppin:{VERSION}", path.read_text()))


async def test_what_a_release_offered_is_only_added_to(sandbox, steppin, tmp_path):
    present = await offered(sandbox, steppin, tmp_path)
    snapshots = [read(path) for path in FOLDER.glob("*.json")]
    assert snapshots
    retired = tuple(re.findall(r"`steppin ([^`]+)` is gone", (ROOT / "CHANGELOG.md").read_text()))
    for released in snapshots:
        gone = [each for kind in released for each in released[kind] if each not in present[kind]]
        assert [each for each in gone if not str(each).startswith(retired)] == []
