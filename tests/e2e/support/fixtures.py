"""Servers that last for one test."""

import pytest

from .server import Server


@pytest.fixture
def serve(tmp_path_factory):
    """A function that starts a `Server`, given its arguments after the folder."""
    servers = []

    def start(*args, **options):
        servers.append(Server(tmp_path_factory.mktemp("server"), *args, **options))
        servers[-1].start()
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def server(serve):
    return serve()
