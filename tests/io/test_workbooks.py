import datetime
import zipfile

import openpyxl
import pytest

from crowdsets import io, read_annotations
from crowdsets.io import _spreadsheets
from tests.annotations.helpers import as_dict, sets

pytestmark = pytest.mark.filterwarnings("error")

HEADER = ["item", "annotator", "labels"]
ROWS = [HEADER, ["p1", "A", "cat"], ["p1", "B", "dog"]]
EXPECTED = {("p1", "A"): {"cat"}, ("p1", "B"): {"dog"}}


@pytest.fixture
def save(tmp_path):
    def save(rows, cells=(), merged=(), **other_sheets):
        book = openpyxl.Workbook()
        for title, content in {"Sheet": rows, **other_sheets}.items():
            sheet = book[title] if title in book else book.create_sheet(title)
            for row in content:
                sheet.append(row)
        for place, value in dict(cells).items():
            sheet[place] = value
        for place in merged:
            sheet.merge_cells(place)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


@pytest.mark.parametrize(
    "other",
    [
        [["photo", "who", "tags"], ["p2", "A", "cat"], ["p3", "B", "fox"]],
        [["text", "Ann", "Bea"], *[[f"a text {n}", "cat", "cat"] for n in range(30)]],
        [["task", "worker", "label"], ["p2", "A", "cat"]],
    ],
)
def test_several_plausible_sheets_are_listed(save, other):
    path = save(ROWS, real=other)
    with pytest.raises(ValueError, match=r"'Sheet', 'real'.*sheet="):
        read_annotations(path)
    assert as_dict(read_annotations(path, sheet=0)) == EXPECTED


def test_notes_and_named_columns_leave_one_sheet(save):
    codes = [["name", "meaning"], ["cat", "It purrs."], ["dog", "It barks."]]
    answers = read_annotations(save(ROWS, codes=codes, notes=[["Tick all"]], empty=[]))
    assert (as_dict(answers), answers.left_out) == (EXPECTED, {"other sheets": 2})
    path = save(ROWS, real=[["photo", "who", "tags"], ["p2", "A", "cat"]])
    assert len(read_annotations(path, item="photo", annotator="who", labels="tags")) == 1


def test_merged_cells_are_filled_but_not_titles(save):
    rows = [["Pets"], HEADER, ["p1", "A", "cat"], [None, "B"], ["p2", "A"]]
    answers = read_annotations(save(rows, merged=["A1:C1", "A3:A4", "C3:C4"]))
    assert as_dict(answers) == {("p1", "A"): {"cat"}, ("p1", "B"): {"cat"}, ("p2", "A"): set()}
    with pytest.raises(ValueError, match="annotator id is missing"):
        read_annotations(save([*ROWS, ["The end"]], merged=["A4:C4"]))
    wide = save([["photo", "A", "B"], ["p1", "cat"]], merged=["B2:C2"])
    assert sets(read_annotations(wide, layout="wide")) == [{"cat"}, {"cat"}]


@pytest.mark.parametrize("place", ["A3", "C3"])
@pytest.mark.parametrize(
    ("value", "message"), [("=C2", "without a saved result"), ("#REF!", "#REF!"), ("#N/A", "#N/A")]
)
def test_cells_without_a_value(save, place, value, message):
    with pytest.raises(ValueError, match=f"{message} in row 3"):
        read_annotations(save(ROWS, {place: value}))
    unread = save([*ROWS, [], ROWS[1]], {"D1": "check", "D3": value})
    assert as_dict(read_annotations(unread)) == EXPECTED


def test_saved_results_of_formulas(save):
    def saved(cell):
        path = save(ROWS, {"C3": "=C2"})
        return read_annotations(rewritten(path, b'<c r="C3"><f>C2</f><v />', cell))

    assert sets(saved(b'<c r="C3" t="str"><f>C2</f><v>cat</v>')) == [{"cat"}, {"cat"}]
    assert sets(saved(b'<c r="C3" t="str"><f>C2</f><v></v>')) == [{"cat"}, set()]
    assert sets(saved(b'<c r="C3"><f t="shared" si="0"/><v>3</v>')) == [{"cat"}, {"3"}]
    with pytest.raises(ValueError, match="without a saved result"):
        saved(b'<c r="C3"><f>C2</f><v>0</v>')


def test_an_id_as_a_date_and_as_text(save):
    day = datetime.datetime(2025, 3, 1)
    answers = read_annotations(save(ROWS, {"A2": day, "A3": "2025-03-01"}))
    assert answers.item_ids.tolist() == ["2025-03-01"]
    with pytest.raises(ValueError, match="date 2025-03-01 and the text '1/3/2025'"):
        read_annotations(save(ROWS, {"A2": day, "A3": "1/3/2025"}))


def test_limits(save, monkeypatch):
    with pytest.raises(ValueError, match="column XFD and row 1,048,576"):
        read_annotations(save(ROWS, {"XFD1048576": " "}))
    assert (
        as_dict(read_annotations(save(ROWS, {"XFD1048576": " "}, far=[[1]]), sheet=0)) == EXPECTED
    )
    styled = b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    assert as_dict(read_annotations(rewritten(save(ROWS), b"</sheetData>", styled))) == EXPECTED
    monkeypatch.setattr(_spreadsheets, "MAX_UNPACKED", 50_000)
    with pytest.raises(ValueError, match="limit is 50,000"):
        read_annotations(save(ROWS * 200))


def test_empty_and_damaged(save):
    with pytest.raises(ValueError, match="is empty"):
        read_annotations(path := save([]))
    path.write_text("item,annotator,labels\n")
    with pytest.raises(ValueError, match="as a workbook"):
        read_annotations(path)


def test_open_document(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, r))}</table:table-row>" for r in ROWS
    )
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert as_dict(read_annotations(path)) == EXPECTED


def test_a_chart_beside_the_answers(save):
    book = openpyxl.load_workbook(path := save(ROWS))
    book.create_chartsheet().add_chart(openpyxl.chart.BarChart())
    book.save(path)
    assert as_dict(read_annotations(path)) == EXPECTED


def test_sheets_about_the_people_and_the_labels_hold_no_answers(save):
    people = [["annotator", "age", "country"], ["A", 31, "DE"], ["B", 22, "DE"]]
    counts = [["label", "count", "share"], ["cat", 1, 0.5], ["dog", 1, 0.5]]
    path = save(ROWS, people=people, counts=counts)
    assert as_dict(read_annotations(path, **io.inspect(path)[0].keywords)) == EXPECTED
    with pytest.raises(ValueError, match="Several sheets"):
        read_annotations(save(ROWS, wide=[["item", "A", "B"], ["p2", "cat", "fox"]]))


def test_an_id_as_a_time_and_as_text(save):
    cells = {"A2": datetime.datetime(2025, 3, 1, 10, 5), "A3": "2025-03-01 10:05"}
    with pytest.raises(ValueError, match="and the text '2025-03-01 10:05'"):
        read_annotations(save(ROWS, cells))


def test_dates_beside_other_days_as_text(save):
    with pytest.raises(ValueError, match="and the text '13/3/2025'"):
        read_annotations(save(ROWS, {"A2": datetime.datetime(2025, 1, 3), "A3": "13/3/2025"}))
