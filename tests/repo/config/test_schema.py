"""steppin.yaml."""

import pytest

from tests.support.commands import steppin


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("targets:\n  - name: a\n    path: .\n    vales: []\n", "steppin.yaml:4: targets.0.vales"),
        ("targets:\n  - {name: a, path: gone}\n", "does not exist"),
        ("targets:\n  - {name: a, path: x}\n  - {name: a, path: z}\n", "two targets"),
        ("\nignore: [invalid-pin]\n", "steppin.yaml:2:"),
    ],
)
def test_a_mistake_in_steppin_yaml_is_named(repo, text, says):
    repo.write({"steppin.yaml": text})
    assert says in steppin("check", code=1).output
