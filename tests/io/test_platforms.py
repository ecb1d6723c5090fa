import json
from io import StringIO

import pandas as pd
import pytest

from crowdsets import io
from tests.annotations.helpers import as_dict, sets

pytestmark = pytest.mark.filterwarnings("error")


def as_json(*records):
    return StringIO(json.dumps(records))


def as_csv(*rows):
    return StringIO(pd.DataFrame(rows).to_csv(index=False))


def annotation(person, *, day=1, extra=(), **controls):
    result = [{"from_name": name, "value": {"choices": ticks}} for name, ticks in controls.items()]
    return {
        "completed_by": person,
        "result": result,
        "updated_at": f"2025-03-0{day}",
        **dict(extra),
    }


def task(*annotations, number=1, image="a.jpg"):
    return {"id": number, "data": {"image": image}, "annotations": annotations}


def test_label_studio_non_answers():
    cancelled, rejected = {"was_cancelled": True}, {"reviews": [{"accepted": False}]}
    people = [
        annotation(1, extra=cancelled),
        annotation(2),
        annotation(3, animals=["dog"], extra=cancelled),
    ]
    alone = io.read_label_studio(as_json(task(*people)))
    assert as_dict(alone) == {(1, 2): set()}
    assert alone.left_out == {"cancelled": 2}
    people += [annotation(4, animals=["cat"]), annotation(5, animals=["cat"], extra=rejected)]
    answers = io.read_label_studio(as_json(task(*people), task(number=2)))
    assert as_dict(answers) == {(1, 2): set(), (1, 4): {"cat"}}
    assert answers.left_out == {"cancelled": 2, "rejected": 1, "tasks without annotations": 1}


def test_label_studio_overlapping_files_go_by_time():
    newer = task(annotation(1, day=2, animals=["dog"]))
    older = task(annotation(1, animals=["cat"]), annotation(2, animals=["fox"]))
    assert sets(io.read_label_studio([as_json(newer), as_json(older)])) == [{"dog"}, {"fox"}]


def test_label_studio_several_controls():
    both = task(annotation(1, animals=["cat"], quality=["sharp"]), annotation(2, quality=["dim"]))
    with pytest.raises(ValueError, match=r"question=: 'animals'.*'quality'"):
        io.read_label_studio(as_json(both))
    with pytest.raises(ValueError, match=r"no question 'pets'.*'animals'"):
        io.read_label_studio(as_json(both), question="pets")
    assert sets(io.read_label_studio(as_json(both), question="animals")) == [{"cat"}, set()]


@pytest.mark.parametrize("other", [{"number": 2}, {"image": "b.jpg"}])
def test_label_studio_projects_number_their_tasks_differently(other):
    def projects():
        return [
            as_json(task(annotation(1, a=["x"]))),
            as_json(task(annotation(2, a=["x"]), **other)),
        ]

    with pytest.raises(ValueError, match=r"item=.*'data\.image'"):
        io.read_label_studio(projects())
    assert len(io.read_label_studio(projects(), item="image")) == 1 + ("image" in other)


def test_label_studio_leaves_must_differ():
    paths = [["Suspect", "Injured"], ["Victim", "Injured"]]
    given = {"completed_by": 1, "result": [{"from_name": "t", "value": {"taxonomy": paths}}]}
    assert sets(io.read_label_studio(as_json(task(given)))) == [
        {"Suspect > Injured", "Victim > Injured"}
    ]
    with pytest.raises(ValueError, match="end in the same name"):
        io.read_label_studio(as_json(task(given)), taxonomy="leaf")


def test_label_studio_flat_rows():
    rows = [
        (1, "a.jpg", "1", "a|b"),
        (1, "a.jpg", "2", ""),
        (2, "b.jpg", "1", "a|b"),
        (3, "c.jpg", "", ""),
    ]
    records = [dict(zip(("id", "image", "annotator", "pet"), row, strict=True)) for row in rows]
    answers = io.read_label_studio(as_csv(*records))
    assert sets(answers) == [{"a|b"}, set(), {"a|b"}]
    assert answers.left_out == {"tasks without annotations": 1}
    with pytest.raises(ValueError, match="no sure question"):
        io.read_label_studio(as_csv(*({**record, "pet": ""} for record in records)))


def assignment(worker, time="Sat Mar 01 11:01:00 PST 2025", **answers):
    row = {"HITId": "H", "WorkerId": worker, "AssignmentStatus": "Submitted", "SubmitTime": time}
    return {**row, "Input.url": "a.jpg", **{f"Answer.{k}": v for k, v in answers.items()}}


def test_mturk_picks_the_tick_boxes_and_the_latest():
    late = assignment("A", "Tue Apr 01 09:00:00 PDT 2025", pets="cat|dog", comment="fun, thanks")
    answers = io.read_mturk(as_csv(late, assignment("A", pets="fox", comment="{}")), item="url")
    assert as_dict(answers) == {("a.jpg", "A"): {"cat", "dog"}}


def test_mturk_several_questions():
    row = assignment("A", pets="cat|dog", **{"size.big": "true", "size.small": "false"})
    with pytest.raises(ValueError, match=r"'pets'.*'size'"):
        io.read_mturk(as_csv(row))
    answers = io.read_mturk(as_csv(row), question="size")
    assert (sets(answers), answers.classes.tolist()) == ([{"big"}], ["big", "small"])


def line(options, accept, person="set-ann", **extra):
    offered = [{"id": at, "text": text} for at, text in enumerate(options)]
    return {
        "_input_hash": 1,
        "options": offered,
        "accept": accept,
        "answer": "accept",
        "_annotator_id": person,
        **extra,
    }


def test_prodigy_options_drift():
    lines = line(["cat", "dog"], [0], "A"), line(["fox", "cat", "dog"], [0], "B")
    assert sets(io.read_prodigy(as_json(*lines))) == [{"cat"}, {"fox"}]
    assert sets(io.read_prodigy(as_json(lines[0]), classes=[0, 1])) == [{0}]


def test_prodigy_several_questions_on_one_input():
    lines = line(["cat", "dog", "other"], [0]), line(["day", "night", "other"], [0])
    with pytest.raises(ValueError, match="several questions"):
        io.read_prodigy(as_json(*lines))
    assert sets(io.read_prodigy(as_json(*lines), question="night")) == [{"day"}]


def test_prodigy_unnamed_sessions_are_the_files_person(tmp_path):
    for name in ("ann", "bea"):
        lines = [
            line("xy", [at], f"2025-03-0{2 - at}_10-00-00", _timestamp=2 - at) for at in (0, 1)
        ]
        lines += [line("xy", [1], answer="reject"), line("xy", [1], versions=[])]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    answers = io.read_prodigy(tmp_path.iterdir())
    assert as_dict(answers) == {(1, "ann"): {"x"}, (1, "bea"): {"x"}}
    assert answers.left_out == {"rejected": 2, "decisions of a reviewer": 2}


def classification(user, value, workflow=1, version="1.10", key="T0"):
    combo = [
        {"task": "T9", "value": [{"task": key, "task_label": f"Which {key}?", "value": value}]}
    ]
    row = {"user_name": user, "workflow_id": workflow, "workflow_version": version}
    return {**row, "annotations": json.dumps(combo), "subject_ids": 5}


def test_zooniverse_workflows_and_missing_tasks():
    rows = [
        classification("A", ["cat"]),
        classification("B", []),
        classification("C", "day", key="T1"),
        classification("D", ["red"], workflow=2),
    ]
    with pytest.raises(ValueError, match=r"workflows '1', '2'.*workflow="):
        io.read_zooniverse(as_csv(*rows))
    answers = io.read_zooniverse(as_csv(*rows), workflow=1, question="Which T0?")
    assert as_dict(answers) == {("5", "A"): {"cat"}, ("5", "B"): set()}
    assert list(answers.left_out.values()) == [1, 1]


def test_zooniverse_versions():
    rows = classification("A", ["GRFF"]), classification("B", ["GIRAFFE"], version="1.1")
    with pytest.warns(UserWarning, match="version="):
        io.read_zooniverse(as_csv(*rows))
    assert sets(io.read_zooniverse(as_csv(*rows), version="1.10")) == [{"GRFF"}]
    with pytest.raises(ValueError, match="by position"):
        io.read_zooniverse(as_csv(classification("A", [0]), classification("B", [0], version="2")))


def test_argilla_statuses_and_other_questions():
    def responses(name, values):
        statuses = ["submitted", "draft"]
        return {
            f"{name}.responses": values,
            f"{name}.responses.users": ["A", "B"],
            f"{name}.responses.status": statuses,
        }

    record = {"id": "r", **responses("pets", [["cat"], ["dog"]]), **responses("note", ["ok", "no"])}
    answers = io.read_argilla(as_json(record, {"id": "s", "pets.responses.users": None}))
    assert as_dict(answers) == {("r", "A"): {"cat"}}
    assert answers.left_out == {"draft": 1, "records without responses": 1}


def test_mturk_classifier_labels_that_look_like_boxes():
    rows = assignment("A", **{"kind.label": "0"}), assignment("B", **{"kind.label": "1"})
    assert sets(io.read_mturk(as_csv(*rows))) == [{"0"}, {"1"}]


def test_prodigy_an_option_of_both_questions_names_neither():
    lines = line(["cat", "dog", "other"], [0]), line(["day", "night", "other"], [0])
    with pytest.raises(ValueError, match="several questions"):
        io.read_prodigy(as_json(*lines), question="other")


def test_prodigy_a_question_takes_the_versions_of_its_list():
    lines = line(["cat", "dog"], [0]), line(["day", "night"], [0])
    later = line(["cat", "dog", "fox"], [2], "B")
    assert sets(io.read_prodigy(as_json(*lines, later), question="fox")) == [{"fox"}, {"cat"}]


def test_the_shared_keywords_reach_a_platforms_reader(tmp_path):
    row = assignment("A", pets="café") | {"Input.team": "red"}
    (path := tmp_path / "ann.csv").write_text(as_csv(row).read(), encoding="cp1252")
    for options, person in [({"annotator": "team"}, "red"), ({"annotator_from_file": True}, "ann")]:
        for reader in (io.read_mturk, io.read_annotations):
            assert as_dict(reader(path, encoding="cp1252", **options)) == {("H", person): {"café"}}
