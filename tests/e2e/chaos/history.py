"""What the clients were told while the storm lasted, and what the server holds once it is over."""

from dataclasses import dataclass, field
from typing import NamedTuple

import wire


class Emission(NamedTuple):
    events: list
    reply: wire.Reply


class Visit(NamedTuple):
    """One connection of a viewer."""

    after: int
    frames: list
    stalled: bool


@dataclass
class Story:
    """All that was asked and answered about one mission."""

    id: str
    title: str
    agent: str | None
    bulky: bool
    emissions: list[Emission] = field(default_factory=list)
    aborts: list[wire.Reply] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)
    snapshots: list[dict] = field(default_factory=list)

    def path(self, route):
        return f"/api/mission/{self.id}/{route}"

    def acknowledged(self):
        return [emission for emission in self.emissions if emission.reply.status == 200]

    def seen(self):
        return [frame for visit in self.visits for frame in visit.frames]


class Remains(NamedTuple):
    """A mission as it is stored in the end."""

    log: list
    snapshot: dict
    # One from each node, if the mission has finished.
    replays: list


def read_remains(nodes, story):
    log = _pages(nodes, story.path("events?"), "events", "after")
    snapshot = wire.call(nodes, "GET", story.path("status")).body
    replays = []
    for node in nodes if snapshot.get("result") else []:
        with wire.stream(node, story.id) as frames:
            replays.append(list(frames))
    return Remains(log, snapshot, replays)


def read_list(nodes, query=""):
    return _pages(nodes, f"/api/missions?{query}", "missions", "cursor")


def _pages(nodes, path, name, cursor_name):
    """Stops at a page that cannot be read, and leaves it to the checker to miss the rest."""
    items, page = [], wire.call(nodes, "GET", path).body
    while True:
        items += page.get(name, [])
        if page.get("next") is None:
            return items
        page = wire.call(nodes, "GET", f"{path}&{cursor_name}={page['next']}").body
