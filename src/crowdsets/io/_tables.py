"""Reading files by the layout that the keywords give, or by their platform's own reader."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from crowdsets._annotations import Annotations, dialects, layouts
from crowdsets._annotations.build import Records, build
from crowdsets._annotations.ids import shown
from crowdsets._annotations.marks import is_mostly_box
from crowdsets._annotations.options import Options, check_choice, listed, warn
from crowdsets._annotations.table import ALIASES, InputTable
from crowdsets.io._argilla import USERS, read_argilla
from crowdsets.io._doccano import is_doccano, read_doccano
from crowdsets.io._exports import EXPORTED
from crowdsets.io._files import File, check_one_name_each, read_table
from crowdsets.io._label_studio import read_label_studio
from crowdsets.io._mturk import read_mturk
from crowdsets.io._prodigy import read_prodigy
from crowdsets.io._qualtrics import header_rows, read_qualtrics
from crowdsets.io._zooniverse import read_zooniverse

# The keywords that say where the answers are, with their defaults.
LAYOUT: dict[str, Any] = {name: name for name in ALIASES} | {"layout": "auto"}
LAYOUT |= {"annotators": None, "items": None, "time": None, "annotator_from_file": False}
FORMAT = {"delimiter": None, "sheet": None, "header": "auto"}


def given_only(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that are not at their defaults."""
    simple = {(key, v) for key, v in keywords.items() if isinstance(v, str | bool | None)}
    unset = dict(simple & (LAYOUT | FORMAT | {"encoding": "utf-8", "classes": None}).items())
    return {key: value for key, value in keywords.items() if key not in unset}


def wanted_names(given: dict[str, Any]) -> list[Any]:
    """The names by which the header is found."""
    names = [n for key in (*ALIASES, "annotators", "items") for n in listed(given.get(key))]
    # In a wide table, a label could be mistaken for a name that the user did not give.
    defaults = [] if _is_wide(given) else [key for key in ALIASES if key not in given]
    return [*names, *defaults, *dialects.FORM_TIMES, *EXPORTED]


def _is_wide(given: dict[str, Any]) -> bool:
    return given.get("layout") == "wide" or "annotators" in given or "items" in given


def reader_of(table: InputTable, given: dict[str, Any]) -> Callable[..., Annotations] | None:
    """The reader of the platform that wrote the table, unless the arguments say how to read it."""
    has, names = table.matches, set(map(str, table.names))
    flat = all(map(has, ("id", "annotator", "annotation_id")))
    flat &= bool(has("lead_time") or not table.lookup("item"))
    marks: dict[Callable[..., Annotations], Any] = {
        read_zooniverse: has("annotations") and has("subject_ids", "workflow_id"),
        read_label_studio: flat or (has("data") and has("annotations", "completions")),
        read_prodigy: "answer" in names and {"_input_hash", "_view_id"} & names,
        read_argilla: {"id", "fields", "responses"} <= names or USERS in " ".join(names),
        read_mturk: "answer." in (n[:7].lower() for n in names) and not table.lookup("labels"),
        read_qualtrics: header_rows(table),
        read_doccano: is_doccano(table),
    }
    reader = next(filter(marks.get, marks), None)
    if reader in (None, read_qualtrics):  # its further header rows must never pass for answers
        return reader
    keys = ["item", "labels"] + ["annotator"] * ("annotator_from_file" not in given)
    complete = all(table.lookup(name) for key in keys for name in listed(given.get(key, key)))
    if reader is read_doccano:  # any table may have its columns
        return None if complete or given.keys() - {"item", "annotator_from_file"} else reader
    laid_out = not given.keys().isdisjoint(("layout", "annotators", "items"))
    named = "labels" in given or all(table.matches(key) for key in keys)  # and not by aliases
    return None if laid_out or (complete and named) else reader


def read_files(sources: list[File], keywords: dict[str, Any]) -> Annotations:
    """`read_annotations` for open files, with the keywords that are not at their defaults."""
    given = {key: value for key, value in keywords.items() if key in LAYOUT}
    options = {key: value for key, value in keywords.items() if key not in LAYOUT}
    layouts_allowed = ("wide",) if _is_wide(given) else ("long", "wide", "indicators")
    check_choice("layout", given.get("layout", "auto"), ("auto", *layouts_allowed))
    if _is_wide(given) and "labels" in given:
        raise ValueError("A wide table has no labels=. List its columns in annotators= or items=.")
    if reader := reader_of(read_table(sources[0], wanted := wanted_names(given)), given):
        return _read_export(reader, sources, given, options)
    settings, parts = Options.of(options), []
    for file in sources:
        table = read_table(file, wanted)
        if given.get("annotator_from_file"):
            table.author, names = file.label, listed(given.get("annotator", "annotator"))
            for column in (table.column(at) for name in names for at in table.lookup(name)):
                if len(people := column.take(~column.blank()).distinct().values) > 1:
                    cause = f"{file.name} is read as one annotator's, but names {shown(people, 3)}."
                    warn(f"{cause} Leave out annotator_from_file to keep them apart.")
        if len(sources) > 1 and table.first_row:  # rows without ids differ between files
            table.prefix = f"{file.label}:"
        given["layout"] = _layout(table, given)  # the first file decides
        parts.append(_records(table, LAYOUT | given, settings))
    check_one_name_each(sources if given.get("annotator_from_file") else [])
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
    people, items = given["annotators"], given["items"]
    no_ids = annotator is None and items is not None
    annotator = [] if no_ids else None if annotator == "annotator" else annotator
    return layouts.wide_records(table, item, people, annotator, items, time, settings)


def _read_export(reader: Any, sources: list[File], given: Any, options: Any) -> Annotations:
    own = [*signature(reader).parameters, *["annotator_from_file"] * (reader is not read_qualtrics)]
    own += ["annotator"] * (reader not in (read_argilla, read_label_studio))
    given = {key: value for key, value in given.items() if key != "layout" and value is not None}
    if "labels" in given and "question" in own:
        given["question"] = given.pop("labels")
    if foreign := [keyword for keyword in given if keyword not in own]:
        cause = f"{sources[0].name} is an export for crowdsets.io.{reader.__name__}"
        raise ValueError(f"{cause}, to which {foreign[0]}= does not apply. Leave it out.")
    return reader(sources, **given | options)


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
    rest = [at for at in range(len(table.names)) if at not in keys and not table.is_unnamed(at)]
    named = {at: table.column(at) for at in dialects.output_columns(table) or rest if keys}
    # REDCap names its boxes with three underscores.
    boxes = [c for at, c in named.items() if "___" in str(table.names[at]) or is_mostly_box(c)]
    return "indicators" if boxes[1:] and not all(box.blank().all() for box in boxes) else "long"
