"""Exports that are easily misread, each with its right reading, and others of their kinds."""

import json
import zipfile
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from crowdsets import io, read_annotations
from tests.annotations.helpers import as_dict, sets
from tests.io.test_platforms import annotation, as_csv, as_json, assignment, line, task

FAULTS = Path(__file__).parent / "faults"

pytestmark = pytest.mark.filterwarnings("error")


def offers(answers):
    return [set(cell) for cell in answers.to_long()["offered"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("argilla_hub.parquet", {("r1", "u1"): {"cat"}}),
        ("argilla_nothing*", {("r1", "u1"): {"cat"}, ("r1", "u2"): set(), ("r1", "u3"): set()}),
        ("argilla_ranking.json", {("r1", "u1"): {"cat"}, ("r1", "u2"): {"dog"}}),
        ("label_studio_nested.json", {(1, 1): {"pet > cat", "pet > dog"}}),
        ("label_studio_nested_min.json", {(1, 1): {"pet > cat"}, (1, 2): {"pet > dog"}}),
        ("label_studio_per_image.json", {((1, 0), 1): {"cat"}, ((1, 1), 1): {"dog"}}),
        ("*text_area.json", {(0, 1): {"cat"}, (1, 2): {"dog"}, (2, 1): {"cat"}, (3, 2): {"dog"}}),
        ("mturk_free_text.csv", {("h", "w"): {"cat"}, ("h", "v"): {"dog"}}),
        ("mturk_named_boxes.csv", {("h", "w"): {"cat"}}),
        ("prodigy_old_versions.jsonl", {(1, "d-al"): {"a"}}),
        ("prodigy_round?.jsonl", {(1, "al"): {"a"}, (2, "al"): {"b"}}),
        ("prodigy_same_text.jsonl", {(1, "d-al"): {"unknown (1)"}, (1, "d-bo"): {"unknown (3)"}}),
        ("toloka_checkbox_group.tsv", {("t", "w"): {"cat", "dog"}}),
        ("zooniverse_*uary.csv", {("9", "not-logged-in-bbbb"): {"cat"}, ("9", "ann"): {"dog"}}),
    ],
)
def test_read_right(name, expected):
    assert as_dict(read_annotations(sorted(FAULTS.glob(name)))) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("label_studio_per_region.json", "Left out: 2 choices on regions"),
        ("zooniverse_per_mark.csv", "Left out: 2 answers about a mark"),
        ("workbook_long_numeric_ids.xlsx", "only 15 digits"),
        ("qualtrics_values_label_and_confidence.csv", "question=: 'Q1', 'Q2'"),
        ("wide_with_text.csv", r"annotators=\['r1', 'r2'\]"),
        ("zooniverse_text.csv", "no sure question.* question=: 'T0'"),
    ],
)
def test_refused(name, message):
    with pytest.raises(ValueError, match=message):
        read_annotations(FAULTS / name)


@pytest.mark.parametrize(
    ("name", "n_items", "n_answers", "classes"),
    [
        ("argilla_fields_none.json", 2, 4, "x y"),
        ("argilla_flat.csv", 3, 6, "x y"),
        ("doccano_16_meta.zip", 3, 6, "cat dog fox"),
        ("doccano_pipe_in_label.zip", 3, 6, "a|b c d"),
        ("qualtrics_blank_question_becomes_item.csv", 3, 9, "cat dog fox"),
        ("qualtrics_single_-99.csv", 3, 10, "cat dog fox"),
        ("qualtrics_single_quoted_ids.csv", 2, 4, "1 2"),
        ("redcap_checkbox_label.csv", 2, 4, "Cat Dog"),
        ("workbook_duration.xlsx", 2, 4, "cat dog fox"),
    ],
)
def test_counts(name, n_items, n_answers, classes):
    answers = read_annotations(FAULTS / name)
    assert (len(answers), answers.n_answers) == (n_items, n_answers)
    assert answers.classes.tolist() == classes.split()


def test_qualtrics_recodes():
    answers = read_annotations(FAULTS / "qualtrics_split_recode_-999.csv")
    assert sets(answers) == [{"cat"}] * 3 + [{"dog"}, {"dog", "fox"}, {"dog"}]
    answers = read_annotations(FAULTS / "qualtrics_labels_zero_is_a_choice.csv", items=["Q1"])
    assert sets(answers) == [{"0"}] * 3 + [{"1"}]


def test_redcaps_flag_is_no_class():
    path = FAULTS / "redcap_complete_flag.csv"
    with pytest.raises(ValueError, match=r"'review_complete' .* not a class"):
        read_annotations(path, item="record_id")
    assert io.inspect(path)[0].answers.classes.tolist() == ["seen___1", "seen___2"]


def test_label_studio_keeps_the_real_annotation():
    assert sets(read_annotations(FAULTS / "label_studio_auto_empty_completion.json")) == [{"x"}] * 4


def test_label_studio_on_each_persons_own_server():
    paths = sorted(FAULTS.glob("label_studio_own_server_?.csv"))
    with pytest.raises(ValueError, match="annotator_from_file=True"):
        read_annotations(paths)
    assert read_annotations(paths, annotator_from_file=True).n_answers == 8

    def uploaded(order):
        frames = [pd.read_csv(path) for path in paths]
        frames[0]["image"] = "/data/upload/1/0a1b2c3d-" + frames[0]["image"]
        frames[1]["image"] = "/data/upload/7/99887766-" + frames[1]["image"].to_numpy()[order]
        return [StringIO(frame.to_csv(index=False)) for frame in frames]

    assert len(read_annotations(uploaded([0, 1, 2, 3]), annotator_from_file=True)) == 4
    with pytest.raises(ValueError, match="number their items differently"):
        read_annotations(uploaded([3, 2, 1, 0]), annotator_from_file=True)
    answers = read_annotations(uploaded([3, 2, 1, 0]), item="image", annotator_from_file=True)
    assert as_dict(answers)["img0.jpg", "file 2"] == {"dog"}


@pytest.mark.parametrize("text", ["item,labels\n1,cat\n", "id,text,label\n1,a,cat\n"])
def test_one_file_under_two_names_is_not_two_annotators(tmp_path, text):
    (tmp_path / "ann.csv").write_text(text)
    (tmp_path / "bea.csv").symlink_to(tmp_path / "ann.csv")
    with pytest.raises(ValueError, match="are one file"):
        read_annotations(sorted(tmp_path.iterdir()), annotator_from_file=True)


def test_deleted_users_stay_apart():
    answers = read_annotations(FAULTS / "label_studio_deleted_users.json")
    assert (sets(answers), len(answers.annotator_ids)) == ([{"cat", "fox"}, {"dog"}], 2)
    gone = [annotation(None, extra={"id": number}, a=["x"]) for number in (1, 2)]
    assert read_annotations(as_json(task(*gone))).n_answers == 2


def result(control, value, **extra):
    return {"from_name": control, "value": value, **extra}


def test_label_studio_images_and_regions_beside_the_whole_task():
    results = [
        result("each", {"choices": ["cat"]}, item_index=1),
        result("all", {"choices": ["sharp"]}),
        result("box", {"ranges": [[1, 2]]}, id="r"),
        result("all", {"choices": ["of the box"]}, id="r"),
    ]
    record = task({"completed_by": 1, "result": results}, image=["a.jpg", "b.jpg", "c.jpg"])
    whole = read_annotations(as_json(record), labels="all")
    assert (as_dict(whole), whole.left_out) == ({(1, 1): {"sharp"}}, {"choices on regions": 1})
    assert sets(read_annotations(as_json(record), question="each")) == [set(), {"cat"}, set()]


def flat(*cells):
    rows = [{"id": 1, "annotator": n, "annotation_id": n, "t": c} for n, c in enumerate(cells)]
    texts = [{**r, "t": r["t"] if isinstance(r["t"], str) else json.dumps(r["t"])} for r in rows]
    return as_json(*rows), as_csv(*texts)


def test_label_studio_flat_lists():
    for source in flat(["pet", "cat"], {"choices": [["pet", "dog"], ["fox"]]}):
        assert sets(read_annotations(source)) == [{"pet > cat"}, {"pet > dog", "fox"}]
    for source in (*flat(["cat", "dog"], ["dog", "cat"]), *flat(["a", {"choices": ["b", "c"]}])):
        with pytest.raises(ValueError, match="several images or regions"):
            read_annotations(source)
    row = {"id": 1, "annotator": 1, "annotation_id": 1, "t": ["cat", "dog"]}
    for beside in ({"images": ["a.jpg", "b.jpg"]}, {"box": [{"x": 1}, {"x": 2}]}):
        with pytest.raises(ValueError, match="several images or regions"):
            read_annotations(as_json(row | beside), question="t")
    for source in flat([{"radiusX": 1, "choices": ["cat"]}]):
        with pytest.raises(ValueError, match="1 choices on regions"):
            read_annotations(source)


def test_prodigy_options_per_line_are_offers():
    lines = line(["cat", "dog"], [1]), line(["owl", "fox"], [], _input_hash=2)
    answers = read_annotations(as_json(*lines))
    assert (sets(answers), offers(answers)) == ([{"dog"}, set()], [{"cat", "dog"}, {"fox", "owl"}])
    assert not read_annotations(as_json(*lines), offered=None).has_offers
    assert not read_annotations(as_json(lines[0]), classes=["dog"]).has_offers


def test_prodigy_accepts_and_rejects_labels():
    verdicts = [("cat", "accept"), ("dog", "reject"), ("fox", "ignore")]
    lines = [line([], [], label=label, answer=verdict) for label, verdict in verdicts]
    answers = read_annotations(as_json(*lines, line([], [], "B", label="fox", answer="reject")))
    assert as_dict(answers) == {(1, "B"): set(), (1, "set-ann"): {"cat"}}
    assert (offers(answers), answers.left_out) == ([{"fox"}, {"cat", "dog"}], {"ignored": 1})
    assert not answers.to_long()["offer_is_closed"].any()


@pytest.mark.parametrize(
    ("files", "people"),
    [
        ([["my-r1-al", "my-r1-mary-jo"], ["my-r2-al", "my-r2-mary-jo"]], ["al", "mary-jo"]),
        ([["r1-mary-jo", "r1-sara-jo"], ["r2-mary-jo"]], ["mary-jo", "sara-jo"]),
        ([["d-mary-jo"], ["d-sara-jo"]], ["d-mary-jo", "d-sara-jo"]),
        ([["d-ann", "d-mary-ann"]], ["d-ann", "d-mary-ann"]),
    ],
)
def test_prodigy_sessions(files, people):
    def item(session):
        return 2 if "r2" in session else 1

    sources = [as_json(*(line("xy", [0], s, _input_hash=item(s)) for s in own)) for own in files]
    assert read_annotations(sources).annotator_ids.tolist() == people


def test_mturk_boxes_that_a_hit_lacks_were_not_offered():
    boxes = {"t.cat": "true", "t.dog": "false", "t.fox": ""}
    rows = assignment("A", **boxes), assignment("B", **boxes | {"t.fox": "false"})
    assert offers(read_annotations(as_csv(*rows))) == [{"cat", "dog"}, {"cat", "dog", "fox"}]


def test_mturk_slots_are_never_united():
    boxes = {f"{c}{n}.{c}{n}": str(c == "cat") for c in ("cat", "dog") for n in range(300)}
    row = assignment("A", **boxes) | {f"Input.url{n}": f"{n}.jpg" for n in range(300)}
    with pytest.raises(ValueError, match=r"question='checkboxes {n}'.*'Input.url{n}'") as error:
        read_annotations(as_csv(row))
    assert len(str(error.value)) < 1000
    answers = read_annotations(as_csv(row), question="checkboxes 7", item="url7")
    assert as_dict(answers) == {("7.jpg", "A"): {"cat"}}
    row["Input.url299"] = ""
    answers = read_annotations(as_csv(row), question="checkboxes {n}", item="url{n}")
    assert as_dict(answers) == {(f"{n}.jpg", "A"): {"cat"} for n in range(299)}
    assert answers.left_out == {"slots without an item": 1}


def test_mturk_slots_of_single_choices():
    inputs = {"Input.text_1": "purrs", "Input.text_2": "barks"}
    rows = [assignment(who, pet1="cat", pet2=pet) | inputs for who, pet in ["Ad", "Be"]]
    keywords = io.inspect(as_csv(*rows))[0].keywords
    assert sets(read_annotations(as_csv(*rows), **keywords)) == [{"cat"}, {"cat"}, {"d"}, {"e"}]
    unnamed = [assignment(who, pet1="cat", pet2="dog") for who in "AB"]
    with pytest.raises(ValueError, match=r"question='pet{n}' reads all"):
        read_annotations(as_csv(*unnamed))
    by_hit = read_annotations(as_csv(*rows), question="pet{n}")
    assert by_hit.item_ids.tolist() == [("H", "1"), ("H", "2")]


def test_mturk_a_pipe_in_text_does_not_make_the_question():
    rows = assignment("A", t="cat", why="x|y"), assignment("B", t="cat", why="")
    with pytest.raises(ValueError, match=r"'t'.*'why'"):
        read_annotations(as_csv(*rows))


def test_zooniverse_transcriptions_are_not_the_question():
    def row(number, person):
        tasks = [
            {"task": "T0", "value": f"word{number % 5}", "task_label": "Type it"},
            {"task": "T1", "task_label": "Which?", "value": "cat"},
        ]
        return {"user_name": person, "subject_ids": number, "annotations": json.dumps(tasks)}

    answers = read_annotations(as_csv(*(row(n, person) for n in range(20) for person in "AB")))
    assert (answers.classes.tolist(), answers.n_answers) == (["cat"], 40)


def test_zooniverse_exports_pasted_together():
    january, february = (pd.read_csv(path) for path in FAULTS.glob("zooniverse_*uary.csv"))
    later = february[:1].assign(classification_id=3, subject_ids=10)
    answers = read_annotations(StringIO(pd.concat([january, february, later]).to_csv()))
    assert (answers.n_answers, len(answers.annotator_ids)) == (3, 2)


def test_argilla_parquet_with_gaps(tmp_path):

    table = {
        "id": ["r", "s"],
        "t.responses": [[["cat"], None, None], None],
        "t.responses.users": [["A", "B", "C"], None],
        "t.responses.status": [["submitted", "submitted", "discarded"], None],
    }
    pd.DataFrame(table).to_parquet(tmp_path / "a.parquet")
    assert as_dict(read_annotations(tmp_path / "a.parquet")) == {
        ("r", "A"): {"cat"},
        ("r", "B"): set(),
    }


def test_toloka_groups():
    cells = ['{"cat":true\\,"dog":false}', "{}", ""]
    rows = [
        {"ASSIGNMENT:task_id": 1, "ASSIGNMENT:worker_id": n, "OUTPUT:r": c, "OUTPUT:comment": "hm"}
        for n, c in enumerate(cells)
    ]
    assert sets(read_annotations(as_csv(*rows))) == [{"cat"}, set(), set()]


def test_doccano(tmp_path):
    assert sets(read_annotations(FAULTS / "doccano_member.csv"))[0] == {"cat", "dog"}
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("admin.jsonl", "")
        for name, cells in {"ann": [["cat", "C#"], []], "bea": [["cat"], ["dog"]]}.items():
            rows = [
                {"id": n, "text": "ab"[n], "label": c, "Comments": []} for n, c in enumerate(cells)
            ]
            archive.writestr(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
    answers = read_annotations(path)
    assert as_dict(answers) == {(0, "ann"): {"cat", "C#"}, (0, "bea"): {"cat"}, (1, "bea"): {"dog"}}
    assert answers.left_out == {"blank cells": 1}
    assert as_dict(io.read_doccano(path, blank="empty"))[1, "ann"] == set()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["id,text,label\n1,a,x\n", "id,text,label\n2,a,x\n"], "number their items differently"),
        (["id,text,label\n1,a,C#\n"], "Export as JSONL"),
        (['{"id": 1, "text": "a", "label": [[0, 1, "X"]]}'], "marks spans"),
        (["id,text,label,user\n1,a,x,A\n2,a,y,B\n"], "no column 'annotator'"),
    ],
)
def test_not_to_be_read_as_doccano(texts, message):
    with pytest.raises(ValueError, match=message):
        read_annotations(map(StringIO, texts))


def test_arguments_decide_between_a_table_and_an_export():
    text = "id,text,label\n1,a,\n"
    plain = read_annotations(StringIO(text + "2,b,x\n"), item="id", annotator_from_file=True)
    assert plain.n_answers == 2
    with pytest.raises(ValueError, match="read_argilla, to which time= does not apply"):
        read_annotations(FAULTS / "argilla_ranking.json", time="at")
    path = FAULTS / "mturk_free_text.csv"
    assert read_annotations(path, labels="Answer.tags") == read_annotations(path)


def test_mturk_plain_check_boxes_and_ticks_in_a_text_field():
    rows = assignment("A", cat="on", dog="on"), assignment("B", cat="", dog="")
    assert sets(read_annotations(as_csv(*rows))) == [{"cat", "dog"}, set()]
    rows = assignment("A", t="cat|dog"), assignment("B", t="cat"), assignment("C", t="{}")
    assert sets(read_annotations(as_csv(*rows))) == [{"cat", "dog"}, {"cat"}, set()]


def test_words_that_never_recur_are_no_question():
    with pytest.raises(ValueError, match="no sure question"):
        read_annotations(as_csv(*(assignment(n, t=f"word{n}") for n in range(8))))


def test_toloka_a_group_goes_before_text():
    row = {"ASSIGNMENT:task_id": 1, "ASSIGNMENT:worker_id": 1, "OUTPUT:why": "it purrs"}
    assert sets(read_annotations(as_csv(row | {"OUTPUT:r": '{"cat":true}'}))) == [{"cat"}]
