"""Requests to the server, and which of their failures are worth a retry."""

import json
import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from ._errors import MissionError, RequestRefused, ServerUnreachable, describe

TRANSIENT_ERRORS = (OSError, HTTPException)
_TRANSIENT_STATUSES = {408, 429, 502, 503, 504}
# Three times the pause between a stream's comments.
_SILENCE_SECONDS = 45


def pauses() -> Iterator[float]:
    """Short enough that an abort just after a restart is still noticed within a second."""
    pause = 0.05
    while True:
        yield random.uniform(pause / 2, pause)
        pause = min(pause * 2, 0.5)


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise MissionError(f"the server's URL must look like http://HOST:PORT, not {url!r}")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}

    def post(self, path: str, body: bytes, retry_seconds: float, is_cancelled: Callable[[], object]) -> Any:
        """Every try has the same idempotency key, so the request takes effect once."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        deadline, backoff = time.monotonic() + retry_seconds, pauses()
        while True:
            try:
                with self._request("POST", path, body, headers) as response:
                    return json.loads(response.read())
            except TRANSIENT_ERRORS as error:
                if time.monotonic() >= deadline or is_cancelled():
                    raise ServerUnreachable(f"cannot reach {self._url.geturl()}: {describe(error)}") from error
            time.sleep(next(backoff))

    def stream(self, path: str) -> Iterator[dict[str, Any]]:
        with self._request("GET", path, None, {"Accept": "text/event-stream"}) as response:
            for line in response:
                # A line without its end was cut off by a crash.
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    yield json.loads(line.removeprefix(b"data:"))

    @contextmanager
    def _request(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> Iterator[HTTPResponse]:
        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        with closing(connect(self._url.netloc, timeout=_SILENCE_SECONDS)) as connection:
            # A server that refuses a large body hangs up early, and its answer says why.
            try:
                connection.request(method, self._url.path.rstrip("/") + path, body, self._headers | headers)
            except (BrokenPipeError, ConnectionResetError):
                if connection.sock is None:
                    raise
            with connection.getresponse() as response:
                if response.status in _TRANSIENT_STATUSES:
                    raise HTTPException(f"{response.status} {response.reason}")
                if response.status >= 300:
                    raise _refusal(response)
                yield response


def _refusal(response: HTTPResponse) -> RequestRefused:
    try:
        body = json.loads(response.read())
        return RequestRefused(response.status, body["code"], body["error"])
    except (ValueError, KeyError, TypeError):  # A proxy's own page
        return RequestRefused(response.status, "unknown", response.reason)
