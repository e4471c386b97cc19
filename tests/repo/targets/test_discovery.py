"""Which files of a folder are read."""

from tests.support.commands import changes, steppin
from tests.support.yaml_text import rollout


def test_other_files_in_a_folder_are_passed_over(repo):
    others = {
        "a.yaml": "a: [",
        "b.json": b"\xff\x00\xff",
        "c.yml": "- 1",
        "d.yaml": "# Rollout\n\t:",
    }
    repo.write({"web.yaml": rollout("1"), **others})
    assert "Checked 1 Rollout: 0 errors" in steppin("check", ".").output


def test_plan_finds_a_rollout_saved_as_utf_16_from_its_companion(repo):
    pin = "apiVersion: steppin.dev/v1alpha1\nkind: RolloutPin\nmetadata: {name: web}\nspec: "
    repo.commit({"web.yaml": rollout().encode("utf-16"), "pin.yaml": pin + "{pauseAtStep: 0}"})
    repo.write({"pin.yaml": pin + "{pauseAtStep: 2}"})
    assert [each["traffic"] for each in changes()] == [{"from": "20%", "to": "40%"}]


def test_check_counts_no_patch_that_nothing_uses(repo):
    patch = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: web}\nspec: {}\n"
    repo.commit({"web.yaml": rollout("20%"), "unused/patch.yaml": patch})
    assert "Checked 1 Rollout:" in steppin("check").output
