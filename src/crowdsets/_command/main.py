"""The entry point: a message and a status for whatever goes wrong, and no file lost to it."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from typing import Any, TextIO

from crowdsets._command.arguments import parser
from crowdsets._command.paths import check_paths
from crowdsets._command.reading import inspect

_ENDINGS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Stream:
    """Takes any text, also if the stream lacks some characters, is closed or has no reader."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream, self.encoding = stream, getattr(stream, "encoding", None) or "utf-8"

    def write(self, text: str) -> None:
        if self.stream is None:
            return
        try:
            self.stream.write(text.encode(self.encoding, "backslashreplace").decode(self.encoding))
            self.stream.flush()
        except OSError:  # Python would try the buffered text again as it exits
            with suppress(OSError), open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())

    def flush(self) -> None:
        """`write` has done so."""


def ignore_endings() -> None:
    """From here on, the command finishes what it is doing."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)


def _interrupt(*details: Any) -> None:
    ignore_endings()
    raise KeyboardInterrupt


@contextmanager
def _console() -> Iterator[None]:
    """Any request to end is taken as Ctrl-C, so that unfinished files are removed."""
    handlers, hook = {s: signal.getsignal(s) for s in _ENDINGS}, sys.unraisablehook
    for ending, handler in handlers.items():
        signal.signal(ending, handler if handler is signal.SIG_IGN else _interrupt)  # as by nohup
    # A half-written workbook complains once more when it is collected.
    sys.unraisablehook = lambda unraisable: None
    streams: list[Any] = [_Stream(sys.stdout), _Stream(sys.stderr)]
    try:
        with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            yield
    finally:
        gc.collect()
        sys.unraisablehook = hook
        for ending, handler in handlers.items():
            signal.signal(ending, handler)


def _show_warning(message: Any, *details: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    args = parser().parse_args(argv)
    with _console(), warnings.catch_warnings():
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            if args.command == "inspect":
                inspect(args)
            else:
                check_paths(args)
                getattr(import_module("crowdsets._command.writing"), args.command)(args)
        except (OSError, ValueError, ImportError, MemoryError) as error:
            print(f"Error: {str(error) or 'The memory ran out.'}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130
    return 0
