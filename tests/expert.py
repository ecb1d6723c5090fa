"""A simulated crowd's export, and a simulated expert, for `install_check.sh`."""

import json
import sys
from pathlib import Path

import numpy as np
import openpyxl

CLASSES = np.array(["cat", "=dog", "007"])
TRUTH = np.random.default_rng(0).random((600, 3)) < 0.4


def text(item):
    return f"=photo({item})"


def export(path):
    ticks = TRUTH[:, None] ^ (np.random.default_rng(1).random((600, 3, 3)) < 0.2)
    tasks = [
        {
            "id": item,
            "data": {"text": text(item)},
            "annotations": [
                {
                    "completed_by": who,
                    "result": [{"from_name": "tags", "value": {"choices": list(CLASSES[row])}}],
                }
                for who, row in enumerate(rows)
            ],
        }
        for item, rows in enumerate(ticks)
    ]
    Path(path).write_text(json.dumps(tasks))


def fill(path):
    book = openpyxl.load_workbook(path)
    for item, content, labels, _ in book["review"].iter_rows(min_row=2):
        assert (content.value, labels.value) == (text(item.value), None)
        labels.value = "|".join(CLASSES[TRUTH[item.value]]) or "(none)"
        labels.data_type = "s"  # as in a cell that is formatted as text
    book.save(path)


def check(path):
    saved = openpyxl.load_workbook("saved/review.xlsx")["review"]
    assert len(saved.data_validations.dataValidation) == 1
    assert (saved["B2"].value, saved["B2"].data_type) == (text(saved["A2"].value), "s")
    rows = list(openpyxl.load_workbook(path).active.values)[1:]
    right = [set((row[1] or "").split("|")) - {""} == set(CLASSES[TRUTH[row[0]]]) for row in rows]
    assert len(right) == len(TRUTH)
    assert np.mean(right) >= 0.95


if __name__ == "__main__":
    {"export": export, "fill": fill, "check": check}[sys.argv[1]](sys.argv[2])
