"""The entry point: one message and a status for whatever goes wrong."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from crowdsets._command.arguments import parser
from crowdsets._command.console import console
from crowdsets._command.paths import check_paths


def _show_warning(message: Any, *details: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    args = parser().parse_args(argv)
    with console(), warnings.catch_warnings():
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            if args.command != "inspect":  # which writes nothing
                check_paths(args)
            getattr(import_module(f"crowdsets._command.{args.command}"), args.command)(args)
        except (OSError, ValueError, ImportError, MemoryError) as error:
            print(f"Error: {str(error) or 'The memory ran out.'}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130
    return 0
