"""The entry point: one message and a status for whatever goes wrong."""

from __future__ import annotations

import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from crowdsets._command.arguments import parser
from crowdsets._command.paths import check_paths


def _show_warning(message: Any, *details: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    args = parser().parse_args(argv)
    # A request to end is taken as Ctrl-C, so that unfinished files are removed.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        check_paths(args)
        from crowdsets._command.label import label

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            label(args)
    except (OSError, ValueError, ImportError, MemoryError) as error:
        print(f"Error: {str(error) or 'The memory ran out.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
