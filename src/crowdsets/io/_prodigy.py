"""Prodigy: JSON Lines from the choice interface, and from tasks that accept or reject a label."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from os.path import commonprefix
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import objects, shown, spelling
from crowdsets._annotations.options import check_choice, listed
from crowdsets._annotations.table import InputTable
from crowdsets.io import _exports
from crowdsets.io._files import File, files, record_table
from crowdsets.io._questions import Export, Kind, Question, cells_of

# What Prodigy calls a session that has no name: the time at which it started.
_UNNAMED_SESSION = re.compile(r"(.*-)?\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
_ABOUT_SPANS = re.compile(r"^(ner|spans|pos|dep|relations)|_manual$")  # interfaces
_CHOICE, _BINARY = "options", "label"  # the questions, named after the lines' fields
_KEYS = ("_input_hash", "_person")
_MAX_QUESTIONS = 200


def is_prodigy(table: InputTable) -> bool:
    return "answer" in table.names and not {"_input_hash", "_view_id"}.isdisjoint(table.names)


@_exports.documented
def read_prodigy(
    path: Any,
    *,
    question: str | None = None,
    item: Any = "_input_hash",
    annotator: Any = None,
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Annotations:
    """Read the output of Prodigy's ``db-out`` for a choice task, or an accept-or-reject task.

    A line's options are what its answer was offered. A label is the text of its option on that
    line, so options may be renumbered between lines; list the options' ids in `classes` to get
    those instead. A line with a ``label`` and no options is a question about that label. Ignored
    lines, rejected choices and a reviewer's decisions are left out.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        Needed if someone answered an item under mostly different lists of options: name any
        option that only the wanted list has. ``"options"`` takes all the lines with options, and
        ``"label"`` all the accept-or-reject lines.
    item : str or list of str, default="_input_hash"
        The field that names the item, such as ``"image"`` or ``"meta.id"``.
    annotator : str, optional
        The field that names the annotator. By default the named session, or the file's name
        where sessions have no name. Sessions of one name in several datasets are one annotator.
    {keywords}

    Returns
    -------
    Annotations
    """
    sources = files(path, encoding)
    classes = set(map(spelling, listed(options.get("classes"))))
    parse = partial(_parse, people=_people(sources), classes=classes)
    exports = _exports.parse_exports("Prodigy", sources, parse, encoding, annotator_from_file)
    if question not in (_CHOICE, _BINARY) and (question is not None or _asked_twice(exports)):
        families = _Families()
        for export in exports:
            families.split(export)
    return _exports.answers_of(exports, question, item, annotator or "_person", "skip", **options)


def _session(line: dict[str, Any]) -> Any:
    session = line.get("_annotator_id") or line.get("_session_id")
    return session if session and not _UNNAMED_SESSION.fullmatch(str(session)) else None


def _people(sources: list[File]) -> dict[Any, str]:
    """The person of each session, if someone has sessions in several datasets.

    A session is ``<dataset>-<name>``, and either part may hold hyphens. The dataset is known if
    the file is named after it, or if all the file's sessions start with it. Sessions whose split
    is a guess are one person's only if they share no item.
    """
    items: defaultdict[str, set[Any]] = defaultdict(set)
    names: dict[str, str] = {}
    for file in sources:
        lines = [(s, line) for line in file.records if isinstance(s := _session(line), str)]
        for session, line in lines:
            items[session].add(str(line.get("_input_hash")))
        sessions = list({session for session, _ in lines})
        shared = commonprefix(sessions).rpartition("-")[0]  # noqa: RUF071 (these are no paths)
        for session in sessions:
            if session.startswith(f"{file.label}-"):
                names[session] = session.removeprefix(f"{file.label}-")
            elif shared and (len(sessions) > 1 or "-" not in shared):
                names[session] = session.removeprefix(f"{shared}-")
    groups = defaultdict(list)
    for session in items:
        known = (name for name in names.values() if session.endswith(f"-{name}"))
        guess = max(known, key=len, default=session.rpartition("-")[2])
        groups[names.get(session, guess)].append(session)
    people = {
        session: name
        for name, own in groups.items()
        if names.keys() >= set(own)
        or sum(len(items[s]) for s in own) == len(set().union(*(items[s] for s in own)))
        for session in own
    }
    return people if len(set(people.values())) < len(people) else {}


def _parse(file: File, people: dict[Any, str], classes: set[Any]) -> Export:
    rows, ticks, offers, asked, yes, left_out = [], [], [], [], [], Counter[str]()
    for line in file.records:
        verdict = str(line["answer"]).strip().lower()
        check_choice(f"In {file.name}, a line's answer", verdict, ("accept", "reject", "ignore"))
        label = _asked_label(line)
        if reason := _reason_to_leave_out(line, verdict, binary=label is not None):
            left_out[reason] += 1
            continue
        session = _session(line)
        meta = {f"meta.{key}": value for key, value in (line.get("meta") or {}).items()}
        rows.append({**line, **meta, "_person": people.get(session, session or file.label)})
        options = _options(line, classes)
        ticks.append(_ticks(line, options, file.name) if label is None else None)
        offers.append(list(options.values()) or None)
        asked.append(None if label is None else [label])
        yes.append(verdict == "accept")
    questions = {
        _CHOICE: Question(cells_of(ticks), Kind.BOXES, offered=cells_of(offers)),
        _BINARY: Question(cells_of(asked), Kind.BOXES, yes=np.array(yes, dtype=bool)),
    }
    questions = {name: q for name, q in questions.items() if not q.cells.blank().all()}
    table = record_table(rows, file.name, _KEYS, left_out)
    return Export(table, questions, table.first_of("_timestamp"), ("meta.",))


def _asked_label(line: dict[str, Any]) -> Any:
    """The label that a line accepts or rejects as a whole, if it is such a line."""
    choice = line.get("options") or line.get("accept")
    return None if choice or _ABOUT_SPANS.search(str(line.get("_view_id"))) else line.get("label")


def _reason_to_leave_out(line: dict[str, Any], verdict: str, binary: bool) -> str | None:
    if verdict == "ignore":
        return "ignored"
    if verdict == "reject" and not binary:
        return "rejected"
    # Lines keep their "versions" when they are annotated anew after a review.
    reviewed = line.get("_view_id", "review" if "versions" in line else None) == "review"
    return "decisions of a reviewer" if reviewed else None


def _options(line: dict[str, Any], classes: set[Any]) -> dict[Any, Any]:
    """The label for each option's id: its text, with the id too where options share a text."""
    texts = {
        option["id"]: option.get("text") or option["id"] for option in line.get("options") or ()
    }
    by_id = classes and classes.issuperset(map(spelling, texts))
    if by_id and classes.isdisjoint(map(spelling, texts.values())):
        return {key: key for key in texts}
    if len(set(texts.values())) == len(texts):
        return texts
    counts = Counter(texts.values())
    return {key: f"{text} ({key})" if counts[text] > 1 else text for key, text in texts.items()}


def _ticks(line: dict[str, Any], options: dict[Any, Any], source: str) -> list[Any] | None:
    if not options:
        return line.get("accept")
    ticked = line.get("accept") or []
    if unknown := [tick for tick in ticked if tick not in options]:
        raise ValueError(
            f"A line of {source} accepts {shown(unknown)}, which is not among the ids of its "
            f"options ({shown(options)}). Mend or remove the line."
        )
    return [options[tick] for tick in ticked]


def _alike(some: Collection[Any], others: Collection[Any]) -> bool:
    return 2 * len(set(some).intersection(others)) > min(len(some), len(others))


def _asked_twice(exports: list[Export]) -> bool:
    """Whether someone answered an item under mostly different lists of options."""
    first: dict[Any, Any] = {}
    for export in exports:
        if (question := export.questions.get(_CHOICE)) and question.offered is not None:
            keys = (export.table.column(export.table.names.index(key)).at(...) for key in _KEYS)
            for item, person, options in zip(*keys, question.offered.at(...), strict=True):
                if item is not None and options:
                    earlier = first.setdefault((item, person), options)
                    if earlier != options and not _alike(earlier, options):
                        return True
    return False


class _Families:
    """Lists that share most options are versions of one question, named by the first of them."""

    def __init__(self) -> None:
        self.options: dict[str, set[Any]] = {}

    def _name(self, options: list[Any]) -> str:
        alike = (name for name, known in self.options.items() if _alike(known, options))
        name = next(alike, "|".join(map(str, options)))
        self.options.setdefault(name, set()).update(options)
        if len(self.options) > _MAX_QUESTIONS:
            raise ValueError(
                f"The lines have over {_MAX_QUESTIONS} different lists of options. Keep the lines "
                f"of one question, and pass question={_CHOICE!r}."
            )
        return name

    def split(self, export: Export) -> None:
        if not (whole := export.questions.pop(_CHOICE, None)) or whole.offered is None:
            return
        names = objects(self._name(o) if o else "accept" for o in whole.offered.values)
        for name in dict.fromkeys(names):
            ticks = whole.cells.where((names == name)[whole.offered.codes], None)
            if not ticks.blank().all():
                aliases = self.options.get(name, set())
                export.questions[name] = replace(whole, cells=ticks, aliases=aliases)
