"""What can stop an agent."""


class MissionAborted(BaseException):
    """The agent was told to stop. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class MissionError(Exception):
    """The emitter cannot do what it was asked."""


class ServerUnreachable(MissionError):
    """The server stayed away for longer than the emitter retries."""


class RequestRefused(MissionError):
    """The server refused a request, and would refuse it again."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status
        self.code = code


def describe(error: BaseException) -> str:
    name = type(error).__name__
    return f"{name}: {error}" if str(error) else name
