"""Every workload, with its figures and targets. Events are 200 bytes and one to a POST, unless it says otherwise."""

from collections.abc import Callable
from dataclasses import dataclass

from . import conversations, growth, products, streaming, users, workers
from .bench import Bench, Figures
from .report import Row, Target
from .servers import DURABLE_STREAMS, NCHAN

Measure = Callable[[Bench, str], Figures]
PEERS = (DURABLE_STREAMS, NCHAN)
FLAT = 2
"""At ten times the size, a cost counts as flat if it at most doubles."""
LINEAR = 15
SCALED_OPTIONS = ("subscribers", "events")


@dataclass(frozen=True)
class Workload:
    summary: str
    measure: Measure
    rows: list[Row]
    with_peers: bool = False
    by_default: bool = True
    needs_db: bool = False


def _scaled(run: Callable[..., Figures], **options: int) -> Measure:
    def measure(bench: Bench, server: str) -> Figures:
        counts = {name: bench.scaled(count) for name, count in options.items() if name in SCALED_OPTIONS and count}
        return run(bench, server, **(options | counts))

    return measure


def _compared(summary: str, rows: list[Row], **options: int) -> Workload:
    return Workload(summary, _scaled(streaming.on_fresh_server, **options), rows, with_peers=True)


def _at_both_sizes(figure: str, label: str, factor: float = FLAT) -> list[Row]:
    return [
        Row(f"small.{figure}", f"{label} (baseline)"),
        Row(f"large.{figure}", f"{label}, at ten times the size", Target("≤", factor, own=f"small.{figure}")),
    ]


def _in_both_formats(kind: str, label: str) -> list[Row]:
    native = f"{kind}.native.delivered_per_s"
    return [
        Row(native, f"{label} deliveries/s, native (baseline)"),
        Row(f"{kind}.ag-ui.delivered_per_s", f"{label} deliveries/s, AG-UI", Target("≥", 0.5, own=native)),
    ]


def _with_and_without_key(size: str, label: str) -> list[Row]:
    return [
        Row(f"{size}.plain.cpu", f"{label}: CPU for a plain append, µs (baseline)"),
        Row(f"{size}.rising.cpu", "with a key like our clients'", Target("≤", 1.25, own=f"{size}.plain.cpu")),
        Row(f"{size}.random.cpu", "with a random key", Target("≤", 1.25, own=f"{size}.plain.cpu")),
        Row(f"{size}.plain.disk", "bytes written for a plain append"),
        Row(f"{size}.rising.disk", "with a key like our clients'"),
        Row(f"{size}.random.disk", "with a random key"),
    ]


WORKLOADS = {
    "fanout": _compared(
        "1,000 viewers, flat out",
        [
            Row("delivered_per_s", "deliveries/s", Target("≥", 1.25, PEERS)),
            Row("rss_mib_end", "memory, MiB", Target("≤", 100)),
        ],
        subscribers=1000,
        events=40_000,
        seconds=3,
    ),
    "busy": _compared(
        "1,000 viewers, 500 events/s",
        [Row("p99_ms", "p99 latency, ms", Target("≤", 0.8, PEERS))],
        subscribers=1000,
        publishers=8,
        events=2000,
        rate=500,
        seconds=8,
    ),
    "paced": _compared(
        "1,000 viewers, 50 events/s",
        [Row("server_cpu_us_per_delivery", "CPU per delivery, µs", Target("≤", 1, PEERS))],
        subscribers=1000,
        events=200,
        rate=50,
        seconds=8,
    ),
    "missions": Workload(
        "200 missions, 2 viewers each",
        lambda bench, server: streaming.on_fresh_server(
            bench, server, bench.scaled(200), subscribers=2, events=1000, seconds=3
        ),
        [Row("delivered_per_s", "deliveries/s", Target("≥", 1.25, (DURABLE_STREAMS,)))],
        with_peers=True,
    ),
    "replay": _compared(
        "100,000 events to a late viewer",
        [Row("delivered_per_s", "events/s", Target("≥", 1, PEERS))],
        late_join=True,
        events=100_000,
        publishers=64,
        seconds=10,
    ),
    "stalled": _compared(
        "20 viewers that never read, 16 KB events",
        [
            Row("published_per_s", "appends/s", Target("≥", 1, PEERS)),
            Row("rss_mib_end", "memory, MiB", Target("≤", 64)),
        ],
        stalled=20,
        events=3000,
        event_bytes=16_000,
        seconds=5,
    ),
    "idle": _compared(
        "10,000 viewers of a quiet mission",
        [Row("rss_kib_per_idle_subscriber", "memory per viewer, KiB", Target("≤", 16))],
        subscribers=10_000,
        events=0,
        seconds=30,
    ),
    "ingest": Workload(
        "a million events, 1,000 to a POST",
        streaming.ingest,
        [
            Row("1.published_per_s", "durable events/s, one publisher", Target("≥", 200_000)),
            Row("4.published_per_s", "durable events/s, four publishers", Target("≥", 200_000)),
        ],
    ),
    "keyed": Workload(
        "appends with an idempotency key to missions with a heartbeat, against plain ones",
        streaming.keyed,
        [*_with_and_without_key("one", "one mission"), *_with_and_without_key("many", "200 missions")],
    ),
    "stdout": Workload(
        "a command agent prints a million events",
        streaming.stdout,
        [Row("events_per_s", "durable events/s", Target("≥", 200_000)), Row("peak", "peak memory, MiB")],
    ),
    "worker-latency": Workload(
        "200 missions are started and aborted, one by one, on an idle worker",
        workers.latency,
        [
            Row("start.p50_ms", "from a start to the command, p50, ms"),
            Row("start.p99_ms", "from a start to the command, p99, ms", Target("≤", 50)),
            Row("abort.p50_ms", "from an abort to the command, p50, ms"),
            Row("abort.p99_ms", "from an abort to the command, p99, ms", Target("≤", 100)),
        ],
    ),
    "worker-stdout": Workload(
        "a command on a worker prints a million events",
        workers.throughput,
        [Row("events_per_s", "durable events/s", Target("≥", 100_000))],
    ),
    "worker-idle": Workload(
        "1,000 worker processes wait for a minute, and then get 200 missions",
        workers.idle,
        [
            Row("cpu_percent", "the server's share of a core, %", Target("≤", 5)),
            Row("memory", "the server's memory, MiB"),
            Row("start.p99_ms", "from a start to the command, p99, ms", Target("≤", 50)),
        ],
    ),
    "curve": Workload(
        "a metric with a million points",
        products.curve,
        [
            Row("read", "reading it, ms", Target("≤", 100)),
            Row("repeated", "the same after a repeated step, ms", Target("≤", 100)),
        ],
    ),
    "file": Workload(
        "2 GiB up and down, with curl",
        products.large_file,
        [
            Row("copy", "`cp` and `sync`, MiB/s (baseline)"),
            Row("up", "upload, MiB/s", Target("≥", 0.5, own="copy")),
            Row("down", "download, MiB/s", Target("≥", 0.5, own="copy")),
            Row("peak", "peak memory, MiB", Target("≤", 64)),
            Row("abort", "the slowest abort during an upload, ms", Target("≤", 100)),
        ],
    ),
    "children": Workload(
        "a parent of 1,000 is aborted", products.children, [Row("abort", "until all have ended, ms", Target("≤", 2000))]
    ),
    "webhooks": Workload(
        "200 endings for one receiver, alone and beside one that never answers",
        products.dead_receiver,
        [
            Row("alone.commit", "an ending's commit, ms (baseline)"),
            Row("beside.commit", "the same beside it, ms", Target("≤", FLAT, own="alone.commit")),
            Row("alone.delivery", "from an ending to its webhook, ms (baseline)"),
            Row("beside.delivery", "the same beside it, ms", Target("≤", FLAT, own="alone.delivery")),
        ],
    ),
    "ag-ui": Workload(
        "1,000 viewers in the AG-UI format, against the native one",
        streaming.ag_ui,
        [*_in_both_formats("progress", "`task-progress`"), *_in_both_formats("text", "`TEXT_MESSAGE_CONTENT`")],
    ),
    "abort": Workload(
        "from an abort to the last of 1,000 viewers, for 100 missions, under a flood",
        streaming.abort,
        [
            Row("single.p50_ms", "p50, single events flood the mission, ms"),
            Row("single.p99_ms", "p99, single events flood the mission, ms", Target("≤", 100)),
            Row("batched.p50_ms", "p50, batches flood another mission, ms"),
            Row("batched.p99_ms", "p99, batches flood another mission, ms", Target("≤", 100)),
        ],
    ),
    "long": Workload(
        "a mission of 100,000 events, and one of 1,000,000",
        growth.long_mission,
        [
            *_at_both_sizes("startup", "start-up, ms"),
            *_at_both_sizes("status", "status, ms"),
            *_at_both_sizes("first_append", "first append, ms"),
            *_at_both_sizes("append", "append, ms"),
            *_at_both_sizes("replay", "replay, ms", LINEAR),
            *_at_both_sizes("peak", "peak memory, MiB"),
        ],
    ),
    "many": Workload(
        "10,000 finished missions, and 100,000",
        growth.many_missions,
        [
            *_at_both_sizes("startup", "start-up, ms"),
            *_at_both_sizes("status", "status, ms"),
            *_at_both_sizes("list", "list, ms"),
            *_at_both_sizes("filtered", "filtered list, ms"),
            *_at_both_sizes("no_match", "filtered list with no match, ms"),
            *_at_both_sizes("append", "append, ms"),
            Row("large.search", "the slowest of six searches among the most, ms", Target("≤", 50)),
            *_at_both_sizes("filling", "peak memory while filling, MiB"),
            *_at_both_sizes("peak", "peak memory after a restart, MiB"),
        ],
    ),
    "users": Workload(
        "100,000 missions of 10,000 users, who sign in with ES256 tokens (needs openssl)",
        users.measure,
        [
            Row("page", "a page of one user's missions, ms", Target("≤", 5)),
            Row("check", "checking a cached JWT, µs", Target("≤", 100)),
        ],
    ),
    "history": Workload(
        "a thread of 200 turns, and one of 2,000",
        conversations.long_thread,
        [
            Row("small.whole.history", "history, ms", Target("≤", 20)),
            Row("small.whole.first_history", "the first time after the last turn, ms", Target("≤", 20)),
            Row("large.whole.history", "at ten times the size", Target("≤", LINEAR, own="small.whole.history")),
            Row("large.whole.first_history", "the first time, at ten times the size"),
            *_at_both_sizes("last.turn", "a turn that posts its last message, ms"),
            *_at_both_sizes("whole.turn", "a turn that posts all messages, ms", LINEAR),
            *_at_both_sizes("whole.request", "that request, KiB", LINEAR),
            *_at_both_sizes("whole.disk", "disk for such a turn, KiB"),
        ],
    ),
    "threads": Workload(
        "10,000 threads, and 100,000", conversations.many_threads, _at_both_sizes("page", "a page of threads, ms")
    ),
    "steady": Workload(
        "5,000 viewers, 20 events/s for two minutes (only when named)",
        streaming.steady,
        [
            Row("memory.1", "memory at 1/6 of the run, MiB"),
            Row("memory.2", "memory at 2/6, MiB (baseline)"),
            *(Row(f"memory.{sample}", f"memory at {sample}/6, MiB") for sample in (3, 4, 5)),
            Row("memory.6", "memory at the end, MiB", Target("≤", 1.1, own="memory.2")),
            Row("p99_ms", "p99 latency, ms"),
        ],
        by_default=False,
    ),
    "cluster-ingest": Workload(
        "200,000 events, 1,000 to a POST, read back on another node (needs --db)",
        _scaled(streaming.across_nodes, late_join=True, events=200_000, batch=1000, seconds=60),
        [Row("published_per_s", "durable events/s", Target("≥", 20_000))],
        needs_db=True,
    ),
    "cluster-latency": Workload(
        "100 events/s, appended on one node and watched on another (needs --db)",
        _scaled(streaming.across_nodes, events=1000, rate=100, seconds=30),
        [Row("p50_ms", "p50 latency, ms"), Row("p99_ms", "p99 latency, ms", Target("≤", 50))],
        needs_db=True,
    ),
}
