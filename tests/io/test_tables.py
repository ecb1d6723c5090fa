import gzip
import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given

from crowdsets.io import _spreadsheets, read_annotations
from tests.annotations.helpers import TRICKY, as_dict, crowds, from_rows, rows_of, sets

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "item,annotator,labels\n007,A,cat|fox\n007,B,\n7,A,NA\n"
EXPECTED = {("007", "A"): {"cat", "fox"}, ("007", "B"): set(), ("7", "A"): {"NA"}}


@pytest.fixture(params=["arrow", "no arrow"])
def read(request, tmp_path, monkeypatch):
    if request.param == "no arrow":
        monkeypatch.setattr(_spreadsheets, "find_spec", lambda name: None)

    def read(content, name="answers.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("|", " | "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        "\n" * 30 + CLEAN + "\n" * 5000,
        "Pets, March\nExported by me,,\n\n" + CLEAN,
        "sep=;\nPets, cats, and foxes\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("item,annotator,labels", " Item ,ANNOTATOR,Labels "),
        CLEAN.replace("007,B,\n", "007,B\nitem,annotator,labels\n"),
        CLEAN.replace("cat|fox", '"[""cat"", ""fox""]"'),
        ",item,annotator,labels\n0,007,A,\"['cat', 'fox']\"\n1,007,B,[]\n2,7,A,['NA']",
    ],
)
def test_files_as_saved_and_typed(read, text):
    assert as_dict(read(text)) == EXPECTED


def test_cells_are_text(read):
    text = 'item,annotator,labels\n1,A,"2,3"\n2,A,23\n3,A,07\n4,A,NA\n5,A,None\n6,A,3\n'
    assert sets(read(text, sep=",")) == [{"2", "3"}, {"23"}, {"07"}, {"NA"}, {"None"}, {"3"}]


def test_compressed(read):
    assert as_dict(read(gzip.compress(CLEAN.encode()), "a.csv.gz")) == EXPECTED
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert as_dict(read(packed.getvalue(), "a.csv.zip")) == EXPECTED
    with pytest.raises(ValueError, match="Cannot unpack"):
        read(CLEAN, "a.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_encoding(read, encoding):
    content = (CLEAN + "8,A,café\n").encode(encoding)
    with pytest.raises(ValueError, match="encoding="):
        read(content)
    assert "café" in read(content, encoding=encoding).classes


def test_wrong_encoding_far_into_a_file(read):
    with pytest.raises(ValueError, match="encoding="):
        read((CLEAN + "7,A,NA\n" * 800_000 + "8,A,café\n").encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("item,annotator,labels\n", "no answers"),
        ("item,labels\n1,cat\n", "no column 'annotator'"),
        ("photo,A,B\np1,cat,dog\np2,dog,dog\n", r"item='photo', annotators=\['A', 'B'\]"),
        (CLEAN + "8,A,cat,fox\n", "Row 5 .* more cells"),
        (CLEAN + "7,A,NA\n" * 200 + "8,A,cat,fox\n", "line 205"),
        (CLEAN + '8,A,"cat\n', "close every quote"),
        (CLEAN + ",A,cat\n", "item id is missing .* row 5"),
        ("item,annotator,labels,labels\n1,A,x,y\n", "Several columns"),
        ("1,A,x\n2,A,y\n" + CLEAN, "2 full rows above its header"),
        ("timestamp,image,user,tags\n1,p,A,x\n", "no column 'annotator'"),
        (CLEAN + "8,A," + "x" * 200_000, "limit is 100,000"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_files(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("top", ["photo,A,B", ",A,B", "Round 1, pets\nphoto,A,B"])
def test_wide(read, top):
    answers = read(f"{top}\np1,worker|task,worker\np2,task,\np3,,task\n", layout="wide")
    assert as_dict(answers) == {
        ("p1", "A"): {"worker", "task"},
        ("p1", "B"): {"worker"},
        ("p2", "A"): {"task"},
        ("p3", "B"): {"task"},
    }


def test_wide_rows_that_overflow_do_not_pass_for_the_header(read):
    with pytest.raises(ValueError, match="more cells than the header"):
        read("photo,A,B\np1,cat,dog,cat\np2,fox,dog,dog\n", layout="wide")


def test_wide_without_ids(read):
    text = "A,B\ncat,cat\ncat,dog\n\n"
    with pytest.raises(ValueError, match="may not hold the item ids"):
        read(text, layout="wide")
    assert read(text, layout="wide", item=None).item_ids.tolist() == [2, 3]


def test_indicators_are_recognised(read):
    assert sets(read("item,annotator,cat,dog\n1,A,1,0\n1,B,0,0\n")) == [{"cat"}, set()]
    with pytest.raises(ValueError, match="no column 'labels'"):
        read("item,annotator,correct\n1,A,1\n")


def test_a_file_for_each_annotator(tmp_path):
    for name in ("ann.csv", "bea.csv", "other/ann.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("item,labels\n1,cat\n,\n")
    answers = read_annotations(tmp_path.glob("*.csv"), annotator_from_file=True)
    assert answers.annotator_ids.tolist() == ["ann", "bea"]
    assert read_annotations(tmp_path.rglob("*.csv"), annotator_from_file=True).n_answers == 3


def test_anonymous_respondents_of_two_forms_stay_apart():
    forms = [io.StringIO("Timestamp,Q1\n3/1/2025,cat\n") for _ in range(2)]
    assert read_annotations(forms, layout="wide").n_answers == 2


def test_workbook(tmp_path):
    path = tmp_path / "answers.xlsx"
    frame = pd.DataFrame({"Item": [1, "007"], "Annotator": ["A", "A"], "Labels": [2, "2|NA"]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Tick all that apply"]}).to_excel(book, sheet_name="notes")
        frame.to_excel(book, sheet_name="March", index=False, startrow=2, startcol=1)
    assert as_dict(read_annotations(path)) == {("1", "A"): {"2"}, ("007", "A"): {"2", "NA"}}
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:1].to_excel(book, sheet_name="April")
    with pytest.raises(ValueError, match=r"'March', 'April'.*sheet="):
        read_annotations(path)
    assert len(read_annotations(path, sheet="April")) == len(read_annotations(path, sheet=2)) == 1


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "parquet": pd.DataFrame.to_parquet,
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": pd.DataFrame.to_excel,
    "via-parquet.csv": lambda frame, path: pd.read_parquet(io.BytesIO(frame.to_parquet())).to_csv(
        path
    ),
}


@pytest.mark.parametrize("ending", WRITERS)
@given(truth=crowds(labels=[*TRICKY, "a|b", "2,3", "x;y"]))
def test_to_long_reads_back_equal(tmp_path_factory, ending, truth):
    answers = from_rows(*rows_of(truth))
    path = tmp_path_factory.getbasetemp() / f"long.{ending}"
    WRITERS[ending](answers.to_long(), path)
    assert read_annotations(path) == answers


def test_numbers_come_back_from_parquet_and_as_text_from_csv(tmp_path):
    answers = from_rows((2**62 + 1, 5, [0, 10]), (3, 5, []))
    answers.to_long().to_parquet(tmp_path / "a.parquet")
    assert read_annotations(tmp_path / "a.parquet") == answers
    text = read_annotations(io.StringIO(answers.to_long().to_csv()))
    assert as_dict(text) == {(str(2**62 + 1), "5"): {"0", "10"}, ("3", "5"): set()}


def test_real_crowds_load_without_alarms(shared):
    paths = sorted(shared.glob("data/*/*/annotations.csv.gz"))
    assert paths
    for path in paths:
        classes = (path.parent / "classes.txt").read_text().splitlines()
        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        declared = read_annotations(path, classes=classes)
        assert read_annotations(path).with_classes(classes) == declared
        assert as_dict(declared) == {
            (item, annotator): set(cell.split("|")) - {""}
            for item, annotator, cell in frame[["item", "annotator", "labels"]].to_numpy()
        }
