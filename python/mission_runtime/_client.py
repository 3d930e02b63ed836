"""Requests to the server, and which of their failures are worth a retry."""

import json
import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ._connection import Route
from ._errors import RequestRefused, ServerUnreachable, describe

TRANSIENT_ERRORS = (OSError, HTTPException)
_TRANSIENT_STATUSES = {408, 429, 502, 503, 504}

Answer = TypeVar("Answer")


def pauses() -> Iterator[float]:
    """Short enough that an abort just after a restart is still noticed within a second."""
    pause = 0.05
    while True:
        yield random.uniform(pause / 2, pause)
        pause = min(pause * 2, 0.5)


def new_key() -> str:
    """Keys that rise with time cost the server less than random ones: they go to the end of its index."""
    return f"{time.time_ns():016x}{secrets.token_hex(10)}"


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self._route = Route(url)
        self._headers = self._route.headers | ({"Authorization": f"Bearer {token.strip()}"} if token else {})
        self._idle: SimpleQueue[HTTPConnection] = SimpleQueue()

    def post(self, path: str, body: bytes, retry_seconds: float, is_cancelled: Callable[[], object]) -> Any:
        """Every try has the same idempotency key, so the request takes effect once."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": new_key()}
        return self.exchange("POST", path, headers, lambda: body, read_json, retry_seconds, is_cancelled)

    def exchange(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: Callable[[], bytes | Iterable[bytes] | None],
        read: Callable[[HTTPResponse], Answer],
        retry_seconds: float,
        is_cancelled: Callable[[], object],
    ) -> Answer:
        """`body` and `read` are called anew for each try."""
        deadline, backoff = time.monotonic() + retry_seconds, pauses()
        while True:
            connection = self._take_connection()
            may_be_stale = connection.sock is not None
            try:
                with ExitStack() as on_failure:
                    on_failure.callback(connection.close)
                    with self._request(connection, method, path, body(), headers) as response:
                        answer = read(response)
                    on_failure.pop_all()
                self._idle.put(connection)
                return answer
            except TRANSIENT_ERRORS as error:
                if may_be_stale:
                    continue
                if time.monotonic() >= deadline or is_cancelled():
                    raise ServerUnreachable(f"cannot reach {self._route.url.geturl()}: {describe(error)}") from error
            time.sleep(next(backoff))

    def stream(self, path: str) -> Iterator[dict[str, Any]]:
        with (
            closing(self._route.connect()) as connection,
            self._request(connection, "GET", path, None, {"Accept": "text/event-stream"}) as response,
        ):
            for line in response:
                # A line without its end was cut off by a crash.
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    yield json.loads(line.removeprefix(b"data:"))

    def close_connections(self) -> None:
        """In a forked child this closes only its own copies."""
        while not self._idle.empty():
            self._take_connection().close()

    def _take_connection(self) -> HTTPConnection:
        try:
            return self._idle.get_nowait()
        except Empty:
            return self._route.connect()

    @contextmanager
    def _request(
        self,
        connection: HTTPConnection,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None,
        headers: dict[str, str],
    ) -> Iterator[HTTPResponse]:
        # A server that refuses a large body hangs up early, and its answer says why.
        try:
            connection.request(method, self._route.prefix + path, body, self._headers | headers)
        except (BrokenPipeError, ConnectionResetError):
            if connection.sock is None:
                raise
        with connection.getresponse() as response:
            if response.status in _TRANSIENT_STATUSES:
                raise HTTPException(str(_refusal(response)))
            if response.status >= 300:
                raise _refusal(response)
            yield response


def read_json(response: HTTPResponse) -> Any:
    return json.loads(response.read())


def _refusal(response: HTTPResponse) -> RequestRefused:
    try:
        body = json.loads(response.read())
        return RequestRefused(response.status, body["code"], body["error"])
    except (ValueError, KeyError, TypeError):  # A proxy's own page
        return RequestRefused(response.status, "unknown", response.reason)
