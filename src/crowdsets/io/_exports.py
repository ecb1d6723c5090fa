"""What the readers of all platforms share: parsing each file, and joining the answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.build import build
from crowdsets._annotations.ids import Coded, shown
from crowdsets._annotations.layouts import Keys, key_columns, keyed_records
from crowdsets._annotations.options import Options, Refusal, listed
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import InputTable
from crowdsets.io._files import File, check_one_name_each, files
from crowdsets.io._questions import Export, Kind, Question, choose_question

Reader = TypeVar("Reader", bound=Callable[..., Annotations])

KEYWORDS = """annotator_from_file : bool, default=False
        Each file holds one person's answers, and its name is the annotator's id.
    encoding : str, default="utf-8"
    **options
        `classes`, `repeats`, `none`, `blank` and `spellings`, as in `Annotations.from_long`.
        `repeats` is "last" by default: an answer given twice counts once, the latest."""


def documented(reader: Reader) -> Reader:
    """Fill in the keywords that all readers share."""
    reader.__doc__ = reader.__doc__ and reader.__doc__.replace("{keywords}", KEYWORDS)
    return reader


def parse_exports(
    platform: str, path: Any, parse: Callable[[File], Export], encoding: str, from_file: bool
) -> list[Export]:
    exports, sources = [], files(path, encoding)
    check_one_name_each(sources if from_file else [])
    for file in sources:
        try:
            exports.append(parse(file))
        except (KeyError, TypeError, AttributeError, IndexError, SyntaxError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{file.name} is not shaped like an export of {platform} ({problem}). Export it "
                "again, or let read_annotations find the reader for its format."
            ) from error
        if from_file:
            exports[-1].table.author = file.label
    return exports


def answers_of(
    exports: list[Export], question: Any, item: Any, annotator: Any, absent: str, /, **options: Any
) -> Annotations:
    """Build the answers to one question. `absent` is what no entry means: "empty" or "skip"."""
    keys = [keys_of(export, item, annotator) for export in exports]
    name = choose_question(exports, question)
    parts = [records_of(e, name, columns, absent) for e, columns in zip(exports, keys, strict=True)]
    return built(parts, options)


def built(parts: list[Records], options: dict[str, Any]) -> Annotations:
    settings = Options.of({"repeats": "last", **options})
    return Annotations(*build(_without_even_offers(Records.join(parts), settings), settings))


def _without_even_offers(records: Records, settings: Options) -> Records:
    """One list of options for all answers only names the classes, which `classes=` may narrow."""
    if records.offered is None or records.closed is not None:
        return records
    offers = {frozenset(offer) for offer in records.offered.used().values if offer}
    if len(offers) != 1 or len(listed(settings.classes)) > len(options := offers.pop()):
        return records
    return replace(records, offered=None, named_classes=[*records.named_classes, *options])


def keys_of(export: Export, item: Any, annotator: Any) -> Keys:
    """The user's own fields can be named without the platform's prefix."""
    table, prefixes = export.table, export.prefixes
    items, annotators = (
        [table.first_of(name, *(f"{prefix}{name}" for prefix in prefixes)) or name for name in own]
        for own in (listed(item), listed(annotator))
    )
    return key_columns(table, items, annotators)


def records_of(export: Export, name: Any, keys: Keys, absent: str) -> Records:
    table = export.table.copy()
    if name not in export.questions and absent == "empty" and len(table):
        raise ValueError(f"Nobody answered {shown([name])} in {table.source}. Leave that file out.")
    nothing = Question(Coded.constant(None, len(table)), Kind.OTHER)
    asked = export.questions.get(name, nothing)
    if asked.problem:
        raise ValueError(f"{shown([name])} in {table.source} {asked.problem}")
    kept = ~asked.cells.blank() if absent == "skip" else np.ones(len(table), dtype=bool)
    table.leave_out(~kept, "without an answer to the question")
    records = keyed_records(table, keys, asked.cells.take(kept), export.time)
    records.named_classes = asked.classes
    if asked.offered is not None:
        records.offered = asked.offered.take(kept)
    return records if asked.yes is None else records.as_questions(asked.yes[kept])


def check_item_ids(tables: list[InputTable], is_data: Callable[[str], bool]) -> None:
    """A project's own ids stand for items only if all files give one id to the same data."""
    data_of: dict[Any, tuple[Any, InputTable]] = {}
    id_of: dict[Any, tuple[Any, InputTable]] = {}
    for table in tables if len(tables) > 1 else ():
        fields = sorted(name for name in table.names if is_data(str(name)))
        columns = [table.column(table.locate(name, "item")) for name in ("id", *fields)]
        rows = zip(*(c.values[c.codes] for c in columns), strict=True) if fields else ()
        pairs = dict.fromkeys((str(task), repr(data)) for task, *data in rows)
        for task, data in pairs:
            # The same data may stand under several ids, as long as another file has this one.
            known = data_of.get(task)
            other = known if known else id_of.get(data)
            if other and (known is None or known[0] != data):
                raise Refusal(
                    f"{other[1].source} and {table.source} number their items differently (see "
                    f"id {task}). Name the field that identifies an item with item=, one of "
                    f"{shown(fields)}, or pass item='id' if the ids are right.",
                    *({"item": field} for field in fields),
                )
        for task, data in pairs:
            data_of[task], id_of[data] = (data, table), (task, table)
