"""Going back one part at a time finds what splitting both versions whole would."""

import random

import pytest

from steppin.repo.deployers import excerpts
from tests.support.histories import APPLICATION_SET, URL
from tests.support.pace import FIRST_SEED, times

ELEMENTS = "".join(f"\n      - app: a{n}\n        env: dev\n        tag: v1" for n in range(4))
SET = APPLICATION_SET.format(generator=f"  - list:\n      elements:{ELEMENTS}", url=URL, values="")
ROLLOUTS = "".join(f"---\nkind: Rollout\nmetadata:\n  name: a{n}\ntag: v1\n" for n in range(4))
LINES = (
    *("        pin: end\n", "        pin: *a\n", "        merge: a\n", "      - app: b\n"),
    *("    - app: b\n", "  - list: {}\n", "# a\n", "\n", "---\n", "kind: Rollout\n", "a"),
)


@pytest.mark.parametrize("text", [SET, ROLLOUTS, f"{ROLLOUTS}---\n{SET}---\n{SET}"], ids=len)
def test_a_change_of_one_part_is_found_without_splitting_the_rest(text, monkeypatch):
    at = text.rindex("tag: v1")
    file = excerpts.Rewinder(text.encode())
    monkeypatch.delattr(excerpts.Rewinder, "_start_from")
    ((names, old),), ((_, new),) = file.back_to(f"{text[:at]}tag: v0{text[at + 7 :]}".encode())
    assert "a3" in dict(names).values()
    assert old == new.replace("v1", "v0") != new


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(in_ci=20, in_full=500)))
def test_rewinding_agrees_with_splitting_whole(seed):
    dice = random.Random(seed)
    text = dice.choice([SET, ROLLOUTS, f"{ROLLOUTS}---\n{SET}", SET.replace("\n", "\r\n")])
    file = excerpts.Rewinder(text.encode())
    for number in range(12):
        after, lines = set(excerpts._parts(text.encode())), text.splitlines(keepends=True)
        at = dice.randrange(len(lines))
        edits = [lines[at].replace(": ", f": {number}")], [], [dice.choice(LINES), lines[at]]
        lines[at : at + 1] = dice.choice(edits)
        before = set(excerpts._parts((text := "".join(lines)).encode()))
        removed, added = map(set, file.back_to(text.encode()))
        assert before - after <= removed <= before
        assert after - before <= added <= after
