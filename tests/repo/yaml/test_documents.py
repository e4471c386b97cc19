"""Files as people save them."""

import codecs
import json

import pytest

from steppin.repo.yaml.documents import MAX_DEPTH, parse_first
from steppin.repo.yaml.text import MAX_FILE_BYTES
from tests.support.commands import changes, findings, steppin
from tests.support.files import as_kubectl_reads
from tests.support.yaml_text import rollout

WRONG = rollout("9")
DATA = parse_first("", WRONG).data
SAVED = {
    "bom": codecs.BOM_UTF8 + WRONG.encode(),
    "crlf": WRONG.replace("\n", "\r\n"),
    "cr": WRONG.replace("\n", "\r"),
    "utf-16": WRONG.encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + WRONG.encode("utf-16-be"),
    "tabs": WRONG.replace("name: web\n", "name:\tweb\t# a\tb\n").replace(
        "spec:\n", "spec:\t\n\t\n"
    ),
    "no last newline": WRONG.rstrip(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_it_reads_as_the_clean_file_does(repo, content):
    repo.write({"web.yaml": content})
    assert findings("web.yaml") == findings(".") == [("invalid-pin", "web.yaml", 6)]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"---\n# nothing\n---\n{WRONG}---\n...\n", 9),
        (f"%YAML 1.1\n---\n{WRONG}", 8),
        (f"kind: Service\n---\n\ufeff{WRONG}", 8),
        (json.dumps(DATA), 1),
        (json.dumps(DATA, indent="\t"), 7),
        (json.dumps({"kind": "List", "items": [{"kind": "Service"}, DATA]}, indent=1), 13),
    ],
)
def test_documents_lists_and_json_keep_their_lines(repo, content, line):
    assert findings("-", stdin=content) == [("invalid-pin", "<stdin>", line)]


LAUGHS = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "line", "says"),
    [
        (WRONG.replace("spec:\n", "spec:\n  replicas: 2\n", 1), 9, '"replicas" is a duplicate'),
        (WRONG.replace("  name: web", "\tname: web", 1), 4, "not valid YAML"),
        (WRONG.replace('"9"', "{{ .Values.pin }}"), 6, "template"),
        (WRONG.replace('"9"', "*pin"), 6, "no anchor"),
        (WRONG.replace('"9"', "\0"), 6, "U+0000"),
        (WRONG.replace('"9"', '"9" # café').encode("latin-1"), 6, "Save the file as UTF-8"),
        ("kind: Rollout\nspec: " + "[" * 200 + "]" * 200, 2, f"limit of {MAX_DEPTH} levels"),
        ("kind: Rollout\nspec: " + "[" * 100_000, 2, "nest"),
        ("kind: Rollout\na0: &a0 x\n" + LAUGHS, 8, "aliases expand"),
        ("kind: Rollout\na: &a [*a]\n", 2, "no anchor"),
        (WRONG + "#" * MAX_FILE_BYTES, 1, "limit of 8 MiB"),
    ],
    ids=range(11),
)
def test_an_unreadable_file_is_named_with_its_line(repo, content, line, says):
    repo.write({"web.yaml": content})
    for arguments in (("check", "web.yaml"), ("check", "."), ("set", "web.yaml", "1")):
        output = steppin(*arguments, code=1).output
        assert f"web.yaml:{line}: " in output
        assert says in output


@pytest.mark.parametrize("note", ["🚀", "\\🚀🚀", r"\ud83d\ude80", "é\x85"])
def test_json_is_read_as_it_was_written(note):
    document = parse_first("", json.dumps({"note": note, "after": 1}))
    assert document.data == {"note": note, "after": 1}
    assert document.span.text[document.node(("after",)).start :] == "1}"


def test_halves_are_no_escape_outside_double_quotes():
    text = "a: '\\ud83d\\ude80'\nb: |\n  \\ud83d\nc: 🚀\nd: x\n"
    document = parse_first("", text)
    assert document.data == {"a": r"\ud83d\ude80", "b": "\\ud83d\n", "c": "🚀", "d": "x"}
    assert text[document.node(("d",)).start :] == "x\n"


@pytest.mark.parametrize("saved", [*SAVED, "emoji"])
def test_a_commit_is_read_as_the_working_tree_is(repo, saved):
    noted = DATA | {"metadata": DATA["metadata"] | {"labels": {"note": "🚀"}}}
    content = SAVED.get(saved, json.dumps(noted))
    repo.commit({"web.yaml": content})
    repo.write({"web.yaml": None})
    assert [each["kind"] for each in changes()] == ["removed"]


def test_an_unreadable_object_of_another_kind_does_not_hide_the_rollout_beside_it(repo):
    other = "---\nkind: AnalysisTemplate\nspec: {{ args.enabled }}\n"
    assert findings("-", stdin=WRONG + other) == [("invalid-pin", "<stdin>", 6)]
    assert findings("-", stdin=other) == [("unreadable", "<stdin>", 3)]


def test_unquoted_values_and_merges_read_as_in_kubectl(repo):
    words = "yes No ON off y n ~ Null 010 08 0o17 0x1F 1_000 3.0 1.5 1e3 1:30 2024-01-01 = 40% +5 0"
    text = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec:\n"
    text += "".join(f"  k{number}: {word}\n" for number, word in enumerate(words.split()))
    text += "  a: &a {x: 1, z: 1}\n  b: {x: 2, <<: *a, z: 2}\n  c: !!str 1\n"
    repo.write(text)
    (read,) = as_kubectl_reads("web.yaml")
    ours = parse_first("", text).data["spec"]
    assert json.dumps({k: v for k, v in ours.items() if v is not None}, sort_keys=True) == (
        json.dumps({k: v for k, v in read["spec"].items() if v is not None}, sort_keys=True)
    )
