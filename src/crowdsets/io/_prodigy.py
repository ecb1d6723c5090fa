"""Prodigy: JSON Lines from the choice interface, and from tasks that accept or reject a label."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from os.path import commonprefix
from typing import Any

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.options import Refusal, check_choice, listed
from crowdsets._annotations.table import InputTable, header_key
from crowdsets.io._exports import Entries, Export, Exports, cells_of, documented
from crowdsets.io._files import File, files

# What Prodigy calls a session that has no name: the time at which it started.
_UNNAMED_SESSION = re.compile(r"(.*-)?\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
_ABOUT_SPANS = re.compile(r"^(ner|spans|pos|dep|relations)|_manual$")  # interfaces
_CHOICE, _BINARY = "options", "label"  # the questions, named after the lines' fields


@documented
def read_prodigy(
    path: Any, *, question: str | None = None, item: Any = "_input_hash", **options: Any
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
    """
    annotator = options.pop("annotator", None)
    sources = files(path, options.get("encoding", "utf-8"))
    classes = set(map(spelling, listed(options.get("classes"))))
    parse = partial(_parse, people=_people(sources), classes=classes)
    exports = Exports("Prodigy", sources, parse, options)
    if question not in (_CHOICE, _BINARY):
        question = _one_list(exports, question)
    return exports.answers(question, item, annotator or "_person", skip=True)


def _session(line: dict[str, Any]) -> Any:
    session = line.get("_annotator_id") or line.get("_session_id")
    return session if session and not _UNNAMED_SESSION.fullmatch(str(session)) else None


def _people(sources: list[File]) -> dict[Any, str]:
    """The person of each session, if someone has sessions in several datasets.

    A session is ``<dataset>-<name>``, and either part may hold hyphens. The dataset is known if
    the file is named after it, or if all the file's sessions start with it. Sessions whose split
    is a guess are one person's only if they share no item.
    """
    items, names = defaultdict(set), dict[str, str]()
    for file in sources:
        lines = [(s, line) for line in file.records if isinstance(s := _session(line), str)]
        for session, line in lines:
            items[session].add(str(line.get("_input_hash")))
        sessions = list({session for session, _ in lines})
        shared = commonprefix(sessions).rpartition("-")[0]  # noqa: RUF071 (these are no paths)
        for dataset in [shared] * (len(sessions) > 1 or "-" not in shared) + [file.label]:
            names |= {s: s[len(dataset) + 1 :] for s in sessions if s.startswith(f"{dataset}-")}
    groups, people = defaultdict(list), dict[str, str]()
    for session in items:
        known = (name for name in names.values() if session.endswith(f"-{name}"))
        guess = max(known, key=len, default=session.rpartition("-")[2])
        groups[names.get(session, guess)].append(session)
    for name, own in groups.items():
        seen = [item for session in own for item in items[session]]
        if names.keys() >= set(own) or len(seen) == len(set(seen)):
            people |= dict.fromkeys(own, name)
    return people if len(set(people.values())) < len(people) else {}


def _parse(file: File, table: InputTable, people: dict[Any, str], classes: set[Any]) -> Export:
    export = Export.of(file, _entries(file, people, classes), "_timestamp")
    for name, question in export.questions.items():
        question.offered = cells_of(offer or None for (offer,) in export.rows("_offered"))
        question.closed = name == _CHOICE
    return export


def _entries(file: File, people: dict[Any, str], classes: set[Any]) -> Entries:
    for line in file.records:
        verdict, view = str(line["answer"]).strip().lower(), line.get("_view_id")
        check_choice(f"In {file.name}, a line's answer", verdict, ("accept", "reject", "ignore"))
        options, ticks, session = _options(line, classes), line.get("accept"), _session(line)
        label = None if options or ticks or _ABOUT_SPANS.search(str(view)) else line.get("label")
        row = line | {"_person": people.get(session, session or file.label)}
        if verdict == "ignore" or (verdict == "reject" and label is None):
            yield "ignored" if verdict == "ignore" else "rejected", {}
        # Lines keep their "versions" when they are annotated anew after a review.
        elif view == "review" or (view is None and "versions" in line):
            yield "decisions of a reviewer", {}
        elif label is not None:
            yield row | {"_offered": [label]}, {_BINARY: [label] * (verdict == "accept")}
        elif options and (unknown := [tick for tick in ticks or () if tick not in options]):
            raise ValueError(f"{file.name} accepts {shown(unknown)}, which is no option. Mend it.")
        else:
            said = {_CHOICE: [options[tick] for tick in ticks or ()] if options else ticks}
            yield row | {"_offered": list(options.values())}, {} if said[_CHOICE] is None else said


def _options(line: dict[str, Any], classes: set[Any]) -> dict[Any, Any]:
    """The label for each option's id: its text, with the id too where options share a text."""
    texts = {one["id"]: one.get("text") or one["id"] for one in line.get("options") or ()}
    by_id = classes and classes.issuperset(map(spelling, texts))
    if by_id and classes.isdisjoint(map(spelling, texts.values())):
        return {key: key for key in texts}
    counts = Counter(texts.values())
    return {key: f"{text} ({key})" if counts[text] > 1 else text for key, text in texts.items()}


def _alike(some: Collection[Any], others: Collection[Any]) -> bool:
    return 2 * len(set(some).intersection(others)) > min(len(some), len(others))


def _one_list(exports: Exports, option: Any) -> Any:
    """Keep the versions of the list that has this option. Nobody may be left with two lists."""
    asked = [(e, q, q.offered) for e in exports if (q := e.questions.get(_CHOICE)) and q.offered]
    lists = [offer for _, _, offered in asked for offer in offered.values if offer]
    named = (o for o in lists if header_key(option) in map(header_key, [*o, "|".join(map(str, o))]))
    wanted, first = set().union(*named) if option is not None else set(), dict[Any, Any]()
    for export, question, offered in asked:
        if wanted:
            kept = offered.map(lambda offer: _alike(wanted, offer or ())).at(...).astype(bool)
            question.cells = question.cells.where(kept, None)
        rows = export.rows("_input_hash", "_person", "_offered")
        for (*key, offer), blank in zip(rows, question.cells.blank(), strict=True):
            counts = offer and not blank and key[0] is not None
            if counts and not _alike(earlier := first.setdefault(tuple(key), offer), offer):
                names = ["|".join(map(str, own)) for own in (earlier, offer)]
                cause = f"{export.table.source} has several questions on an item: {shown(names)}."
                raise Refusal(f"{cause} Choose with question=.", *({"question": n} for n in names))
    return _CHOICE if wanted else option
