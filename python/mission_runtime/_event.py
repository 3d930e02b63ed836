"""Events as strict JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from datetime import date, datetime, timezone
from typing import Any, NamedTuple

_ENDINGS = {"mission-complete", "RUN_FINISHED", "RUN_ERROR"}


class Event(NamedTuple):
    line: bytes
    is_ending: bool

    @classmethod
    def of(cls, event_type: str, data: object) -> "Event":
        """Encodes at once, so that the caller may go on changing `data`."""
        envelope = {"type": event_type, "data": data, "timestamp": datetime.now(timezone.utc)}
        return cls(encode(envelope) + b"\n", event_type in _ENDINGS)

    @classmethod
    def failure(cls, message: str) -> "Event":
        return cls.of("mission-complete", {"success": False, "errorMessage": message})


def encode(value: object) -> bytes:
    # An undecodable file name holds lone surrogates, which UTF-8 cannot carry.
    return json.dumps(_plain(value), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _plain(value: Any) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, and tensors
        return _plain(value.tolist())
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")
