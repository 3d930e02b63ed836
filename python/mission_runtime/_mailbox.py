"""Where the agent meets the threads that talk to the server."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ._errors import MissionAborted, MissionError
from ._event import Event

QUEUE_BYTES = 4 << 20
BATCH_BYTES = 256 << 10


class Mailbox:
    """Events on their way out, answers that came in, and the reason to stop.

    The agent's side never blocks. It gets futures, which suit both a thread and an event loop.
    """

    def __init__(self) -> None:
        self.answers: dict[str, Any] = {}
        self.stop_reason: BaseException | None = None
        self.has_ending = False
        self._changed = threading.Condition()
        self._queue: deque[Event] = deque()
        self._posted_bytes = 0
        self._delivered_bytes = 0
        self._waiters: list[tuple[Callable[[], bool], Future[None]]] = []
        self._interrupt: Callable[[], object] | None = None

    def post(self, event: Event) -> Future[None]:
        """Queues an event. The future is done when there is room for another."""
        with self._changed:
            if self.stop_reason is None:
                if self.has_ending:
                    raise MissionError("the mission has ended, and no event may follow its ending")
                self.has_ending = event.is_ending
                self._queue.append(event)
                self._posted_bytes += len(event.line)
                self._changed.notify()
            return self._when_delivered(self._posted_bytes - QUEUE_BYTES)

    def flushed(self) -> Future[None]:
        return self._when_delivered(self._posted_bytes)

    def answered(self, input_id: str) -> Future[None]:
        return self._when(lambda: input_id in self.answers)

    def interrupt_with(self, interrupt: Callable[[], object] | None) -> None:
        """Sets how to reach an agent that is busy with something else when it must stop."""
        with self._changed:
            self._interrupt = interrupt
            if interrupt and self.stop_reason:
                interrupt()

    def take(self, timeout: float | None) -> list[Event] | None:
        """The next batch: empty after `timeout` seconds without an event, and None once stopped."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self.stop_reason, timeout)
            if self.stop_reason:
                return None
            batch, size = [], 0
            while self._queue and size < BATCH_BYTES:
                batch.append(self._queue.popleft())
                size += len(batch[-1].line)
            return batch

    def confirm(self, batch: list[Event]) -> None:
        with self._changed:
            self._delivered_bytes += sum(len(event.line) for event in batch)
            self._wake()

    def receive(self, envelope: dict[str, Any]) -> None:
        data = envelope["data"]
        with self._changed:
            if envelope["type"] == "input-received":
                self.answers[data["inputId"]] = data.get("value")
                self._wake()
            elif envelope["type"] == "mission-complete" and (data["status"] == "aborted" or not self.has_ending):
                self.stop(MissionAborted(data.get("errorMessage") or "the mission was ended by someone else"))

    def stop(self, reason: BaseException) -> None:
        """Every wait, now or later, raises the first reason given."""
        with self._changed:
            if self.stop_reason is None:
                self.stop_reason = reason
                self._changed.notify_all()
                if self._interrupt:
                    self._interrupt()
                self._wake()

    def _when_delivered(self, size: int) -> Future[None]:
        return self._when(lambda: self._delivered_bytes >= size)

    def _when(self, is_ready: Callable[[], bool]) -> Future[None]:
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()  # A waiter that gives up cannot cancel it under `_wake`.
        with self._changed:
            self._waiters.append((is_ready, future))
            self._wake()
        return future

    def _wake(self) -> None:
        waiters, self._waiters = self._waiters, []
        for is_ready, future in waiters:
            if self.stop_reason:
                future.set_exception(self.stop_reason)
            elif is_ready():
                future.set_result(None)
            else:
                self._waiters.append((is_ready, future))
