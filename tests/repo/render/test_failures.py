"""A render that fails is reported at its cause, and with nothing else."""

from tests.support.commands import findings, steppin
from tests.support.deployers import URL, application, chart, text
from tests.support.yaml_text import rollout


def test_broken_inline_values_are_reported_at_their_application(repo):
    app = application("prod", path="chart", helm={"values": "tag: {{.TAG}}\n"})
    repo.commit(chart() | {"app.yaml": text(app), "steppin.yaml": f"repositories: [{URL}]\n"})
    assert [each[:2] for each in findings()] == [("render-failed", "app.yaml")]
    assert "parse inline-values.yaml" in steppin("check", code=1).stdout


def test_what_kustomize_deprecates_is_not_given_as_the_cause(repo):
    overlay = "resources: [web.yaml]\npatchesStrategicMerge: [other.yaml]\n"
    files = {"kustomization.yaml": overlay, "web.yaml": rollout(), "other.yaml": rollout(name="b")}
    repo.commit(files)
    assert "kustomize failed: Error: " in steppin("check", code=1).stdout
