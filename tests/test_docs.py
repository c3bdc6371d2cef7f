"""The code of the README, the manual and the digits example."""

import inspect
import os
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import skfda_bandwidth
from tests.samples import ROOT

CODE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    path.name: "\n".join(CODE.findall(path.read_text(encoding="utf-8")))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.EmptyNeighborhoodWarning")
@pytest.mark.parametrize("page", [name for name in PAGES if PAGES[name]])
def test_the_code_of_a_page_runs(page):
    exec(compile(PAGES[page], page, "exec"), {"__name__": "page"})
    plt.close("all")


def test_the_first_example_has_the_error_that_it_states():
    code, names = CODE.search((ROOT / "README.md").read_text("utf-8"))[1], {}
    exec(code, names)
    assert f"# {names['test_mse']:.1f};" in code
    assert names["test_mse"] < 4


def public_objects(module):
    for name in module.__all__:
        found = getattr(module, name)
        yield from (
            public_objects(found) if inspect.ismodule(found) else [found]
        )


@pytest.mark.parametrize("public", list(public_objects(skfda_bandwidth)))
def test_a_public_name_has_an_example_and_a_page(public):
    assert ">>>" in public.__doc__
    listed = (ROOT / "docs" / "api.rst").read_text(encoding="utf-8")
    assert re.search(rf"\b{public.__name__}$", listed, re.MULTILINE)


def test_the_quickstart_runs_anywhere_without_a_warning(tmp_path):
    result = subprocess.run(
        [sys.executable, ROOT / "examples" / "plot_quickstart.py"],
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "agg", "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Warning" not in result.stderr
    assert re.search(r"LocalKNeighborsSelector +2\.92", result.stdout)
    assert list(tmp_path.glob("*/quickstart.png"))


@pytest.mark.slow
def test_the_digits_example_reads_ucis_format(tmp_path):
    rng = np.random.default_rng(0)
    for name, newline in ("Train", "\n"), ("Test", "\r\n"):
        path = tmp_path / f"{name}_Arabic_Digit.txt"
        with path.open("w", newline=newline) as file:
            for digit in np.repeat(np.arange(10), 8):
                file.write("    \n")
                size = (rng.integers(4, 9), 13)
                np.savetxt(file, rng.normal(digit, 0.05, size))
    script = ROOT / "examples" / "poster_arabic_digits.py"
    output = subprocess.check_output([sys.executable, script, tmp_path])
    assert b"All digits and coefficients, L2: 1.000" in output
