"""Qualtrics: a row per response, below the columns' names, their titles and their import ids."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import Records, build
from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.marks import WIDE, name_cells, without_markers
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.strays import check_columns
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io._exports import documented
from crowdsets.io._files import files, read_table

_OWN = re.compile(
    r"(response(id|set)|(start|end|recorded)date|status|ipaddress|progress|duration.*|finished"
    r"|recipient.*|external(data)?reference|location.*|distributionchannel|userlanguage)"
)
# In a loop, or a row of a matrix. Older exports have single quotes, and hyphens.
_QUESTION_ID = re.compile(r"""["'](\w+_)?QID\d+([-#_]x?\d+)*["']""")
_NO_CHOICE = re.compile(r".*_(TEXT|DO(_.*)?|RANK|(First|Last) Click|Page Submit|Click Count)")
# The kinds of response that are not a respondent's, as text and as numbers.
_PREVIEWS = {"survey preview", "survey test", "offline survey preview", "1", "2", "17"}
_SPAM = {"spam", "survey preview spam", "imported spam", "ex spam", "8", "9", "12", "40"}
_INTEGER = re.compile(r"-?\d+")
_BARE_COMMA = re.compile(r",(?!\s)")  # joins choices, while one within a choice has a space


class _Question(NamedTuple):
    title: str
    columns: dict[int, str]  # with the choice that each stands for; one column of choices has ""
    looped: bool


def header_rows(table: InputTable) -> int:
    """How many rows stand between the names and the responses: 0 unless Qualtrics wrote it."""
    ids = [table.column(at).at(slice(3)) for at in table.matches("ResponseId")]
    first = [str(cell) for column in ids[:1] for cell in column if cell]
    titled = [cell.startswith("R_") for cell in first[:2]] == [False, True]  # a workbook has no ids
    return next((at for at, cell in enumerate(first, 1) if "ImportId" in cell), int(titled))


@documented
def read_qualtrics(
    path: Any, *, items: Any = None, question: str | None = None, **options: Any
) -> Annotations:
    """Read a Qualtrics export (CSV, TSV or Excel) in which each question is an item.

    A question is one column of joined choices, or a column for each choice. A blank is no answer.
    A recode for "seen but unanswered" is an empty answer to tick boxes, and no answer to a single
    choice. Previews, tests, spam and text entries are left out.

    Parameters
    ----------
    path : path or list of paths
    items : list or dict, optional
        The questions that are items, such as ``["Q3", "Q4"]``; a dict also renames them. Needed
        if some may be none, as those about the respondent.
    question : str, optional
        In place of `items`, a question of a loop or a matrix: ``"Q1"`` takes ``1_Q1``, ``2_Q1``
        and so on, or ``Q1_1``, ``Q1_2``.
    annotator : str, default="ResponseId"
    encoding : str, default="utf-8"
        Qualtrics writes TSV files in ``"utf-16"``.
    """
    annotator, encoding = options.pop("annotator", "ResponseId"), options.pop("encoding", "utf-8")
    settings = Options.of({"repeats": "last", **options})
    tables = (read_table(file, ["ResponseId"]) for file in files(path, encoding))
    parts = [_records(table, items, question, annotator, settings) for table in tables]
    return Annotations(*build(Records.join(parts), settings))


def _records(table: InputTable, items: Any, asked: Any, person: Any, options: Options) -> Records:
    table.drop_non_answers(table.matches("ResponseId"))
    if not (n_rows := header_rows(table)):
        raise ValueError(f"{table.source} lacks Qualtrics' ResponseId or its row of titles.")
    person = table.locate(person, "annotator")
    heads = {at: table.column(at).at(slice(n_rows)) for at in range(len(table.names))}
    del heads[person]
    table.leave_out(np.arange(len(table)) < n_rows, None)
    for at in table.matches("Status"):
        table.leave_out(table.holds(at, _PREVIEWS), "previews and tests")
        table.leave_out(table.holds(at, _SPAM), "marked as spam")
    questions = _questions(table, heads, listed(items))
    items = _family(questions, asked, table.source) if items is None else items
    survey = InputTable(list(questions), table.fetch, len(table), source=table.source)
    places, names = survey.choose(items, "items", [])
    chosen = {name: questions[survey.names[at]] for at, name in zip(places, names, strict=True)}
    whole = {name: min(q.columns) for name, q in chosen.items() if not any(q.columns.values())}
    ticks, cells, offers = _ticks(table, list(whole.values()), options), {}, {}
    for name, question in chosen.items():
        if name in whole:
            cells[name] = table.column(whole[name]).map(lambda text: ticks.get(text, text))
        else:
            cells[name], offers[name] = _choice_columns(table, question)
    if items is None:
        cells = {name: own for name, own in cells.items() if not own.blank().all()}
        table.left_out["columns without an answer"] += len(chosen) - len(cells)
        titles = {name: own.title for name, own in chosen.items()}
        check_columns(cells, titles, "items", table.source, options.classes)
    if not cells:
        raise ValueError(f"There are no answers: {table.source} has no question with choices.")
    answers, gaps = without_markers(list(cells.values()), options, table.source, by_tool=False)
    people, ended = table.ids([person], "annotator"), table.matches("RecordedDate", "EndDate")
    time = table.column(ended[-1]) if ended else None
    parts = [
        Records(Coded.constant(name, len(table)), people, own, time, offered=offers.get(name))
        for name, own in zip(cells, answers, strict=True)
    ]
    records = replace(Records.join(parts), left_out=table.left_out, separators=(",",))
    return replace(records, merged=gaps, clues=Counter([WIDE]))


def _questions(table: InputTable, heads: dict[int, Any], named: list[Any]) -> dict[str, _Question]:
    """The questions with choices. Columns of one stem are one question if each is a choice."""
    stems: defaultdict[str, dict[int, str]] = defaultdict(dict)
    matrices, loops = {""}, set()
    for at, (title, *ids) in heads.items():
        name, key = str(table.names[at]), "".join(ids)
        # Without ids, embedded data is known by having no title of its own.
        own = _OWN.fullmatch(header_key(name)) or _NO_CHOICE.fullmatch(name) or title == name
        if not (name in named or (_QUESTION_ID.search(key) if ids else not own)):
            table.left_out["text entries"] += name.endswith("_TEXT") or 'TEXT"' in key
            continue
        stem = name.rpartition("_")[0] or name.rpartition(" ")[0]
        if not stem and '"choiceId"' in key:  # its column was renamed
            stem = re.findall(r"\w*QID\w+", key)[0]
        stems[stem][at] = title.replace(" \u2013 ", " - ")
        loops.update([stem] * bool(re.search(r"\w_QID", key) if ids else re.match(r"\d+_", name)))
        if '"ImportId"' in key:
            is_choice = '"choiceId"' in key
        else:  # a choice's column holds 1 or the choice, beside one recode
            values = set(table.column(at).used().values) - {"", "1"}
            ticks = (v for v in values if not re.fullmatch(r"0|-\d\d+|9{2,}", v))
            is_choice = "-" in title and all(re.search(f"- ?{re.escape(v)}$", title) for v in ticks)
        matrices.update([stem] * (not is_choice))
    questions: list[tuple[str, _Question]] = []
    for stem, titles in stems.items():
        start = commonprefix(list(titles.values()))  # noqa: RUF071 (these are no paths)
        title, looped = start.rpartition(" - " if " - " in start else "-")[0], stem in loops
        choices = {at: re.sub(r"^ ?- ?", "", t.removeprefix(title)) for at, t in titles.items()}
        rows = [(table.names[at], _Question(t, {at: ""}, looped)) for at, t in titles.items()]
        questions += rows if stem in matrices else [(stem, _Question(title, choices, looped))]
    table.check_distinct([name for name, _ in questions], "questions")
    return dict(sorted(questions, key=lambda pair: min(pair[1].columns)))


def _family(questions: dict[str, _Question], asked: Any, source: str) -> Any:
    """The items of the loop's or matrix's question that the user named. A loop has a choice."""
    loops, families = set(), defaultdict(list)
    for name, question in questions.items():
        family = (name.partition("_")[2] if question.looped else name.rpartition("_")[0]) or name
        families[family].append(name)
        loops.update([family] * question.looped)
    named = [items for key, items in families.items() if header_key(key) == header_key(asked)]
    if len(loops) < 2 if asked is None else named:
        return asked and named[0]
    several = [family for family in families if families[family][1:]]
    cause = "a loop has several questions" if asked is None else f"there is no {shown([asked])}"
    cause = f"In {source} {cause}. Choose one with question=: {shown(several or families)}."
    raise Refusal(cause, *({"question": family} for family in several))


def _ticks(table: InputTable, whole: list[int], options: Options) -> dict[str, Any]:
    """What the cells stand for in the `whole` columns, which each hold all of a question."""
    texts = {text for at in whole for text in table.column(at).used().values} - {""}
    declared = set(map(str, listed(options.classes)))
    splits = options.sep in ("auto", ",")
    choices = {text: _BARE_COMMA.split(text) if splits else [text] for text in texts}
    joined = [text for text in sorted(texts) if choices[text][1:] and text not in declared]
    beside_others = {choice for text in joined for choice in choices[text]}
    # A recode is a number that is never joined: far below zero, or the only one among words.
    numbers = set(filter(_INTEGER.fullmatch, texts)) - beside_others - declared
    lowest = {text for text in numbers if int(text) < -8}
    recodes = lowest if len(lowest) == 1 else lowest & {"-99"}
    recodes |= numbers & {"0"} if joined else set()
    if len(numbers - recodes) == 1 and not re.search(r"\d", "".join(texts - numbers) or "0"):
        recodes |= {text for text in numbers if joined or not 0 <= int(text) < 10}
    # A comma may lie within a choice: in a number, or with no part seen elsewhere.
    seen = Counter(choice for own in choices.values() for choice in set(own))
    for text in joined if options.sep == "auto" and not declared else ():
        thousands = re.search(r"\d,\d{3}\b", text) and texts.isdisjoint(choices[text])
        if thousands or all(seen[choice] == 1 for choice in choices[text]):
            cause = f"{shown([text])} in {table.source} may be choices, or one that holds a comma."
            raise Refusal(f"{cause} Pass sep= or classes=.", {"sep": None}, {"sep": ","})
    ticks: dict[str, Any] = choices if splits and not declared else {}
    return ticks | dict.fromkeys(recodes, [] if joined else None)


def _choice_columns(table: InputTable, question: _Question) -> tuple[Coded, Coded]:
    """A tick is 1 or the choice. Any other number is the recode; then a blank was not shown."""
    columns, labels = question.columns, list(question.columns.values())
    table.check_distinct(labels, f"choices of {shown([question.title])}")
    recodes = set[str]()
    for at, label in columns.items():
        ticks = {"1", label, table.names[at].rpartition("_")[2]}
        recodes |= set(filter(_INTEGER.fullmatch, table.column(at).used().values)) - ticks
    by_text = not any(table.holds(at, {"1"}).any() for at in columns if columns[at] != "1")
    if by_text and (both := recodes.intersection(labels)):
        cause = f"In {table.source}, {min(both)} is both a choice of {shown([question.title])}"
        raise ValueError(f"{cause} and the recode for no tick. Export without the recode.")
    filled = np.array([~table.column(at).blank() for at in columns])
    declined = np.array([table.holds(at, recodes) for at in columns])
    answered, offered = filled.sum(axis=0) > 0, filled | ~declined.any()
    return name_cells(filled & ~declined, labels, answered), name_cells(offered, labels, answered)
