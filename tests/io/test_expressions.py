import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from curtains_hep.config import load_config
from curtains_hep.config.expressions import Expression
from curtains_hep.errors import ConfigError

COLUMNS = {"a": np.array([1.0, 2.0, 3.0]), "b": np.array([4.0, 0.0, -1.0])}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-a ** 2 + b / 2", [1, -4, -9.5]),
        ("a / b", [0.25, np.inf, -3]),
        ("1 < a <= 2", [0, 1, 0]),
        ("a > 1 and b < 0 or not a != 1", [1, 0, 1]),
        ("(a > 1) & ~(b < 0)", [0, 1, 0]),
        ("(a > 1) + (a > 2)", [0, 1, 2]),
        ("  max(a, b) *\n cos(pi)", [-4, -2, -3]),
        ("where(b > 0, a, sign(b))", [1, 0, -1]),
        ("a > 0 and sqrt(b)", [1, 0, 0]),
        ("9 ** 9 ** 9 ** 9 * a", [np.inf] * 3),
    ],
)
def test_values(text, values):
    assert_allclose(Expression(text)(COLUMNS.__getitem__), values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "not allowed"),
        ("a.__class__", "not allowed"),
        ("a[b]", "not allowed"),
        ("'text'", "not allowed"),
        ("[x for x in a]", "not allowed"),
        ("open(a)", "no function 'open'"),
        ("sqrt(a, b)", "takes 1"),
        ("sqr(a)", "Did you mean 'sqrt'"),
        ("a > 1 && b < 2", "write 'and'"),
        ("a > 1 & b < 2", "parentheses"),
        ("a ^ 2", r"write a power as '\*\*'"),
        ("", "no expression"),
        ("a + " * 200 + "a", "at most 400 characters"),
        ("-" * 300 + "a", "nest at most"),
    ],
)
def test_anything_else_is_refused_with_the_configuration(text, cause):
    with pytest.raises(ConfigError, match=f"input.select.*{cause}"):
        load_config(input={"select": text})


def test_the_settings_import_no_reader():
    script = (
        "import sys, curtains_hep.config; print({'uproot', 'h5py', 'awkward', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
