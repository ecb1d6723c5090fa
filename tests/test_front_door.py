"""The README's example and the demo, run as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


def test_the_readme_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), flags=re.S)
    names = {}
    exec(code, names)
    assert names["labels"].tolist() == ["cat", "dog"]


@pytest.mark.parametrize("switch", [[], ["--multilabel"]])
def test_the_demo_labels_a_file_and_keeps_text_as_text(tmp_path, switch):
    rows = ["=1+1,A,cat", "=1+1,B,cat", "007,A,@dog", "007,B,@dog", "-5,A,cat", "-5,B,cat"]
    (tmp_path / "my pets.csv").write_text("\n".join(["item,annotator,labels", *rows]))
    command = [sys.executable, ROOT / "examples/aggregate.py", "my pets.csv", *switch]
    subprocess.run(command, cwd=tmp_path, check=True)
    table = pd.read_csv(tmp_path / "my pets_labels.csv", dtype={"item": str})
    assert table["item"].tolist() == ["'=1+1", "007", "-5"]
    assert table["labels"].tolist() == ["cat", "'@dog", "cat"]
    assert (table["P(cat)"] > 0.5).tolist() == [True, False, True]
