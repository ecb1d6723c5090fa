"""Reading files by the layout that the keywords give, or by their platform's own reader."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any

from crowdsets._annotations import Annotations, dialects, layouts, wide
from crowdsets._annotations.boxes import is_mostly_box
from crowdsets._annotations.build import build
from crowdsets._annotations.ids import shown
from crowdsets._annotations.options import Options, check_choice, listed, warn
from crowdsets._annotations.records import Records
from crowdsets._annotations.table import ALIASES, InputTable
from crowdsets.io import _platforms
from crowdsets.io._files import File, check_one_name_each
from crowdsets.io._formats import read_table

# The keywords that say where the answers are, with their defaults.
LAYOUT: dict[str, Any] = {name: name for name in ALIASES} | {"layout": "auto"}
LAYOUT |= {"annotators": None, "items": None, "time": None, "annotator_from_file": False}


def given_only(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that are not at their defaults."""
    defaults = LAYOUT | {"encoding": "utf-8", "delimiter": None, "sheet": None, "header": "auto"}
    defaults["classes"] = None
    return {
        key: value
        for key, value in keywords.items()
        if not (isinstance(value, str | bool | None) and (key, value) in defaults.items())
    }


def wanted_names(given: dict[str, Any]) -> list[Any]:
    """The names by which the header is found."""
    names = [n for key in (*ALIASES, "annotators", "items") for n in listed(given.get(key))]
    # In a wide table, a label could be mistaken for a name that the user did not give.
    defaults = [] if _is_wide(given) else [key for key in ALIASES if key not in given]
    return [*names, *defaults, *dialects.FORM_TIMES, *_platforms.COLUMNS]


def _is_wide(given: dict[str, Any]) -> bool:
    return given.get("layout") == "wide" or "annotators" in given or "items" in given


def read_files(sources: list[File], keywords: dict[str, Any]) -> Annotations:
    """`read_annotations` for open files, with the keywords that are not at their defaults."""
    given = {key: value for key, value in keywords.items() if key in LAYOUT}
    options = {key: value for key, value in keywords.items() if key not in LAYOUT}
    layouts_allowed = ("wide",) if _is_wide(given) else ("long", "wide", "indicators")
    check_choice("layout", given.get("layout", "auto"), ("auto", *layouts_allowed))
    if _is_wide(given) and "labels" in given:
        raise ValueError(
            "A wide table has no labels=. List its columns with annotators= or items=."
        )
    wanted = wanted_names(given)
    if reader := _platforms.reader_of(read_table(sources[0], wanted), given):
        return _read_export(reader, sources, given, options)
    settings, parts = Options.of(options), []
    for file in sources:
        table = read_table(file, wanted)
        if given.get("annotator_from_file"):
            _check_one_person(table, given.get("annotator", "annotator"))
            table.author = file.label
        if len(sources) > 1 and table.first_row:  # rows without ids differ between files
            table.prefix = f"{file.label}:"
        given["layout"] = _layout(table, given)  # the first file decides
        parts.append(_records(table, LAYOUT | given, settings))
    if given.get("annotator_from_file"):
        check_one_name_each(sources)
    return Annotations(*build(Records.join(parts), settings))


def _records(table: InputTable, given: dict[str, Any], settings: Options) -> Records:
    item, annotator, labels, time = (given[key] for key in (*ALIASES, "time"))
    if given["layout"] == "long":
        return layouts.long_records(table, item, annotator, labels, time, settings)
    if given["layout"] == "indicators":
        boxes = None if isinstance(labels, str) and labels == "labels" else labels
        return layouts.indicator_records(table, item, annotator, boxes, time, settings)
    if table.author:
        raise ValueError("A wide table names its annotators; leave out annotator_from_file.")
    if annotator is None and given["items"] is not None:
        annotator = []  # the rows have no ids
    people, items = given["annotators"], given["items"]
    annotator = None if annotator == "annotator" else annotator
    return wide.wide_records(table, item, people, annotator, items, time, settings)


def _read_export(
    reader: Callable[..., Annotations], sources: list[File], given: dict[str, Any], options: Any
) -> Annotations:
    own = signature(reader).parameters
    given = {key: value for key, value in given.items() if key != "layout" and value is not None}
    if "labels" in given and "question" in own:
        given["question"] = given.pop("labels")
    if reader.__name__ == "read_doccano":  # its files are always one person's each
        given.pop("annotator_from_file", None)
    if foreign := [keyword for keyword in given if keyword not in own]:
        raise ValueError(
            f"{sources[0].name} is an export for crowdsets.io.{reader.__name__}, to which "
            f"{foreign[0]}= does not apply. Leave it out."
        )
    return reader(sources, **given | options)


def _check_one_person(table: InputTable, annotator: Any) -> None:
    for at in (at for name in listed(annotator) for at in table.lookup(name)):
        column = table.column(at)
        if len(people := column.take(~column.blank()).distinct().values) > 1:
            warn(
                f"{table.source} is read as one annotator's, but its column {table.names[at]!r} "
                f"names {shown(people, 3)}. Leave out annotator_from_file to keep them apart."
            )


def _layout(table: InputTable, given: dict[str, Any]) -> str:
    """Long, unless the keywords, a form's own columns or columns of tick boxes show otherwise."""
    if _is_wide(given) or "layout" in given:
        return given.get("layout", "wide")
    # CrowdFlower's flags and offsets would pass for tick boxes.
    if "labels" in given or layouts.label_column(table, "labels") or dialects.is_crowdflower(table):
        return "long"
    if "item" not in given and dialects.form_columns(table):
        return "wide" if "annotator" in given or table.matches(*dialects.FORM_PEOPLE) else "long"
    names = (name for key in ("item", "annotator") for name in listed(given.get(key, key)))
    keys = [at for name in names for at in table.lookup(name)]
    if not keys:
        return "long"
    rest = [at for at in range(len(table.names)) if at not in keys and not table.is_unnamed(at)]
    boxes = [
        table.column(at)
        for at in dialects.output_columns(table) or rest
        if "___" in str(table.names[at]) or is_mostly_box(table.column(at))  # REDCap's names
    ]
    return "indicators" if boxes[1:] and not all(box.blank().all() for box in boxes) else "long"
