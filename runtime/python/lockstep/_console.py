"""Shows Lockstep's progress on sys.stderr, in a terminal or a notebook."""

import contextlib
import os
import sys

ERASE_LINE = "\r\033[K"
NOTEBOOK_COLUMNS = 100


def is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def columns() -> int:
    """The width for a progress bar, or 0 where plain lines suit better."""
    if is_notebook():
        return NOTEBOOK_COLUMNS
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (AttributeError, OSError, ValueError):
        return 0


def write(text: str) -> None:
    if is_notebook():
        # A notebook returns to the start of a line, and cannot erase it.
        text = text.replace(ERASE_LINE, f"\r{' ' * NOTEBOOK_COLUMNS}\r")
    # A closed log must not end a run.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()
