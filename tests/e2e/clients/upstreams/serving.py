"""What the test agents share: a free port, and lines on stdout that tell a test what happened to them."""

import asyncio
import socket
from pathlib import Path

import uvicorn


def report(line):
    print(line, flush=True)


async def pass_gate(path):
    """Works until the test creates this file."""
    report(f"waiting {path}")
    try:
        while not Path(path).exists():
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        report(f"cancelled {path}")
        raise


def serve(app):
    async def reporting(scope, receive, send):
        try:
            await app(scope, receive, send)
        finally:
            report("request over")

    listener = socket.create_server(("127.0.0.1", 0))
    report(f"listening on http://127.0.0.1:{listener.getsockname()[1]}")
    uvicorn.Server(uvicorn.Config(reporting, lifespan="off", log_level="warning")).run([listener])
