"""One invented data set in every format, and real exports with their right counts."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from crowdsets import io
from tests.annotations.helpers import as_dict

SAMPLES = Path(__file__).parent / "samples"
PLATFORMS = ("label_studio", "mturk", "prodigy", "zooniverse", "argilla")
ARGUMENTS = {
    "forms": {"none": "None of these"},
    "taxonomy": {"taxonomy": "leaf"},
    "two_controls": {"question": "animals"},
    "kenya": {"workflow": 2030, "question": "T3"},
    "crowdflower": {"labels": "relations"},
}
WARNINGS = {"argilla_nested": "flatten=True", "kenya": "mix the workflow versions"}
SKIP_IS_A_ROW = r"label_studio.json|two_controls|mturk|prodigy|flat|toloka|forms"

pytestmark = pytest.mark.filterwarnings("error")


def read(path, reader=None, **options):
    name = f"{path.parent.name}/{path.name}"
    own = (getattr(io, f"read_{platform}") for platform in PLATFORMS if platform in name)
    reader = reader or next(own, io.read_annotations)
    for part, arguments in ARGUMENTS.items():
        options |= arguments if part in name else {}
    for part, message in WARNINGS.items():
        if part in name:
            with pytest.warns(UserWarning, match=message):
                return reader(path, **options)
    return reader(path, **options)


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_sample(path):
    with open(SAMPLES / "expected.csv") as file:
        expected = {
            (row["item"], row["annotator"][-1]): set(row["labels"].split("|")) - {""}
            for row in csv.DictReader(file)
        }
    answers = read(path)
    assert read(path, io.read_annotations) == answers
    found = {
        (re.search(r"10\d", str(item))[0], re.findall(r"\d", str(person))[-1]): set(
            map(str.lower, labels)
        )
        for (item, person), labels in as_dict(answers).items()
    }
    assert found == expected
    assert (len(answers), len(answers.classes), answers.n_answers) == (4, 3, 11)
    assert sum(answers.left_out.values()) == bool(re.search(SKIP_IS_A_ROW, path.name))


def test_real_exports(shared):
    folder = shared / "exports" / "real"
    counts = json.loads((folder / "counts.json").read_text())
    del counts["mturk/turkingbench_pipe_no_ids.csv"]
    for name, right in counts.items():
        answers = read(folder / name)
        assert read(folder / name, io.read_annotations) == answers
        sizes = len(answers), len(answers.annotator_ids), answers.n_answers
        assert sizes == (right["items"], right["annotators"], right["distinct_pairs"]), name
        assert sum(answers.merged.values()) == right["answers"] - right["distinct_pairs"]
        assert sorted(answers.left_out.values()) == sorted(right["left_out"].values())
        if "zooniverse" in name:  # with each classification as its own item, nothing merges
            answers = read(folder / name, item="classification_id")
        ticks = Counter(label for labels in as_dict(answers).values() for label in labels)
        if answers.merged:
            assert ticks <= Counter(right["ticks"])
        else:
            assert ticks == right["ticks"]
            assert list(as_dict(answers).values()).count(set()) == right["empty"]


def test_real_export_without_ids(shared):
    with pytest.raises(ValueError, match="no column 'WorkerId'"):
        io.read_mturk(shared / "exports/real/mturk/turkingbench_pipe_no_ids.csv")


@pytest.mark.parametrize("platform", [*PLATFORMS, "qualtrics", "doccano"])
def test_another_platforms_file_is_a_value_error(platform):
    for path in SAMPLES.iterdir():
        if platform not in path.name:
            with pytest.raises(ValueError, match=path.name):
                getattr(io, f"read_{platform}")(path)


@pytest.mark.parametrize(
    "name",
    [
        "label_studio.json",
        "mturk_pipe.csv",
        "prodigy.jsonl",
        "zooniverse_survey.csv",
        "argilla_flat.json",
    ],
)
def test_the_same_file_twice_counts_once(name):
    reader = next(getattr(io, f"read_{p}") for p in PLATFORMS if p in name)
    twice = reader([SAMPLES / name] * 2)
    assert twice == reader(SAMPLES / name)
    assert twice.merged == {"identical repeats": 11}
