"""Runs the `lockstep` command, shows its progress, and raises its errors."""

import codecs
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lockstep import _console
from lockstep._errors import type_for

COMMAND = Path(__file__).parent / "bin/lockstep"
ERROR_PREFIX = "lockstep: "


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Puts what the user calls each temporary file in place of its path."""
    for path, name in names.items():
        text = text.replace(path, name)
    return text


class Log:
    """Shows the command's standard error, but for its last messages, which may become an error."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._messages: list[str] = []

    def add(self, output: bytes) -> None:
        text = renamed(self._decoder.decode(output), self._names)
        for line in re.findall(r"[^\n]+\n?|\n", text):
            start, prefix, message = line.partition(ERROR_PREFIX)
            if self._messages and not self._messages[-1].endswith("\n"):
                self._messages[-1] += line
            elif prefix and (not start or start.endswith(_console.ERASE_LINE)):
                _console.write(start)
                self._messages.append(message)
            else:
                self.show_messages()
                _console.write(line)

    def show_messages(self) -> None:
        _console.write("".join(ERROR_PREFIX + message for message in self._messages))
        self._messages.clear()

    def messages(self) -> str:
        return "".join(self._messages).strip()


def run_command(arguments: list[str], names: Mapping[str, str]) -> str:
    """Returns what the command printed. A KeyboardInterrupt is raised once the job has saved."""
    variables = {
        "LOCKSTEP_TERMINAL_COLUMNS": str(_console.columns()),
        "LOCKSTEP_STOP_WITH_PARENT": str(os.getpid()),
    }
    log = Log(names)
    interrupt: BaseException | None = None
    with (
        tempfile.TemporaryFile() as printed,
        subprocess.Popen(
            [COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            env=os.environ | variables,
        ) as process,
    ):
        assert process.stderr is not None
        while process.returncode is None:
            try:
                while output := os.read(process.stderr.fileno(), 1 << 16):
                    log.add(output)
                process.wait()
            except BaseException as error:
                # A terminal's Ctrl-C has reached the command too, and a second SIGINT would end it
                # without saving. SIGTERM only ever asks it to save and stop.
                process.send_signal(signal.SIGTERM if interrupt is None else signal.SIGINT)
                interrupt = interrupt or error
        if interrupt is None and process.returncode != 0:
            status = process.returncode
            raise type_for(status)(log.messages() or f"the command ended with status {status}")
        log.show_messages()
        if interrupt is not None:
            raise interrupt
        printed.seek(0)
        return renamed(printed.read().decode(errors="replace"), names)
