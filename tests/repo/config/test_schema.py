"""steppin.yaml."""

import pytest

from tests.support.commands import moves, steppin
from tests.support.deployers import chart
from tests.support.yaml_text import rollout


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


def test_commits_from_before_steppin_yaml_are_planned_with_it(repo):
    repo.commit(chart() | {"envs/prod.yaml": "tag: v1\n"}, {"envs/prod.yaml": "tag: v2\n"})
    listing = """\
targets:
  - {name: prod, path: chart, values: [envs/prod.yaml]}
  - {name: "{app}", path: "later/{app}"}
"""
    repo.write({"steppin.yaml": listing, "later/api/api.yaml": rollout(name="api")})
    assert moves("--base", "HEAD~1", "--head", "HEAD") == [("prod", "new release", "20%")]
    repo.commit({})
    assert moves("--base", "HEAD~2", "--head", "HEAD~1") == [("prod", "new release", "20%")]


def test_commits_that_have_a_steppin_yaml_are_planned_with_their_own(repo):
    def named(name):
        return {"steppin.yaml": f"targets: [{{name: {name}, path: web.yaml}}]\n"}

    repo.commit(named("then") | {"web.yaml": rollout("20%")}, rollout("20%", "web:2"), named("now"))
    assert moves("--base", "HEAD~2", "--head", "HEAD~1") == [("then", "new release", "20%")]
