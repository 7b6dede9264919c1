"""The commands that pip puts on the path."""

import os
import signal
import sys


def become(name: str) -> None:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def lockstep() -> None:
    become("lockstep")


def mpirun() -> None:
    become("mpirun")
