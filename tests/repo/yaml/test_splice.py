"""Whatever a file looks like, `set` changes the pin and nothing else."""

import codecs
import os
import random
import re
from pathlib import Path

import pytest

from steppin.repo.errors import RepoError
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import parse_first
from tests.support.commands import findings, steppin
from tests.support.files import as_kubectl_reads

SEEDS = 100
KEY = "steppin.dev/pauseAtStep"
OLD, NEW = "12.5%", "37.5%"
ENCODINGS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
]
SPEC = (
    "{strategy: {canary: {trafficRouting: {maxTrafficWeight: 1000},"
    " steps: [{setWeight: 125}, {setWeight: 375}]}}}"
)


def awkward_manifest(dice):
    pad = " " * dice.choice([1, 2, 4])

    def end():
        return dice.choice(["", "", "  ", " # é 😀", "\t# a\tb", f" # {KEY}: '1'"]) + dice.choice(
            ["\n", "\n", "\n\n", "\n# note\n"]
        )

    def scalar(text):
        return dice.choice([text, f'"{text}"', f"'{text}'"])

    entries = [f"a.io/on: {dice.choice(['!!str on', chr(34) + 'no' + chr(34), 'x' * 200])}"]
    entries = dice.sample([*entries, f"{scalar(KEY)}:{dice.choice([' ', '   '])}{scalar(OLD)}"], 2)
    entries = entries[: dice.randint(0, 2)]
    block = "".join(f"{pad * 2}{entry}{end()}" for entry in entries)
    block += dice.choice(["", "", f"{pad * 2}note: |{dice.choice('-+ ')}\n{pad * 3}# text\n\n"])
    annotations = dice.choice(
        [
            "",
            f"{pad}annotations:{end()}{block}",
            f"{pad}annotations:{end()}{block}",
            f"{pad}annotations: {{{', '.join(entries)}}}{end()}",
            f"{pad}annotations: {dice.choice(['null', '~'])}{end()}",
        ]
    )
    metadata = [f"{pad}name: web{end()}", f"{pad}labels: &l {{a: b}}{end()}", annotations]
    fields = [
        f"apiVersion: argoproj.io/v1alpha1{end()}",
        f"kind: {scalar('Rollout')}{end()}",
        f"metadata:{end()}{''.join(dice.sample(metadata, 3))}",
        f"spec: {SPEC}{end()}",
    ]
    other = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata:\n  {KEY}: '1'\n"
    documents = dice.sample(["".join(dice.sample(fields, 4)), other, "# nothing\n"], 3)
    text = dice.choice(["", "---\n", "# head\n---\n"]) + "---\n".join(documents)
    return text.removesuffix(dice.choice(["", "\n"])).replace("\n", dice.choice(["\n", "\r\n"]))


def without_pins(objects):
    pins = []
    for each in (each for each in objects if each["kind"] == "Rollout"):
        annotations = each["metadata"].pop("annotations", None) or {}
        pins.append(annotations.pop(KEY, None) or annotations.pop("steppin.dev/pauseAt", None))
        each["metadata"]["annotations"] = annotations
    return pins, objects


def test_nothing_but_the_pin_changes(tmp_path):
    for folder in ("before", "after"):
        (tmp_path / folder).mkdir()
    (tmp_path / "work").mkdir()
    for seed in range(SEEDS):
        dice, file = random.Random(seed), tmp_path / "work/web.yaml"
        before, (mark, encoding) = awkward_manifest(dice), dice.choice(ENCODINGS)
        file.write_bytes(mark + before.encode(encoding))

        steppin("set", file, NEW)

        assert file.read_bytes().startswith(mark), seed
        after = file.read_bytes().removeprefix(mark).decode(encoding)
        assert ("\r" not in after) or not re.search(r"(?<!\r)\n", after), seed
        if OLD in before:
            assert after == re.sub(f"""["']?{OLD}["']?""", f'"{NEW}"', before), seed
        else:
            # One insertion, which may take the place of a null.
            rest = re.sub(r"(?<=annotations:) (null|~)", "", before)
            common = next((n for n, char in enumerate(rest) if char != after[n]), len(rest))
            assert after.endswith(rest[common:]), seed
        (tmp_path / f"before/{seed}.yaml").write_bytes(before.encode())
        (tmp_path / f"after/{seed}.yaml").write_bytes(after.encode())

    pins, objects = without_pins(as_kubectl_reads(tmp_path / "after"))
    assert pins == [NEW] * SEEDS
    assert objects == without_pins(as_kubectl_reads(tmp_path / "before"))[1]


if "ROLLOUTS_EXAMPLES" in os.environ:

    def read_by_kubectl(file):
        """Without the documents that have an unquoted {{ placeholder }}, which kubectl refuses."""
        documents = re.split(r"(?m)^(?=---)", file.read_text())
        copy = file.with_suffix(".copy")
        copy.write_text("".join(each for each in documents if not re.search(r": \{\{", each)))
        return without_pins(as_kubectl_reads(copy))

    def test_every_example_of_argo_rollouts_can_be_pinned(tmp_path):
        pinned = 0
        for number, example in enumerate(Path(os.environ["ROLLOUTS_EXAMPLES"]).rglob("*.yaml")):
            if not re.search(r"(?m)^kind: Rollout\s*$", example.read_text()):
                continue
            file = tmp_path / str(number) / example.name
            file.parent.mkdir()
            file.write_bytes(example.read_bytes())
            expected, wanted = read_by_kubectl(file)[1], []
            for each in (each for each in expected if each["kind"] == "Rollout"):
                strategy = each["spec"]["strategy"]
                if "blueGreen" in strategy:
                    strategy["blueGreen"].setdefault("autoPromotionEnabled", False)
                has_steps = (strategy.get("canary") or {}).get("steps")
                wanted.append("preview" if "blueGreen" in strategy else "0" if has_steps else None)
                arguments = (wanted[-1] or "0", "--name", each["metadata"]["name"])
                steppin("set", file, *arguments, code=0 if wanted[-1] else 1)

            assert read_by_kubectl(file) == (wanted, expected), example
            assert {code for code, *_ in findings(file)} <= {"gated-hold"}, example
            pinned += sum(map(bool, wanted))
        print(f"{pinned} Rollouts pinned")
        assert pinned


def test_a_duplicate_key_stops_only_an_edit_that_goes_through_it():
    text = "probes: {a: 1}\nreplicas: 1\nprobes: {b: 2}\n"
    document = parse_first("values.yaml", text)

    edited = splice.put(document, ("steppin", "pauseAtStep"), "10%").span.text

    assert edited.replace('steppin:\n  pauseAtStep: "10%"\n', "") == text != edited
    with pytest.raises(RepoError, match='"probes" is a duplicate'):
        splice.put(document, ("probes", "c"), 3)
