"""The two calls for any file of answers: one reads it, and one ranks the readings that work."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdsets._annotations import Annotations
from crowdsets._annotations.ids import shown, spelling
from crowdsets._annotations.marks import GAP_MARKERS
from crowdsets._annotations.options import Refusal, listed
from crowdsets._annotations.table import ALIASES, InputTable
from crowdsets.io._doccano import read_doccano
from crowdsets.io._files import PARQUET, WORKBOOK, File, files, in_format, read_table, record_table
from crowdsets.io._mturk import read_mturk
from crowdsets.io._proposals import Proposal, merit, other_format, proposals
from crowdsets.io._tables import FORMAT, LAYOUT, given_only, read_files, reader_of, wanted_names

Keywords = dict[str, Any]
_MOST_TRIES, _MOST_CELLS = 80, 10_000_000  # for one table, and for all the tries on it
_MOST_READINGS = 12
_MOST_ROWS, _MOST_BYTES = 100_000, 10_000_000  # beyond which a fifth as much is tried
_LONGEST_CALL = 700  # characters in a message
_ANY_QUESTION = "\0"  # none has this name, so an export's reader lists those that it has


@dataclass(frozen=True)
class Reading:
    """One way to read a file. Printing it gives its `summary`."""

    keywords: dict[str, Any]  # for read_annotations
    answers: Annotations  # what they give, on the sample if there is one
    sampled: bool
    paths: list[str]
    notes: list[str]  # the columns that are not read, and the reader's warnings

    @property
    def call(self) -> str:
        """The call in Python."""
        path = repr(self.paths if self.paths[1:] else self.paths[0])
        keywords = (f"{name}={value!r}" for name, value in self.keywords.items())
        return f"read_annotations({', '.join([path, *keywords])})"

    @property
    def command(self) -> str:
        """The command that labels the file."""
        words, own = ["crowdsets", "label", *self.paths], self.answers._answers
        for name, value in self.keywords.items():
            option = "--" + name.replace("_", "-")
            words += [option if v is True else f"{option}={v}" for v in listed(value) or [None]]
        several = (own.sizes() != 1).any() or (own.offers and not own.offers.closed.all())
        return shlex.join(words + ["--multilabel"] * bool(several))

    @property
    def sizes(self) -> str:
        """The numbers of items, annotators, classes and answers."""
        sizes = repr(self.answers).removeprefix("Annotations: ").partition("\n")[0]
        return sizes + " in a sample of the rows" * self.sampled

    def __repr__(self) -> str:
        """The sizes, each class with its ticks, what is left out, a few answers and the calls."""
        answers = self.answers
        ticks = np.bincount(answers._answers.tick, minlength=len(answers.classes))
        classes = [f"{shown(answers.classes[[c]])} {ticks[c]:,}" for c in np.argsort(-ticks)[:12]]
        lines = [self.sizes, f"classes: {', '.join(classes)}{', ...' * (len(ticks) > 12)}"]
        lines += repr(answers).split("\n  ")[2:] + self.notes
        for row in answers[:50].to_long()[:3].itertuples():
            lines.append(f"{shown([row.item])} by {shown([row.annotator])}: [{shown(row.labels)}]")
        return "\n   ".join([*lines, self.command, self.call])

    summary = property(__repr__)


class Readings(list[Reading]):
    """Readings that print as a numbered list."""

    obstacle = ""  # the fault in the data on which the likeliest guess failed, if one did

    def __repr__(self) -> str:
        numbered = (f"{number}. {reading}" for number, reading in enumerate(self, 1))
        return "\n\n".join(numbered) or f"No reading works. {self.obstacle}".strip()


def read_annotations(
    path: Any,
    *,
    layout: str = "auto",
    item: Any = "item",
    annotator: Any = "annotator",
    labels: Any = "labels",
    annotators: Any = None,
    items: Any = None,
    time: Any = None,
    annotator_from_file: bool = False,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: Any = None,
    header: Any = "auto",
    **options: Any,
) -> Annotations:
    """Read answers from a table on disk, or from a labelling platform's export.

    The name's ending gives the format: ``.parquet``, ``.jsonl``, ``.json``, ``.xlsx``, or else
    CSV, each also as ``.gz``, ``.bz2``, ``.xz`` or ``.zip``. Cells of CSV and Excel files are
    text. The delimiter and a header below a title are found. An export is known by its columns and
    goes to its own reader in `crowdsets.io`, unless `layout`, or `labels` with the other columns,
    says to read it as a table. For any other file, `inspect` finds the keywords.

    Parameters
    ----------
    path : path, open file, or a list of them
    layout : {"auto", "long", "wide", "indicators"}, default="auto"
        Read as `Annotations.from_long`, `from_wide` or `from_indicators` does. "auto" is "long",
        unless the other arguments or the columns of a form or of tick boxes show otherwise.
    item, annotator, labels, annotators, items, time
        The columns, as in those methods. In a wide file the ids default to the first column.
    annotator_from_file : bool, default=False
        Each file holds one person's answers, and its name is the annotator's id.
    encoding : str, default="utf-8"
    delimiter : str, optional
        What separates the columns of a CSV file; not to be confused with `sep`.
    sheet : str, int or a list of them, optional
        The sheet of a workbook, needed if several could hold the answers. A list of sheets is read
        as a list of files is, so each may be one annotator's.
    header : int or None, default="auto"
        The header's row, from 1. With None, the columns are called "1", "2" and so on.
    **options
        `offered`, `confidence`, `answer`, `sep`, `classes`, `repeats`, `none`, `blank` and
        `spellings`, as in `Annotations.from_long`. For an export, also its reader's keywords, such
        as `question`.

    Returns
    -------
    Annotations

    Examples
    --------
    >>> from io import StringIO
    >>> read_annotations(StringIO("Task;Worker;Label\\n007;A;cat|dog\\n007;B;\\n"))
    Annotations: 1 item, 2 annotators, 2 classes, 2 answers (1 empty)
      classes: 'cat', 'dog'
    """
    keywords = {"layout": layout, "item": item, "annotator": annotator, "labels": labels}
    keywords |= {"annotators": annotators, "items": items, "time": time}
    keywords |= {"annotator_from_file": annotator_from_file, **options}
    form = {"delimiter": delimiter, "sheet": sheet, "header": header}
    sources = in_format(opened := files(path, encoding), **form)
    try:
        return read_files(sources, given_only(keywords))
    except ValueError as error:
        with suppress(ValueError):  # then the file itself is at fault, as the error says
            found = readings(opened, given_only(keywords | form | {"encoding": encoding}))
            cause = getattr(error, "cause", str(error)) if found or found.obstacle else str(error)
            advice = f"crowdsets.io.inspect finds no other reading that works. {found.obstacle}"
            for best in found[:1]:
                call = f"The likeliest reading that works is {best.call}, with {best.sizes}. "
                advice = call * (len(call) <= _LONGEST_CALL) + "See crowdsets.io.inspect for all."
            error.args = (f"{cause}\n{advice.strip()}",)
            vars(error).update(cause=cause, readings=found)  # for the command to print
        raise


def inspect(path: Any, **keywords: Any) -> list[Reading]:
    """Find the ways to read a file of answers, the likeliest first.

    Readings are guessed from the columns' contents and names: a row per answer or per label, a
    column per annotator, item or class, a file or a sheet per annotator, each question of an
    export. Only those that `read_annotations` accepts are kept, and annotators who agree beyond
    chance speak for one. That a reading works does not make it right: check its summary.

    Parameters
    ----------
    path : path, open file, or a list of them
        Beyond 100,000 rows or 10 MB of text, a sample is tried.
    **keywords
        Of `read_annotations`, for what you know, such as `encoding`, `sheet` or `classes`.

    Returns
    -------
    list
        Up to 12 readings. Each has the `keywords` for `read_annotations`, the `answers` that they
        give, whether those are `sampled`, a `summary`, and the `call` and the `command` as text.

    Examples
    --------
    >>> from io import StringIO
    >>> inspect(StringIO("id,text,r1,r2\\n1,purrs,cat,cat\\n2,barks,dog,cat\\n"))[0].keywords
    {'item': 'id', 'annotators': ['r1', 'r2']}
    """
    return readings(files(path, keywords.get("encoding", "utf-8")), given_only(keywords))


def readings(opened: list[File], given: dict[str, Any]) -> Readings:
    """`inspect` for open files. It raises only what no keyword can mend."""
    result, paths, found = Readings(), list(dict.fromkeys(f.path or f.name for f in opened)), []
    for sources, form in _formats(opened, given):
        sampled = sum(_sample(file, len(opened)) for file in sources) > 0
        for score, keywords, answers, notes in _tries(sources, given, sampled, result):
            found.append((score, Reading(form | keywords, answers, sampled, paths, notes)))
    distinct: dict[Any, Reading] = {}
    for _, reading in sorted(found, key=lambda pair: -pair[0]):
        own = reading.answers._answers
        arrays = (array.tobytes() for array in (own.item_ptr, own.tick_ptr, own.tick))
        distinct.setdefault((own.n_annotators, *arrays, *reading.answers.classes), reading)
    result += list(distinct.values())[:_MOST_READINGS]
    return result


def _formats(opened: list[File], given: Keywords) -> Iterator[tuple[list[File], Keywords]]:
    """The files as each likely sheet and header shows them, and the keywords for that."""
    form = {key: given[key] for key in FORMAT if key in given}
    sources = in_format(opened, **form)
    try:
        tables = [read_table(file, wanted_names(given)) for file in sources]
    except Refusal as refusal:
        for remedy in refusal.remedies[:_MOST_READINGS]:
            with suppress(ValueError):  # a sheet that is no table
                yield from _formats(opened, given | remedy)
        return
    if (better := other_format(tables[0])).keys() - form and not reader_of(tables[0], {}):
        yield from _formats(opened, given | better)
    else:
        yield sources, {key: given[key] for key in given.keys() & {"encoding"}} | form


def _sample(file: File, n_files: int) -> bool:
    """Let ten stretches of rows from all over a large table stand for it."""
    table, size = read_table(file, ()), len(file.content) * (file.kind not in PARQUET + WORKBOOK)
    if (excess := n_files * max(len(table) / _MOST_ROWS, size / _MOST_BYTES)) > 1:
        stretch = -(-len(table) // 10)
        rows = np.flatnonzero(np.arange(len(table)) % stretch < stretch / excess / 5)
        file.table = replace(table, n_rows=len(rows), index=None, rows=None, _columns={})
        file.table.fetch = lambda at: table.fetch(at).take(rows)
        if file.is_json:
            file.records = [file.records[row] for row in rows]
            file.table = record_table(file.records, file.name)
    return excess > 1


def _guesses(sources: list[File], given: Keywords, sampled: bool) -> list[Proposal]:
    """What the user said comes first, then what needs no keyword, then each of the others."""
    given = {key: value for key, value in given.items() if key not in (*FORMAT, "encoding")}
    known = {key: value for key, value in given.items() if key not in LAYOUT or key == "time"}
    guesses, table = [(5.0, given), (4.5, known)], read_table(sources[0], ())
    if export := reader_of(table, {}):
        guesses.append((4.0, {"question": _ANY_QUESTION} | known))
    if export in (None, read_mturk, read_doccano):  # these are often edited, or only look so
        own = proposals(table, len(sources) > 1, sampled)
        guesses += [(score - 3 * bool(export), keywords | known) for score, keywords in own]
    return guesses


def _tries(
    sources: list[File], given: Keywords, sampled: bool, result: Readings
) -> Iterator[tuple[float, Keywords, Annotations, list[str]]]:
    """The readings that work, with their scores and notes. A refusal's remedies are tried too."""
    waiting, table = _guesses(sources, given, sampled), read_table(sources[0], ())
    cells = 1 + len(table) * len(sources) * (10 + len(table.names))
    tried, least = set[str](), -2.0
    while waiting and len(tried) < np.clip(_MOST_CELLS // cells, 12, _MOST_TRIES):
        score, keywords = waiting.pop(int(np.argmax([score for score, _ in waiting])))
        if (key := repr(sorted(keywords.items()))) in tried or score < least:
            continue
        tried.add(key)
        try:
            with warnings.catch_warnings(record=True, action="always") as said:
                answers = read_files(sources, keywords := given_only(keywords))
        except (ValueError, TypeError) as error:
            for rank, remedy in enumerate(getattr(error, "remedies", ())[:_MOST_READINGS]):
                waiting.append((score - (1.2 if rank else 0.2), keywords | remedy))
            if type(error) is ValueError and not keywords.keys() <= given.keys():
                least = max(least, score - 2)  # what is much less likely is no way round a fault
                result.obstacle = result.obstacle or f"The likeliest fails: {error}"
            continue
        sizes = answers._answers.sizes()
        if sizes.min() < sizes.max() == 1 and isinstance(keywords.get("labels"), str):
            waiting.append((score - 0.1, {"blank": "skip"} | keywords))
            score -= 0.5  # among single labels, a blank is likelier no answer
        if set(map(spelling, answers.classes)) & GAP_MARKERS:  # which a long table takes for labels
            classes = [c for c in answers.classes.tolist() if spelling(c) not in GAP_MARKERS]
            waiting.append((score - 0.5, {"blank": "skip", "classes": classes} | keywords))
        notes = [f"warning: {w.message}" for w in said or () if w.category is UserWarning]
        score += merit(answers, sampled) - 0.5 * bool(notes)
        if score > -0.5 or not keywords:
            least = max(least, score - 5)
            yield score, keywords, answers, _other_columns(table, keywords, answers) + notes


def _other_columns(table: InputTable, keywords: Keywords, answers: Annotations) -> list[str]:
    """A note of the columns that a table's reading passes over."""
    if keywords.keys().isdisjoint(("labels", "annotators", "items")):
        return []
    names = [n for key in (*ALIASES, *keywords) for n in listed(keywords.get(key, key))]
    names += ["offered"] * answers.has_offers + ["confidence"] * answers.has_confidence
    read = {at for name in names for at in table.lookup(name)}
    rest = [name for at, name in enumerate(table.names) if at not in read]
    return [f"other columns: {shown(rest)}"] * bool(rest)
