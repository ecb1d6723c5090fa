"""Prodigy: JSON Lines from the choice interface."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import check_choice, listed
from crowdsets.io import _exports
from crowdsets.io._exports import Export
from crowdsets.io._files import File, record_table

# What Prodigy calls a session that has no name: the time at which it started.
_UNNAMED_SESSION = re.compile(r"(.*-)?\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
_MAX_QUESTIONS = 200
_NOT_ANSWERS = {"ignore": "ignored", "reject": "rejected"}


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
    """Read the output of Prodigy's ``db-out`` for a choice task.

    Ignored and rejected lines and a reviewer's decisions are left out. A label is the text of
    its option on that line, so options may be renumbered between lines; list the options' ids in
    `classes` to get those instead.

    Parameters
    ----------
    path : path or list of paths
    question : str, optional
        Lines with mostly different options are different questions. Choose one by naming any
        option that only it has.
    item : str or list of str, default="_input_hash"
        The field that names the item, such as ``"image"`` or ``"meta.id"``.
    annotator : str, optional
        The field that names the annotator. By default the named session, or the file's name
        where sessions have no name.
    {keywords}

    Returns
    -------
    Annotations
    """
    classes = set(map(spelling, listed(options.get("classes"))))
    parse = partial(_parse, questions=_Questions(), classes=classes)
    exports = _exports.parse_exports("Prodigy", path, parse, encoding, annotator_from_file)
    return _exports.answers_of(exports, question, item, annotator or "_person", "skip", **options)


class _Questions:
    """Names lists of options. Lists that share most options are versions of one question."""

    def __init__(self) -> None:
        self.names: dict[frozenset[Any], str] = {}
        self.options: dict[str, dict[Any, None]] = {}

    def __call__(self, labels: list[Any]) -> str:
        key = frozenset(labels)
        if key not in self.names:
            similar = (
                name
                for name, known in self.options.items()
                if 2 * len(known.keys() & key) > min(len(known), len(key))
            )
            self.names[key] = name = next(similar, "|".join(map(str, labels)))
            self.options.setdefault(name, {}).update(dict.fromkeys(labels))
            if len(self.options) > _MAX_QUESTIONS:
                raise ValueError(
                    f"The lines have over {_MAX_QUESTIONS} different lists of options. Items must "
                    "share their classes: keep the lines of one question."
                )
        return self.names[key]


def _parse(file: File, questions: _Questions, classes: set[Any]) -> Export:
    rows, answers, left_out = [], [], Counter[str]()
    for line in file.records:
        verdict = str(line["answer"]).strip().lower()
        check_choice(f"In {file.name}, a line's answer", verdict, ("accept", *_NOT_ANSWERS))
        if verdict != "accept" or "versions" in line:
            left_out[_NOT_ANSWERS.get(verdict, "decisions of a reviewer")] += 1
            continue
        session = line.get("_annotator_id") or line.get("_session_id")
        person = session if session and not _UNNAMED_SESSION.fullmatch(str(session)) else file.label
        meta = {f"meta.{key}": value for key, value in (line.get("meta") or {}).items()}
        rows.append({**line, **meta, "_person": person})
        answers.append(_answer(line, questions, classes, file.name))
    table = record_table(rows, file.name, ("_input_hash", "_person"), left_out)
    asked = dict.fromkeys(name for answer in answers for name in answer)
    found = _exports.questions_of(answers, asked)
    for name, question in found.items():
        question.offered = list(questions.options.get(name, ()))
        question.aliases = set(question.offered)
    return Export(table, found, table.first_of("_timestamp"), ("meta.",))


def _answer(
    line: dict[str, Any], questions: _Questions, classes: set[Any], source: str
) -> dict[str, list[Any]]:
    if not line.get("options"):
        return {"accept": line["accept"]} if "accept" in line else {}
    texts = {option["id"]: option.get("text") or option["id"] for option in line["options"]}
    if classes.issuperset(map(spelling, texts)) and classes.isdisjoint(
        map(spelling, texts.values())
    ):
        texts = {key: key for key in texts}
    ticked = line.get("accept") or []
    if unknown := [tick for tick in ticked if tick not in texts]:
        raise ValueError(
            f"A line of {source} accepts {shown(unknown)}, which is not among the ids of its "
            f"options ({shown(texts)}). Mend or remove the line."
        )
    return {questions(list(texts.values())): [texts[tick] for tick in ticked]}
