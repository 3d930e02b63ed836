import os
import subprocess
import sys
import textwrap

import pytest

pytest_plugins = ["support.fixtures"]

PRELUDE = "import asyncio, os, sys, time\nfrom mission_runtime import *\n"


@pytest.fixture
def spawn():
    """Runs Python as an outside agent of a server."""
    processes = []

    def start(server, *args):
        processes.append(subprocess.Popen([sys.executable, *args], env={**os.environ, "MISSIONS_URL": server.url}))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def script(tmp_path):
    def write(source):
        path = tmp_path / "agent.py"
        path.write_text(PRELUDE + textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def as_command(serve, script):
    def run(source, options=""):
        server = serve(f"[agents.subject]\ncommand = ['python3', '{script(source)}']\n{options}")
        return server.start_mission(agent="subject")

    return run


@pytest.fixture
def from_outside(serve, script, spawn):
    def run(source):
        server = serve()
        spawn(server, script(source))
        return server.only_mission()

    return run


@pytest.fixture(params=["as_command", "from_outside"])
def run_agent(request):
    """Runs an agent's source in each mode, and returns its mission."""
    return request.getfixturevalue(request.param)
