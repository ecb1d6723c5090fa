import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs" / "tutorial.ipynb"

CHECKS = """
assert (annotators["flagged"] == (crowd.annotator_types != "honest")).all()
assert shares["true"].between(shares["low"], shares["high"]).sum() >= 9
right = (model.predict(answers) == true_labels).mean()
assert quality["low"].iloc[0] < right < quality["high"].iloc[0]
assert right > (first["labels"] == true_labels).mean() + 0.02
assert 0 < len(doubtful) < 300 and model.to_review(answers, gold, accuracy=0.95).empty
assert (delivered["labels"] == true_labels).mean() >= 0.95
assert read_gold(folder / "labels.csv").to_dict() == gold["labels"].to_dict()
"""


def test_the_tutorial_runs_and_finds_what_was_planted(tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(TUTORIAL, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2


def test_the_stored_tutorial_holds_no_warnings_or_paths():
    assert not re.search(r'"stderr"|site-packages|"/(tmp|home)/', TUTORIAL.read_text("utf-8"))


def test_the_picture_can_be_made_again(tmp_path):
    pytest.importorskip("matplotlib")
    script, picture = ROOT / "examples" / "annotator_figure.py", tmp_path / "annotators.png"
    subprocess.run([sys.executable, script, picture], check=True)
    assert picture.read_bytes().startswith(b"\x89PNG")
