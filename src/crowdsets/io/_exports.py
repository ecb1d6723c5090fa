"""What the readers of all platforms share: collecting answers, and choosing the question."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from inspect import cleandoc
from itertools import chain, repeat
from typing import Any, Self, TypeVar

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import Records, build, no_answers
from crowdsets._annotations.ids import Coded, objects, shown
from crowdsets._annotations.layouts import Keys, key_columns, keyed_records
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.table import ALIASES, InputTable, header_key
from crowdsets._engine.answers import Array
from crowdsets.io._files import File, check_one_name_each, files, read_table, record_table

Reader = TypeVar("Reader", bound=Callable[..., Annotations])
# A row's fields, or the reason why it is no answer, and what it says to each question.
Entries = Iterator[tuple[dict[str, Any] | str, dict[Any, Any]]]
# Names that show where an export's header is, and that are nobody's label.
EXPORTED = ("subject_ids", "annotation_id", "ResponseId")
_NESTED = ("data", "meta", "fields", "metadata")  # where platforms keep the user's own fields
_PREFIXES = ("", "Input.", "_data_", *(f"{part}." for part in _NESTED))
_SHARED = """
**options
    `encoding` and (except for Qualtrics) `annotator_from_file`, as in `read_annotations`; `sep`,
    `classes`, `repeats`, `none`, `blank` and `spellings`, as in `Annotations.from_long`. `repeats`
    is "last" by default: an answer given twice counts once, the latest.

Returns
-------
Annotations"""


def documented(reader: Reader) -> Reader:
    """Complete a reader's docstring with what all readers share."""
    reader.__doc__ = cleandoc(reader.__doc__ or "") + _SHARED
    return reader


class Kind(Enum):
    """What the export shows a question to be."""

    BOXES = auto()  # tick boxes, which go before a single choice
    UNCLEAR = auto()  # may be tick boxes, and so is a rival to both
    CHOICE = auto()  # one value an answer
    OTHER = auto()  # free text, a ranking or the task's data: never read unless it is named


@dataclass
class Question:
    """One question, with an entry for each row of the export's table."""

    cells: Coded  # None where it was not answered
    kind: Kind
    classes: list[Any] = field(default_factory=list)  # that the export names, ticked or not
    offered: Coded | None = None  # the options of each row, where the export lists them
    closed: bool = True  # or else `offered` only says what was asked
    aliases: set[Any] = field(default_factory=set)
    problem: str = ""  # why it cannot be read
    left_out: tuple[Array, str] | None = None  # the rows that are no answers to it, and why


def cells_of(rows: Iterable[Any]) -> Coded:
    """A column of lists of labels, or None, in which equal lists are kept once."""
    seen: dict[str, tuple[int, Any]] = {}
    codes = np.fromiter((seen.setdefault(repr(r), (len(seen), r))[0] for r in rows), np.intp)
    return Coded(codes, objects(row for _, row in seen.values()))


def questions_of(answers: list[dict[Any, Any]], rows: Any) -> dict[Any, Question]:
    """Questions from ``{question: a label or a list}`` of each row. A list shows tick boxes."""
    questions = {}
    for name in dict.fromkeys(chain.from_iterable(answers)):
        said = cells_of(answer.get(name) for answer in answers)
        kind = Kind.BOXES if list in map(type, said.values) else Kind.CHOICE
        cells = said.take(rows).map(lambda cell: cell if isinstance(cell, list | None) else [cell])
        questions[name] = Question(cells, kind)
    return questions


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """A row with the user's own fields as ``data.image`` and so on."""
    parts = [part for part in _NESTED if isinstance(row.get(part), dict | None)]
    own = {f"{part}.{key}": v for part in parts for key, v in (row.get(part) or {}).items()}
    return {key: value for key, value in row.items() if key not in parts} | own


def own_fields(table: InputTable, names: Any) -> list[Any]:
    """The user's own fields can be named without the platform's prefix."""
    return [table.first_of(*(f"{start}{n}" for start in _PREFIXES)) or n for n in listed(names)]


@dataclass
class Export:
    """One file, with a row for each time that a person answered an item."""

    table: InputTable
    questions: dict[Any, Question]
    time: Any = None  # the column

    @classmethod
    def of(cls, file: File, entries: Entries, *times: str) -> Self:
        found = list(entries)
        table = record_table([flattened(r) for r, _ in found if isinstance(r, dict)], file.name)
        table.left_out.update(row for row, _ in found if isinstance(row, str))
        kept = [at for at, (row, _) in enumerate(found) if isinstance(row, dict)]
        return cls(table, questions_of([said for _, said in found], kept), table.first_of(*times))

    def rows(self, *names: Any) -> Iterator[tuple[Any, ...]]:
        """The cells of these columns. One that the file lacks holds None."""
        table, found = self.table, map(self.table.matches, own_fields(self.table, names))
        columns = (table.column(at[0]).at(...) if at else repeat(None, len(table)) for at in found)
        return zip(*columns, strict=True)

    def keys(self, item: Any, person: Any) -> Keys:
        return key_columns(table := self.table, own_fields(table, item), own_fields(table, person))

    def records(self, name: Any, keys: Keys, skip: bool = False) -> Records:
        """The answers to one question. With `skip`, no entry is no answer and not an empty one."""
        table = replace(self.table, left_out=Counter())
        asked = self.questions.get(name) or Question(Coded.constant(None, len(table)), Kind.OTHER)
        if name not in self.questions and not skip:
            raise ValueError(f"Nobody answered {shown([name])} in {table.source}. Leave it out.")
        if asked.problem:
            raise ValueError(f"{shown([name])} in {table.source} {asked.problem}")
        out, why = asked.left_out or (asked.cells.blank() & skip, None)
        table.leave_out(out, why or "without an answer to the question")
        records = keyed_records(table, keys, asked.cells.take(~out), self.time)
        records.named_classes = asked.classes
        records.offered = None if asked.offered is None else asked.offered.take(~out)
        records.closed = None if asked.closed else np.zeros(len(records), dtype=bool)
        return records


class Exports(list[Export]):
    """The files of one call to a platform's reader, which takes the shared keywords."""

    def __init__(self, platform: str, path: Any, parse: Callable[..., Export], options: Any):
        self.options, self.left_out = {"repeats": "last", **options}, Counter[str]()
        self.sources = files(path, self.options.pop("encoding", "utf-8"))
        self.from_file = self.options.pop("annotator_from_file", False)
        check_one_name_each(self.sources if self.from_file else [])
        for file in self.sources:
            table = read_table(file, (*EXPORTED, "id", *ALIASES))
            table.drop_non_answers(table.matches("id", "WorkerId", "subject_ids"))
            try:
                export = parse(file, table)
            except (KeyError, TypeError, AttributeError, IndexError, SyntaxError) as error:
                problem = f"{error} is missing" if isinstance(error, KeyError) else error
                cause = f"{file.name} is not shaped like an export of {platform} ({problem})."
                raise ValueError(f"{cause} Let read_annotations find its reader.") from error
            export.table.author = file.label if self.from_file else None
            self.extend([export] * bool(len(export.table)))
            self.left_out += export.table.left_out
        if not any(export.questions for export in self):
            raise ValueError(f"No tick-box question in {file.name}. {no_answers(self.left_out)}")

    def choose(self, question: Any) -> Any:
        """The question that the user named, or else the one that the export's own marks leave."""
        found = [pair for export in self for pair in export.questions.items()]
        if question is None:
            best = Kind.BOXES if any(q.kind is Kind.BOXES for _, q in found) else Kind.CHOICE
            likely = [(name, q) for name, q in found if q.kind in (best, Kind.UNCLEAR)]
            text = best is Kind.CHOICE and all(_is_free_text(q.cells) for _, q in likely)
            names = [] if text else [name for name, _ in likely]
        else:
            keys = ((name, map(header_key, [name, *q.aliases])) for name, q in found)
            names = [name for name, own in keys if header_key(question) in own]
        if question in names or len(set(names)) == 1:
            return question if question in names else names[0]
        rivals = {name: q.kind for name, q in found if name in names or not names}
        problem = "no sure question" if question is None else f"no question {shown([question])}"
        cause = f"{self[0].table.source} has {'several questions' if names else problem}."
        calls = ({"question": name} for name, kind in rivals.items() if kind is not Kind.OTHER)
        raise Refusal(f"{cause} Choose one with question=: {shown(rivals)}.", *calls)

    def answers(self, question: Any, item: Any, annotator: Any, skip: bool = False) -> Annotations:
        keys, name = [export.keys(item, annotator) for export in self], self.choose(question)
        return self.built([e.records(name, own, skip) for e, own in zip(self, keys, strict=True)])

    def built(self, parts: list[Records]) -> Annotations:
        records, settings = Records.join(parts), Options.of(self.options)
        records.left_out = self.left_out + records.left_out
        if records.offered is not None and records.closed is None:
            # One list of options for all answers only names the classes, which classes= may narrow.
            offers = {frozenset(offer) for offer in records.offered.used().values if offer}
            if len(offers) == 1 and len(listed(settings.classes)) <= len(only := offers.pop()):
                records.offered, records.named_classes = None, [*records.named_classes, *only]
        return Annotations(*build(records, settings))

    def check_item_ids(self, fields: list[Any]) -> None:
        """A project's own ids stand for items only if all files give one id to the same data."""
        data_of, id_of = dict[str, str](), dict[str, str]()
        for export in self if fields and self[1:] else ():
            pairs = [(str(task), repr(data)) for task, *data in export.rows("id", *fields)]
            for task, data in pairs:
                # The same data may stand under several ids, as long as another file has this one.
                if data_of[task] != data if task in data_of else data in id_of:
                    cause = f"{export.table.source} and others number their items differently"
                    advice = f"Pass item= one of {shown(fields)}, or 'id' if the ids are right."
                    raise Refusal(f"{cause} (id {task}). {advice}", *({"item": f} for f in fields))
            data_of, id_of = data_of | dict(pairs), id_of | {data: task for task, data in pairs}


def _is_free_text(cells: Coded) -> bool:
    """Options recur. Text seldom does."""
    cells = cells.take(~cells.blank()).used()
    once = [str(cell) for cell in cells.values[np.bincount(cells.codes) == 1]]
    wordy = sum(len(text.split()) for text in once) > 2 * len(once)
    return 2 * len(once) > len(cells) and (wordy or len(once) >= 8)
