"""No output has a URL's password, or a secret that a renderer quotes."""

import pytest

from steppin.core.model import quoted, without_credentials
from tests.support.commands import steppin
from tests.support.deployers import URL, application, chart, helm_release, text
from tests.support.yaml_text import rollout

WORD, ENCODED = "hunter2-and-more", "aHVudGVyMi1hbmQtbW9yZQ=="
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("at https://bot:pw@git.test/a.git, twice", "at https://***@git.test/a.git, twice"),
        ("oci://token@[::1]:5000/web@1.0.0", "oci://***@[::1]:5000/web@1.0.0"),
        ("https://bot:p@ss@git.test", "https://***@git.test"),
        ("https://bot:p/ss@git.test", "https://***@git.test"),
        ("lstat /tmp/https:/bot:pw@git.test", "lstat /tmp/https:/***@git.test"),
        ("=https%3A%2F%2Fbot%3Apw%40git.test", "=https%3A%2F%2F***%40git.test"),
        ('"bot:pw@registry.test:5000/charts"', '"bot:***@registry.test:5000/charts"'),
        (
            "https://a.test/v?ref=a&private_token=pw&b=1",
            "https://a.test/v?ref=a&private_token=***&b=1",
        ),
        ("ssh://git@git.test/a git@git.test:a/b", None),
        ("web:1@sha256:0a registry.test:5000/web@sha256:0a web@eu", None),
        ("oci://registry.test:5000/web@1.0.0 https://git.test/a@v1", None),
    ],
)
def test_credentials_are_hidden_and_nothing_else(written, shown):
    assert without_credentials(written) == (shown or written)


def test_a_url_that_is_cut_short_has_no_part_of_its_password():
    assert "hunter" not in quoted(f"https://bot:{WORD * 9}@git.test", 30)


def overlay(settings, **files):
    own = {
        "k/kustomization.yaml": f"resources: [web.yaml{', s.yaml' * ('s' in files)}]\n{settings}"
    }
    return own | {f"k/{name}.yaml": each for name, each in files.items()}


def failing(template, **helm):
    app = text(application("web", path="chart", helm=helm))
    return chart(around=template + "\n%s") | {"app.yaml": app}


def from_a_secret(**reference):
    release = helm_release("web", valuesFrom=[{"kind": "Secret", "name": "s", **reference}])
    secret = SECRET | {"stringData": {"values.yaml": f"word: {WORD}", "one": WORD}}
    return chart(around="{{ fail .Values.word }}\n%s") | {"web.yaml": text(release, secret)}


# Each address is refused before any connection is made, or is of a repository that is not read.
PRIVATE = f"bot:{WORD}@git.example.test"
LEAKS = {
    "repository": {"app.yaml": text(application("a", repoURL=f"https://{PRIVATE}/o", path="k"))},
    "chart": {"app.yaml": text(application("a", repoURL=f"s3://{PRIVATE}/c", chart="web"))},
    "values at a URL": failing("", valueFiles=[f"https://a.test/v.yaml?token={WORD}"]),
    "base": overlay(f"bases: ['file://{PRIVATE}/b']"),
    "literals": overlay(f"secretGenerator: [{{name: s, literals: [password={WORD}, oops]}}]"),
    "a literal with no key": overlay(f"secretGenerator: [{{name: s, literals: [{WORD}]}}]"),
    "data": overlay(
        "replacements: [{source: {kind: Secret, fieldPath: data.a.b}, targets: [{select: {}}]}]",
        s=text(SECRET | {"data": {"a": ENCODED}}),
    ),
    "a patch": overlay(
        f"patches:\n- patch: |\n    kind: Secret\n    stringData:\n      a: {WORD}\n     b"
    ),
    "a values file": failing("{{ fail .Values.a }}", valueFiles=["a.yaml"])
    | {"chart/a.yaml": f"a: {WORD}"},
    "inline values": failing("{{ fail (b64enc .Values.a) }}", valuesObject={"a": WORD}),
    "a parameter": failing("{{ fail .Values.a }}", parameters=[{"name": "a", "value": WORD}]),
    "a value that is cut short": failing(
        '{{ printf "`%.7s...`" .Values.a | fail }}', valuesObject={"a": WORD}
    ),
    "values from a Secret": from_a_secret(),
    "a parameter from a Secret": from_a_secret(valuesKey="one", targetPath="word"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_no_output_has_a_secret(repo, name):
    repo.git("remote", "add", "origin", URL)
    repo.commit(chart() | overlay("", web=rollout("20%")))
    repo.commit(LEAKS[name])
    plan = ("plan", "--base", "HEAD~1", "-o")
    for line in ((*plan, "markdown"), (*plan, "json"), ("list", "-o", "json"), ("check", ".")):
        said = steppin(*line, code=None).output.replace("&#42;", "*")
        assert "hunter" not in said
        assert ENCODED[:8] not in said
        assert "***" in said, line


def test_an_error_keeps_its_paths_and_keys_though_values_have_the_same_words(repo):
    repo.write(chart(around="{{ .Values.image.tag }}\n%s"))
    repo.write({"chart/values.yaml": "a: rollout\nb: image\nc: web\n"})
    said = steppin("check", "chart", code=1).stdout
    assert "web/templates/rollout.yaml" in said
    assert "<.Values.image.tag>" in said
