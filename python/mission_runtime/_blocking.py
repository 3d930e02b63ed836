"""The emitter for plain scripts."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._base import BaseEmitter
from ._task import Task


class BlockingEmitter(BaseEmitter[None]):
    """One mission: `with BlockingEmitter() as emitter`. Any thread may emit.

    Leaving the block completes the mission, and an exception fails it. An abort raises `MissionAborted` wherever the
    main thread is, if that entered the block, and in any thread's next call.
    """

    _interruptible = False

    def __enter__(self) -> "BlockingEmitter":
        link = self._choose_link()
        try:
            self._accept(link.open())
            self._arm_interrupt()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        with self._cleanup:
            self._interruptible = False
            self._mailbox.interrupt_with(None)
            unsendable = self._post_ending(error)
            self.flush()
            if unsendable:
                raise unsendable

    def emit(self, event_type: str, data: object = None) -> None:
        """Queues an event, and waits only if the queue is full."""
        self._post(event_type, data).result()

    def flush(self) -> None:
        """Waits until every event so far is durable or, in a command, written to the server's pipe."""
        self._mailbox.flushed().result()

    def checkpoint(self, name: str, state: object) -> None:
        """Saves `state` as the next attempt's `last_checkpoint`, and flushes."""
        self.emit("checkpoint-created", {"name": name, "state": state})
        self.flush()

    def ask(self, input_id: str, prompt: str) -> Any:
        """Asks a person, and waits for the answer. An `input_id` that was answered before gets that answer."""
        self.emit_input_requested(input_id, prompt)
        self._mailbox.answered(input_id).result()
        return self._mailbox.answers[input_id]

    @contextmanager
    def task(self, task_id: str, phase: str, name: str) -> Iterator[Task[None]]:
        """Emits `task-start`, and then `task-complete` or `task-error`."""
        self.emit_task_start(task_id, phase, name)
        task = Task(self, task_id)
        try:
            yield task
        except Exception as error:
            task._fail(error)
            raise
        task._complete()

    def _arm_interrupt(self) -> None:
        """Only a signal breaks into a sleep or a read. SIGURG is ignored by default, so a late one is harmless."""
        if sys.platform != "win32" and self._trap(signal.SIGURG, self._raise_stop_reason):
            self._interruptible, main_thread = True, threading.get_ident()
            self._mailbox.interrupt_with(lambda: signal.pthread_kill(main_thread, signal.SIGURG))

    def _raise_stop_reason(self) -> None:
        if self._interruptible and self._mailbox.stop_reason:
            self._interruptible = False
            raise self._mailbox.stop_reason
