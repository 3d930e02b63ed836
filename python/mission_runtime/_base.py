"""A mission's life, apart from how the agent waits."""

import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from ._client import Client
from ._command import CommandLink
from ._errors import MissionAborted, MissionError, describe
from ._event import Event
from ._link import Assignment, Link
from ._mailbox import Mailbox
from ._outside import OutsideLink
from ._vocabulary import Emitted, Vocabulary

_MAX_ERROR_CHARACTERS = 4000


class BaseEmitter(Vocabulary[Emitted]):
    mission_id: str
    attempt: int
    last_checkpoint: Any
    """The state that an earlier attempt last saved, or None."""
    params: dict[str, Any]
    result: dict[str, Any]
    """Fields for the `mission-complete` that leaving the context sends."""

    def __init__(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        title: str | None = None,
        phases: Sequence[str] | None = None,
        thread_id: str | None = None,
        url: str | None = None,
        token: str | None = None,
        heartbeat_seconds: float | None = 30,
        retry_seconds: float = 300,
    ) -> None:
        """In a command of the server, `params` are defaults for the mission's own and the rest is unused."""
        self.params = dict(params or {})
        self.result = {}
        self._start = {"title": title, "phases": phases, "threadId": thread_id, "heartbeatSeconds": heartbeat_seconds}
        self._url = url or os.environ.get("MISSIONS_URL") or "http://127.0.0.1:9000"
        self._token = token or os.environ.get("MISSIONS_TOKEN")
        self._retry_seconds = retry_seconds
        self._mailbox = Mailbox()
        self._cleanup = ExitStack()
        self._link: Link | None = None

    def _choose_link(self) -> Link:
        if self._link:
            raise MissionError("an emitter serves one mission: make a new one")
        # Removed, because a child of this process is not the server's command.
        if os.environ.pop("MISSIONS_COMMAND", None) == "1":
            self._link = CommandLink(self._mailbox)
            self._trap(signal.SIGTERM, lambda: self._mailbox.stop(MissionAborted("the server sent SIGTERM")))
        else:
            start = self._start | {"params": self.params}
            self._link = OutsideLink(self._mailbox, Client(self._url, self._token), start, self._retry_seconds)
        self._cleanup.callback(self._mailbox.stop, MissionError("the emitter is closed"))
        return self._link

    def _accept(self, assignment: Assignment) -> None:
        self.mission_id = assignment.mission_id
        self.attempt = assignment.attempt
        self.last_checkpoint = assignment.checkpoint
        self.params |= assignment.params

    def _post(self, event_type: str, data: object) -> Future[None]:
        if self._link is None:
            raise MissionError("enter the emitter's context before emitting")
        return self._mailbox.post(Event.of(event_type, {} if data is None else data))

    def _post_ending(self, error: BaseException | None) -> BaseException | None:
        """Queues the ending that `error` calls for. Returns the error of a `result` that cannot be sent."""
        if self._mailbox.has_ending or self._link is None:
            return None
        if error is None or (isinstance(error, SystemExit) and error.code in (0, None)):
            try:
                self._post("mission-complete", {"success": True, **self.result})
            except (TypeError, RecursionError) as unsendable:
                self._post_ending(unsendable)
                return unsendable
        elif failure := self._link.failure_event(describe(error)[:_MAX_ERROR_CHARACTERS]):
            self._mailbox.post(failure)
        return None

    def _trap(self, number: int, handler: Callable[[], None]) -> bool:
        """Handles a signal until the context is left. Python allows that on the main thread alone."""
        if threading.current_thread() is not threading.main_thread():
            return False
        previous = signal.signal(number, lambda *_: handler())
        self._cleanup.callback(signal.signal, number, previous or signal.SIG_DFL)
        return True
