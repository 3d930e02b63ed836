"""Measurements of events on their way in and out."""

import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from .bench import Bench, Figures, RunFailed, prefixed
from .servers import Server, fresh, scratch, serve

PRINTED_EVENTS = 1_000_000
TEXT_EVENT = '{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"{stamp}"}'
STEADY_SAMPLES = 6


def deliver(bench: Bench, server: Server, channels: str, **options: object) -> Figures:
    routes = {"subscribe": server.stream_url, "publish": server.publish_url}
    return bench.load("deliver", channels=channels, pids=server.pids(), **(routes | options))


def replay(bench: Bench, server: Server, mission: str, events: int) -> Figures:
    """Reads a mission that should hold this many stamped events, and checks that it does."""
    return deliver(bench, server, mission, publish=None, late_join=True, events=events, seconds=120)


def on_fresh_server(bench: Bench, name: str, channels: int = 1, **options: object) -> Figures:
    with fresh(bench, name) as server:
        return deliver(bench, server, ",".join(map(server.create_channel, range(channels))), **options)


def ingest(bench: Bench, name: str) -> Figures:
    figures: Figures = {}
    for publishers in (1, 4):
        load = {"events": bench.scaled(1_000_000), "batch": 1000, "publishers": publishers, "seconds": 60}
        figures |= prefixed(str(publishers), on_fresh_server(bench, name, late_join=True, **load))
    return figures


def keyed(bench: Bench, name: str) -> Figures:
    """Each mission has one publisher and one viewer, so a delivery stands for an append."""
    figures: Figures = {}
    for size, missions, events in (("one", 1, 10_000), ("many", 200, 400)):
        for keys in (None, "rising", "random"):
            kind, start = keys or "plain", {"heartbeatSeconds": 30} if keys else {}
            with fresh(bench, name) as server:
                ids = [server.call("POST", "/api/mission/start", start)["missionId"] for _ in range(missions)]
                before = server.written_bytes()
                run = deliver(bench, server, ",".join(ids), events=bench.scaled(events), keys=keys, seconds=60)
                disk = (server.written_bytes() - before) / (missions * bench.scaled(events))
                figures |= prefixed(f"{size}.{kind}", {"cpu": run["server_cpu_us_per_delivery"], "disk": disk})
    return figures


def stdout(bench: Bench, name: str) -> Figures:
    with scratch() as folder:
        command = json.dumps(printer(bench), ensure_ascii=False)
        (folder / "missions.toml").write_text(f"[agents.printer]\ncommand = {command}\ntimeout_seconds = 300\n")
        with serve(bench, folder, name) as server:
            return run_printer(bench, server, "printer")


def printer(bench: Bench) -> list[str]:
    return [str(bench.load_tool), "print", f"--events={bench.scaled(PRINTED_EVENTS)}"]


def run_printer(bench: Bench, server: Server, agent: str) -> Figures:
    """From starting the agent until its mission is completed, which makes all its events durable."""
    events, started = bench.scaled(PRINTED_EVENTS), time.perf_counter()
    mission = server.call("POST", "/api/mission/start", {"agent": agent})["missionId"]
    while (snapshot := server.call("GET", f"/api/mission/{mission}/status"))["status"] != "completed":
        if snapshot["status"] not in ("queued", "executing") or time.perf_counter() - started > 330:
            raise RunFailed(f"the agent's mission is {snapshot['status']}: {snapshot['errorMessage']}")
        time.sleep(0.02)
    figures = {"events_per_s": events / (time.perf_counter() - started), "peak": server.memory_mib(peak=True)}
    replay(bench, server, mission, events)
    return figures


def ag_ui(bench: Bench, name: str) -> Figures:
    figures: Figures = {}
    for kind, event in {"progress": None, "text": TEXT_EVENT}.items():
        for dialect in ("native", "ag-ui"):
            with fresh(bench, name) as server:
                mission = server.create_channel()
                if event:
                    opening = {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"}
                    server.call("POST", f"/api/mission/{mission}/events", opening)
                load = {"subscribers": bench.scaled(1000), "events": bench.scaled(40_000), "event": event, "seconds": 3}
                run = deliver(bench, server, mission, subscribe=f"{server.stream_url}?format={dialect}", **load)
                figures |= prefixed(f"{kind}.{dialect}", run)
    return figures


def abort(bench: Bench, name: str) -> Figures:
    """The batched flood goes to another mission. In the watched one, a single batch would put a million deliveries
    ahead of the ending, and the figure would be the time it takes the viewers to read them."""
    floods: dict[str, dict[str, object]] = {
        "single": {"events": 50_000},
        "batched": {"events": 10_000_000, "batch": 1000, "neighbour": True},
    }
    figures: Figures = {}
    for kind, flood in floods.items():
        with fresh(bench, name) as server:
            sizes = {"missions": bench.scaled(100), "viewers": bench.scaled(1000), "publishers": 4, "seconds": 60}
            figures |= prefixed(kind, bench.load("abort", server=server.url, **sizes, **flood))
    return figures


def steady(bench: Bench, name: str) -> Figures:
    seconds, rate = bench.scaled(120), 20
    load = {"subscribers": bench.scaled(5000), "events": seconds * rate, "rate": rate, "seconds": seconds + 30}
    with fresh(bench, name) as server, ThreadPoolExecutor(1) as pool:
        run = pool.submit(deliver, bench, server, server.create_channel(), **load)
        memory = {}
        for sample in range(1, STEADY_SAMPLES + 1):
            wait([run], timeout=seconds / STEADY_SAMPLES)
            memory[f"memory.{sample}"] = server.memory_mib()
        return run.result() | memory


def across_nodes(bench: Bench, name: str, **options: object) -> Figures:
    """Appends on one node and watches on another. A SQLite file admits one node, which then does both."""
    with scratch() as folder, ExitStack() as nodes:
        writer = reader = nodes.enter_context(serve(bench, folder, name, bench.db))
        if bench.db and "://" in bench.db:
            reader = nodes.enter_context(serve(bench, folder, name, bench.db))
        mission = writer.create_channel()
        try:
            return deliver(bench, reader, mission, publish=writer.publish_url, **options)
        finally:  # The database outlives the run.
            writer.call("POST", f"/api/mission/{mission}/abort")
            writer.call("DELETE", f"/api/mission/{mission}")
