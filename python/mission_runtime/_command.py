"""The link of an agent that the server runs: its standard input and output."""

import json
import os
import sys

from ._errors import MissionAborted, MissionError
from ._event import Event
from ._link import Assignment, Link
from ._mailbox import Mailbox


class CommandLink(Link):
    def __init__(self, mailbox: Mailbox) -> None:
        """Takes both pipes for itself, so that no `print` or child process can split an event or eat an answer."""
        super().__init__(mailbox)
        sys.stdout.flush()
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self._write(b"\n")  # Ends whatever was printed before.

    def failure_event(self, message: str) -> None:
        """An ending is never retried, so the exit code reports the failure."""

    def _begin(self) -> Assignment:
        try:
            header = json.loads(self._input.readline())
            return Assignment(header["missionId"], header["params"], header["attempt"], header["checkpoint"])
        except (ValueError, KeyError, TypeError) as error:
            raise MissionError("MISSIONS_COMMAND is set, but stdin does not start with a mission") from error

    def _deliver(self, batch: list[Event]) -> None:
        self._write(b"".join(event.line for event in batch))

    def _listen(self) -> None:
        with self._input as lines:
            for line in lines:
                self._mailbox.receive(json.loads(line))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._output, data) :]
        except BrokenPipeError:
            raise MissionAborted("the server stopped reading") from None
