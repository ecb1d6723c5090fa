"""One simulated crowd in the shapes that people give it. `inspect` must find it in each."""

import json
import re
import shlex
import warnings
from contextlib import suppress
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdsets import io, read_annotations
from crowdsets._command.main import main
from crowdsets.io import _reading
from tests.annotations.helpers import as_dict

FAULTS = Path(__file__).parent / "faults"
N_ITEMS, PETS = 60, np.array(["cat", "dog", "fox"])
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=N_ITEMS)
CODES = np.where(
    RANDOM.random((N_ITEMS, 4)) < 0.7, TRUTH[:, None], RANDOM.integers(3, size=(N_ITEMS, 4))
)
SAID = PETS[CODES]
DATA = {
    "id": [f"p{n}" for n in range(N_ITEMS)],
    "text": [f"Something about the animal in picture {n}" for n in range(N_ITEMS)],
    "source": RANDOM.choice(["web", "book"], N_ITEMS),
}
LONG = pd.DataFrame(
    {
        "row": range(4 * N_ITEMS),
        "photo": np.repeat(DATA["id"], 4),
        "source": np.repeat(DATA["source"], 4),
        "expected": np.repeat(PETS[TRUTH], 4),
        "who": list("wxyz") * N_ITEMS,
        "seconds": RANDOM.integers(1, 9, 4 * N_ITEMS),
        "pet": SAID.ravel(),
    }
)


def raters(names, cells=SAID):
    return dict(zip(names, cells.T, strict=True))


def ticks(answers):
    """Each item's ticks, whatever the items and the annotators are called."""
    found = {}
    for (item, _), labels in as_dict(answers).items():
        found.setdefault(item, []).extend(labels)
    return sorted(map(sorted, found.values()))


def first(path):
    reading = io.inspect(path)[0]
    answers = read_annotations(path, **reading.keywords)
    assert answers == reading.answers
    return answers


def saved(tmp_path, table, above="", **options):
    path = tmp_path / "answers.csv"
    path.write_text(above + pd.DataFrame(table).to_csv(**{"index": False} | options))
    return path


BOXES = {pet: (LONG["pet"] == pet).astype(int) for pet in PETS}
SHAPES = {
    "numbered raters": {**DATA, "label": PETS[TRUTH], **raters(["r1", "r2", "r3", "r4"])},
    "named raters": {
        **DATA,
        **raters(["Ann", "Bo", "Cy", "Di"]),
        "Reference": PETS[TRUTH],
        "Notes": "",
    },
    "raters with confidences": {
        **DATA,
        **{
            f"coder{n}_{k}": v
            for n in range(4)
            for k, v in [("pet", SAID[:, n]), ("sure", RANDOM.integers(5, size=N_ITEMS))]
        },
    },
    "raters beside other data": {
        **DATA,
        "guess": PETS[TRUTH[::-1]],
        **raters(["Ann", "Bo", "Cy", "Di"]),
        "label": PETS[TRUTH],
    },
    "three columns of ids": LONG.assign(
        doc=LONG["row"] // 24, system=LONG["row"] // 8 % 3, side=LONG["row"] // 4 % 2 + 5
    ).drop(columns=["photo", "seconds", "source", "expected"]),
    "no ids": raters(["rater_1", "rater_2", "rater_3", "rater_4"]),
    "a row per rater": {
        "rater": list("wxyz"),
        "age": [31, 45, 28, 31],
        **raters(DATA["id"], SAID.T),
    },
    "long": LONG,
    "long without telling names": LONG[["who", "pet", "photo"]].set_axis(list("abc"), axis=1),
    "two columns of ids": LONG.assign(doc=LONG["row"] // 24, line=LONG["row"] // 4 % 6).drop(
        columns="photo"
    ),
    "boxes among other columns": LONG.drop(columns="pet").assign(**BOXES, is_gold=LONG["row"] < 40),
    "boxes with words": LONG.drop(columns="pet").assign(
        **{pet: np.where(box, "1 Present", "0 Not present") for pet, box in BOXES.items()}
    ),
    "a row per label": LONG[["photo", "who"]]
    .assign(**BOXES)
    .melt(["photo", "who"], var_name="animal", value_name="seen"),
    "a form": {
        "Timestamp": "2025-03-01",
        "Your age": [31, 45, 28, 31],
        **raters(DATA["text"], SAID.T),
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_first_reading_is_right(tmp_path, shape):
    assert ticks(first(saved(tmp_path, SHAPES[shape]))) == sorted(map(sorted, SAID.tolist()))


@pytest.mark.parametrize(
    ("shape", "above", "options"),
    [
        ("a form", ",," + ",".join(["4"] * N_ITEMS) + "\n", {}),
        ("numbered raters", "Items,Items,Items,Key,Team 1,Team 1,Team 2,Team 2\n", {}),
        ("long without telling names", "", {"header": False}),
        ("long without telling names", "", {"header": False, "sep": " "}),
        (
            "raters with confidences",
            "# Pilot: 60 (photo, rater) pairs, scored\n# twice, in March\n",
            {},
        ),
        ("no ids", "", {"header": False}),
        ("no ids", "", {"index": True}),
    ],
)
def test_other_headers(tmp_path, shape, above, options):
    path = saved(tmp_path, SHAPES[shape], above, **options)
    assert ticks(first(path)) == sorted(map(sorted, SAID.tolist()))


@pytest.mark.parametrize("gap", ["", "NA", "?", "-99"])
def test_raters_a_to_h_with_gaps(tmp_path, gap):
    cells = np.full((N_ITEMS, 8), gap, dtype=object)
    for row in range(N_ITEMS):
        cells[row, RANDOM.permutation(8)[:4]] = np.char.add(CODES[row].astype(str), " Some grade")
    answers = first(saved(tmp_path, {**DATA, **raters("ABCDEFGH", cells)}))
    assert ticks(answers) == sorted([f"{code} Some grade" for code in sorted(row)] for row in CODES)


def test_a_few_rows_of_numbers_without_a_header():
    reading = io.inspect(StringIO("1,1,4,1\n1,1,1,1\n3,NaN,1,1\n1,3,1,1\n"))[0]
    assert (reading.answers.shape, reading.answers.n_answers) == ((4,), 15)


def test_na_in_a_long_table_may_be_a_gap():
    text = "item,annotator,label\n1,A,cat\n1,B,NA\n2,A,dog\n2,B,dog\n"
    assert [reading.answers.n_answers for reading in io.inspect(StringIO(text))] == [4, 3]


def test_no_reading_takes_a_footer_for_answers(tmp_path):
    path = saved(tmp_path, {"id": DATA["id"], **raters("ABCD")})
    path.write_text(path.read_text() + ",,,,\nAgreement,0.71,,,\n")
    with pytest.raises(ValueError, match=r"'Agreement' in row 63 .* totals"):
        read_annotations(path, layout="wide")
    with pytest.raises(ValueError, match=r"no other reading .* 'Agreement' in row 63"):
        read_annotations(path)


def test_no_reading_goes_round_a_missing_id(tmp_path):
    path = saved(tmp_path, SHAPES["boxes among other columns"].replace({"photo": {"p7": ""}}))
    assert "id is missing" in io.inspect(path).obstacle


CELLS = st.sampled_from(["", "a", "b", "a|b", "0", "1", "NA", "[", "x y", 1, None, ["a"], {"k": 1}])
NAMES = st.sampled_from(
    ["item", "rater", "label", "id", "r1", "r2", "Timestamp", "answer", "", "é"]
)


@given(rows=st.lists(st.dictionaries(NAMES, CELLS, min_size=2), min_size=1, max_size=8))
def test_any_table_gives_readings_that_work_or_a_value_error(rows):
    for text in (json.dumps(rows), pd.DataFrame(rows).to_csv(index=False)):
        found = []
        with suppress(ValueError):
            found = io.inspect(StringIO(text))
        for reading in found:
            with warnings.catch_warnings(action="ignore"):
                assert read_annotations(StringIO(text), **reading.keywords) == reading.answers


def test_one_question_of_two_raters_below_comments(tmp_path):
    columns = {
        f"{who}_{part}": (CODES[:, at] + n * np.arange(N_ITEMS)) % 3
        for at, who in enumerate(["human", "model"])
        for n, part in enumerate(["depth", "scope", "tone"])
    }
    path = saved(
        tmp_path, {"cell": DATA["id"], **columns}, "# A pilot: one (human, model) pair, scored\n"
    )
    pairs = [[f"human_{part}", f"model_{part}"] for part in ("depth", "scope", "tone")]
    assert any(reading.keywords.get("annotators") in pairs for reading in io.inspect(path)[:3])


def test_classes_may_have_the_names_of_other_data(tmp_path):
    boxes = dict(zip(["age", "gender", "race"], BOXES.values(), strict=True))
    assert first(saved(tmp_path, LONG[["photo", "who"]].assign(**boxes))).classes.tolist() == list(
        boxes
    )


def test_a_file_or_a_sheet_for_each_annotator(tmp_path):
    expected = {
        (f"p{n}", who): {SAID[n, at]} for n in range(N_ITEMS) for at, who in enumerate("wxyz")
    }
    with pd.ExcelWriter(book := tmp_path / "all.xlsx") as writer:
        pd.DataFrame({"Read me": ["Name the pet"]}).to_excel(
            writer, sheet_name="notes", index=False
        )
        for who, cells in raters("wxyz").items():
            frame = pd.DataFrame({**DATA, "pet": cells})
            frame.to_excel(writer, sheet_name=who, index=False)
            frame.to_csv(tmp_path / f"{who}.csv", index=False)
    assert as_dict(first(book)) == as_dict(first(sorted(tmp_path.glob("*.csv")))) == expected


def test_each_question_of_an_export():
    found = io.inspect(FAULTS / "qualtrics_values_label_and_confidence.csv")
    assert [(r.keywords, len(r.answers)) for r in found] == [
        ({"question": q}, 3) for q in ("Q1", "Q2")
    ]
    found = io.inspect(FAULTS / "mturk_free_text.csv")
    assert found[0].keywords == {}


def test_the_summary():
    path = FAULTS / "wide_with_text.csv"
    assert repr(io.inspect(path)[0]).splitlines() == [
        "3 items, 2 annotators, 2 classes, 6 answers",
        "   classes: 'cat' 3, 'dog' 3",
        "   other columns: 'text'",
        "   '1' by 'r1': ['cat']",
        "   '1' by 'r2': ['cat']",
        "   '2' by 'r1': ['cat']",
        f"   crowdsets label {shlex.quote(str(path))} --item=id --annotators=r1 --annotators=r2",
        f"   read_annotations({str(path)!r}, item='id', annotators=['r1', 'r2'])",
    ]


@pytest.mark.parametrize("ending", ["csv", "jsonl", "json", "parquet"])
def test_a_large_file_is_sampled(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(_reading, "_MOST_ROWS", 3000)
    monkeypatch.setattr(_reading, "_MOST_BYTES", 300_000)
    frame = pd.concat(LONG.assign(photo=LONG["photo"] + f"/{n}") for n in range(40))
    frame, path = frame.assign(remark='two\n"lines"').drop(columns="row"), tmp_path / f"a.{ending}"
    if "json" in ending:
        frame.to_json(path, orient="records", lines=ending == "jsonl")
    else:
        getattr(frame, f"to_{ending}")(path, index=False)
    reading = io.inspect(path)[0]
    assert reading.keywords == {"item": "photo", "annotator": "who", "labels": "pet"}
    assert "in a sample" in reading.summary
    whole = as_dict(read_annotations(path, **reading.keywords))
    assert as_dict(reading.answers).items() < whole.items()


def test_what_no_keyword_mends():
    assert io.inspect(StringIO("item,annotator,labels\n1,A,cat\n,B,dog\n")) == []
    with pytest.raises(ValueError, match="is empty"):
        io.inspect(StringIO(""))


# Their causes lie in the data, and the messages say how to mend those.
UNREADABLE = ("per_region", "per_mark", "zooniverse_text", "long_numeric_ids")


@pytest.mark.parametrize("path", sorted(FAULTS.iterdir()), ids=lambda path: path.name)
def test_a_refusals_call_works(path):
    try:
        read_annotations(path)
    except ValueError as error:
        call = re.search(r"(read_annotations\(.*\)), with (.*)\. See", str(error))
    else:
        return
    assert bool(call) != any(name in path.name for name in UNREADABLE)
    assert not call or call[2] in repr(eval(call[1]))


@pytest.mark.parametrize("shape", ["named raters", "no ids", "a row per label", "a form"])
def test_the_command_that_a_refusal_prints_works(tmp_path, monkeypatch, capsys, shape):
    monkeypatch.chdir(tmp_path)
    path = str(saved(tmp_path, SHAPES[shape]))
    assert main(["label", path]) == 1
    line = re.search("crowdsets label .*", capsys.readouterr().err)[0]
    assert main(["inspect", path]) == 0
    assert re.search("crowdsets label .*", capsys.readouterr().out)[0] == line
    assert main(shlex.split(line)[1:]) == 0
    assert len(pd.read_csv("answers_labels.csv")) == N_ITEMS


def test_rows_without_ids_on_the_command_line(tmp_path, capsys):
    line = [str(FAULTS / "wide_without_ids.csv"), "--layout", "wide", "--item", "None"]
    assert main(["label", *line, "-o", str(tmp_path / "out.csv")]) == 0
    assert "3 items, 2 annotators, 2 classes, 6 answers" in capsys.readouterr().out
