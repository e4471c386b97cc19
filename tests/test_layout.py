"""The suites share only through tests/support, and no folder becomes a bag."""

import re
from collections import Counter

from tests.support.files import ROOT

TESTS = ROOT / "tests"
MODULES = [path.relative_to(TESTS) for path in TESTS.rglob("*.py")]


def test_a_module_imports_only_what_is_shared_or_its_own_suites_support():
    def may_import(module, name):
        allowed = ("support", "tools", module.parts[0])
        return name.split(".")[0] in allowed and not re.search(r"\b(test_|conftest)", name)

    assert [
        (str(module), name)
        for module in MODULES
        for name in re.findall(r"(?m)^ *(?:from|import) tests\.(\S+)", (TESTS / module).read_text())
        if not may_import(module, name)
    ] == []


def test_no_folder_has_more_than_twenty_modules():
    modules = [
        path
        for top in ("controller", "tests", "benchmarks", "scripts")
        for path in (ROOT / top).rglob("*.py")
        if path.name != "__init__.py"
    ]
    counts = Counter(path.parent.relative_to(ROOT) for path in modules)
    assert {str(folder): count for folder, count in counts.items() if count > 20} == {}
