"""``python -m crowdsets``."""

from crowdsets._command.main import main

if __name__ == "__main__":
    raise SystemExit(main())
