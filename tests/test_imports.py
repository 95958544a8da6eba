"""Imports stand at the top of a file, where a reader looks for them."""

import ast
from collections import Counter
from pathlib import Path

import curtains_hep

PACKAGE = Path(curtains_hep.__file__).parent
# Room for those that keep the start of a command or a worker quick, and that a lazy module cannot replace.
MOST_INSIDE_FUNCTIONS = 35


def imports_inside_functions(source):
    functions = (
        n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    inside = {node for function in functions for node in ast.walk(function)}
    return sum(isinstance(node, ast.Import | ast.ImportFrom) for node in inside)


def test_an_import_in_a_nested_function_counts_once():
    assert imports_inside_functions("import a\ndef f():\n import b\n async def g():\n  from c import d") == 2


def test_few_imports_stand_inside_functions():
    counts = Counter(
        {
            str(path.relative_to(PACKAGE)): imports_inside_functions(path.read_text())
            for path in PACKAGE.rglob("*.py")
        }
    )
    assert counts.total() <= MOST_INSIDE_FUNCTIONS, (+counts).most_common()
