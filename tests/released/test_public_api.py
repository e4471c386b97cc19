"""The names that `steppin` declares."""

import ast
import inspect
import subprocess
import sys

import steppin


def test_a_type_checker_sees_the_names_that_python_does():
    imports = (
        n for n in ast.walk(ast.parse(inspect.getsource(steppin))) if type(n) is ast.ImportFrom
    )
    typed = {each.asname: node.module for node in imports for each in node.names if each.asname}
    assert typed == {name: getattr(steppin, name).__module__ for name in steppin.__all__}


def test_importing_the_package_loads_no_model():
    program = "import sys, steppin; assert 'pydantic' not in sys.modules"
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)
