"""Google Forms, Microsoft Forms and Qualtrics."""

import json
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from crowdsets import Annotations, io, read_annotations
from tests.annotations.helpers import as_dict

FAULTS = Path(__file__).parent / "faults"
ITEMS = {"Photo 1": ["cat", "dog"], "Photo 2": ["cat;dog", "dog"], "Photo 3": ["owl", "owl"]}

pytestmark = pytest.mark.filterwarnings("error")


def form(questions):
    return pd.DataFrame({"Timestamp": [1, 2], "Username": ["A", "B"], **questions})


def read(frame, **options):
    return read_annotations(StringIO(frame.to_csv(index=False)), **options)


def test_quizzes():
    answers = read_annotations(FAULTS / "google_quiz.csv")
    assert (len(answers), answers.n_answers) == (10, 300)
    marks = {f"{kind} - {title}": 1 for title in ITEMS for kind in ("Points", "Feedback")}
    quiz = form({"Total points": 3, "Quiz feedback": "", **ITEMS, **marks})
    assert read(quiz.rename(columns={"Timestamp": "Completion time"})) == read(form(ITEMS))


@pytest.mark.parametrize("classes", [None, ["cat", "dog", "owl"]])
def test_questions_about_the_respondent_are_an_error(classes):
    before = {"Einverstanden?": "Ja", "Schon einmal dabei?": ["Ja", "Nein"], "Age": [31, 45]}
    frame = form({**before, **ITEMS, "Any comments?": ["", "cat, I think"]})
    with pytest.raises(ValueError, match=r"'Einverstanden\?'.*items="):
        Annotations.from_wide(frame, classes=classes)
    keywords = io.inspect(StringIO(frame.to_csv(index=False)), classes=classes)[0].keywords
    assert read(frame, **keywords) == read(form(ITEMS))


def test_consent_that_shares_the_items_labels():
    frame = form({"Do you consent to this?": "Yes", "Cat 1?": ["Yes", "No"], "Cat 2?": "No"})
    with pytest.raises(ValueError, match=r"items=\['Cat 1\?', 'Cat 2\?'\]"):
        read(frame)


@pytest.mark.parametrize("title", ["No comment on the price", "I never consent to spam mails"])
def test_an_item_is_not_judged_by_its_title(title):
    assert len(read(form({title: ["cat", "dog"], **ITEMS}))) == 4


def test_items_that_are_called_notes():
    table = {"who": ["A", "B"], "note_1": "x", "note_2": ["y", "z"], "p": "w", "q": ["w", "x"]}
    assert len(Annotations.from_wide(table, annotator="who")) == 4


def test_titles_without_a_pattern_leave_a_stray_in_doubt():
    frame = form({"What a day!": "joy", "My keys are gone": "fear", "Who is there": ["fear", "no"]})
    with pytest.raises(ValueError, match=r"'What a day!' .* items="):
        read(frame)
    assert [len(r.answers) for r in io.inspect(StringIO(frame.to_csv(index=False)))[:2]] == [2, 3]
    assert len(read(frame, classes=["joy", "fear", "no"])) == 3


def test_a_second_question_on_each_item_is_no_item():
    titles = [f"{kind} {n}" for n in (1, 2, 3) for kind in ("Grade of photo", "How sure on")]
    with pytest.raises(ValueError, match=r"'How sure on 1' .* alternates"):
        read(form(dict.fromkeys(titles, ("1", "2"))))


def survey(columns, ids=True):
    """Each column is its title, its import id and its cells."""
    own = {
        "Status": ("Response Type", "status", ["IP Address", "0", "Survey Preview"]),
        "ResponseId": ("Response ID", "_recordId", ["R_1", "R_2", "R_3"]),
        "source": ("source", "source", ["mail"] * 3),
    }
    table = {}
    for name, (title, key, cells) in (own | columns).items():
        key, _, choice = key.partition(":")
        import_id = json.dumps({"ImportId": key} | ({"choiceId": choice} if choice else {}))
        table[name] = [title, *[import_id] * ids, *cells]
    return pd.DataFrame(table)


def test_the_plainest_survey():
    for options in ({}, {"layout": "wide"}):
        answers = read_annotations(FAULTS / "qualtrics.csv", **options)
        assert as_dict(answers) == {
            ("Q1", "R_1"): {"cat", "dog"},
            ("Q1", "R_2"): {"dog"},
            ("Q2", "R_1"): {"cat"},
            ("Q2", "R_2"): {"cat"},
        }


@pytest.mark.parametrize("ids", [True, False])
def test_joined_choices(ids):
    frame = survey(
        {
            "Q1": ("Photo", "QID1", ["fox, red,dog", "-99", "owl"]),
            "Q1_4_TEXT": ("Photo - Other - Text", "QID1_4_TEXT", ["dog", "", ""]),
            "Q2": ("Photo", "QID2", ["", "dog", "owl"]),
            "Q2_DO": ("Photo - Display Order", "QID2_DO", ["dog|owl"] * 3),
        },
        ids,
    )
    answers = read(frame)
    assert as_dict(answers) == {
        ("Q1", "R_1"): {"fox, red", "dog"},
        ("Q1", "R_2"): set(),
        ("Q2", "R_2"): {"dog"},
    }
    assert (answers.left_out["previews and tests"], answers.left_out["text entries"]) == (1, 1)
    assert read(frame, items={"q2": "b.jpg"}).item_ids.tolist() == ["b.jpg"]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("no", ["", "0"])
def test_a_column_for_each_choice(ids, no):
    answers = read(
        survey(
            {
                "Q1_1": ("Photo - one - cat", "QID1:1", ["cat", no, ""]),
                "Q1_5": ("Photo - one - dog", "QID1:5", ["dog", "dog", ""]),
                "Q2_1": ("Photo - two - cat", "QID2:1", ["", "1", ""]),
                "Q2_2": ("Photo - two - fox - red", "QID2:2", ["", no, ""]),
            },
            ids,
        )
    )
    expected = {("Q1", "R_1"): {"cat", "dog"}, ("Q1", "R_2"): {"dog"}, ("Q2", "R_2"): {"cat"}}
    assert as_dict(answers) == expected
    assert set(answers.to_long()["offered"].iloc[-1]) == {"cat", "fox - red"}


def test_a_column_added_to_a_survey():
    frame = survey({"Q1": ("Photo", "QID1", ["cat", "dog", ""])})
    assert read(frame.assign(Remarks="checked")) == read(frame)


def test_rows_of_a_matrix_are_items():
    rows = {"Q1_1": ("Rate - a", "", ["1", "1", ""]), "Q1_2": ("Rate - b", "", ["1", "2", ""])}
    assert read(survey(rows, ids=False)).item_ids.tolist() == ["Q1_1", "Q1_2"]


def test_zero_on_a_scale_is_a_label():
    frame = survey(
        {"Q1": ("Photo", "QID1", ["0", "2", ""]), "Q2": ("Photo", "QID2", ["2", "-99", ""])}
    )
    assert list(as_dict(read(frame)).values()) == [{"0"}, {"2"}, {"2"}]


def test_a_stray_among_the_items_is_in_doubt():
    frame = form({"Photo 0": "cat", "Pick blue, please": "blue", **ITEMS})
    with pytest.raises(ValueError, match="'Pick blue, please'"):
        read(frame)
    with pytest.raises(ValueError, match=r"'Pick blue, please' .* none of the classes"):
        read(frame, classes=["cat", "dog", "owl"])


def test_none_is_an_option_in_a_form():
    assert "None" in read(form({**ITEMS, "Photo 4": ["None", "cat"]})).classes


@pytest.mark.parametrize("status", ["Offline Survey Preview", "17", "EX Spam", "40"])
def test_responses_that_are_no_respondents(status):
    frame = survey({"Q1": ("Photo", "QID1", ["cat", "dog", "owl"])})
    assert read(frame.replace({"Survey Preview": status})).classes.tolist() == ["cat", "dog"]


@pytest.mark.parametrize("recode", ["-999", "0", "77", "-1"])
@pytest.mark.parametrize("ticks", [("cat", "dog"), ("1", "1")])
def test_any_integer_recodes_a_box(recode, ticks):
    cat = ("Photo - cat", "QID1:1", [ticks[0], recode, ""])
    frame = survey({"Q1_1": cat, "Q1_2": ("Photo - dog", "QID1:2", [ticks[1], recode, ""])})
    assert list(as_dict(read(frame)).values()) == [{"cat", "dog"}, set()]
    joined = survey(
        {"Q1": ("Photo", "QID1", ["cat,dog", recode, ""]), "Q2": ("Photo", "QID2", ["cat"] * 3)}
    )
    assert as_dict(read(joined))["Q1", "R_2"] == set()


def test_a_choice_that_is_also_the_recode():
    columns = {f"Q1_{n + 4}": (f"Legs - {n}", f"QID1:{n + 4}", [f"{n}", "0", ""]) for n in (0, 2)}
    with pytest.raises(ValueError, match="0 is both a choice"):
        read(survey(columns))


@pytest.mark.parametrize("cells", [["under $1,000", "over $2,000"], ["red,green", "blue"]])
def test_choices_that_hold_a_comma(cells):
    frame = survey({"Q1": ("Photo", "QID1", [*cells, ""])})
    with pytest.raises(ValueError, match="one that holds a comma"):
        read(frame)
    for options in ({"sep": None}, {"classes": cells}):
        assert list(as_dict(read(frame, **options)).values()) == [{cell} for cell in cells]


def test_a_comma_before_a_space_is_part_of_the_choice():
    cells = ["Yes, often", "Yes, seldom"]
    assert read(survey({"Q1": ("Photo", "QID1", [*cells, ""])})).classes.tolist() == cells


def test_boxes_and_a_matrix_in_an_older_export():
    text = (
        "ResponseID,Q1_1,Q1_2,Q2_1,Q2_2,Q3_TEXT\n"
        "ResponseID,Which?-sea-lion,Which?-cat,Rate-a,Rate-b,Why?\n"
        + ",".join(
            f"{{'ImportId': '{key}'}}"
            for key in ["responseId", "QID1-1", "QID1-2", "QID2-1", "QID2-2", "QID3-TEXT"]
        )
        + "\nR_a,1,-99,1,2,so\nR_b,1,1,2,-99,\n"
    )
    boxes = read_annotations(StringIO(text), items=["Q1"])
    assert list(as_dict(boxes).values()) == [{"sea-lion"}, {"sea-lion", "cat"}]
    assert list(as_dict(read_annotations(StringIO(text), question="Q2")).values()) == [
        {"1"},
        {"2"},
        {"2"},
    ]


@pytest.mark.parametrize(("cell", "n_answers"), [("77", 3), ("-1", 3), ("-999", 3), ("0", 4)])
def test_a_number_among_single_choices_in_words(cell, n_answers):
    cells = {
        "Q1": ("Photo", "QID1", ["few", cell, ""]),
        "Q2": ("Photo", "QID2", ["few", "many", ""]),
    }
    assert read(survey(cells)).n_answers == n_answers


def test_numbers_that_are_choices_beside_tick_boxes():
    cells = {"Q1": ("Photo", "QID1", ["1,more", "2", ""]), "Q2": ("Photo", "QID2", ["1", "2", ""])}
    assert list(as_dict(read(survey(cells))).values()) == [{"1", "more"}, {"2"}, {"1"}, {"2"}]


def test_a_loop_is_known_by_its_ids():
    def columns(key):
        return {
            f"A{n}_{q}": (f"Photo {n}", key.format(n=n, q=q), ["1", "2", ""])
            for n in (1, 2)
            for q in (5, 6)
        }

    loop = survey(columns("x{n}_QID{q}"))
    with pytest.raises(ValueError, match="a loop has several questions"):
        read(loop)
    assert read(loop, question="5").item_ids.tolist() == ["A1_5", "A2_5"]
    assert len(read(survey(columns("QID{n}_{q}")))) == 4
