"""The command line: builds what is missing, runs the workloads in turns, and prints the table."""

import argparse
import resource
import subprocess
import sys
from http.client import HTTPException
from pathlib import Path

from .bench import Bench, DeliveryFault, Figures, RunFailed
from .report import Medians, medians_of, print_header, print_line
from .servers import OURS, installed_peers
from .workloads import PEERS, WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
DESCRIPTION = """Benchmarks `missions` on loopback, checks every delivery, and prints medians as a Markdown table.
Exits 1 if a target is missed or a run of ours fails. Needs Linux and a quiet machine.
Data goes to TMPDIR, which must be on a real disk for a durable write to cost what it should."""


def main() -> int:
    options = _parse_arguments()
    try:
        bench = _prepare(options)
        return int(not _run(bench, options.workloads, options.rounds, compare=not options.no_comparison))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"benches/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parse_arguments() -> argparse.Namespace:
    listing = "workloads:\n" + "\n".join(f"  {name:17}{workload.summary}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        description=DESCRIPTION, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--binary", type=Path, metavar="PATH", help="the server to measure (default: a release build of this tree)")
    add("--tools", type=Path, metavar="DIR", default=ROOT / "target/bench-tools", help="as given to install-peers")
    add("--rounds", type=int, metavar="N", default=3, help="runs of each workload (default: 3)")
    add("--scale", type=float, metavar="F", default=1.0, help="shrinks viewers, events and missions (default: 1)")
    add("--db", metavar="URL", help="a PostgreSQL database for the cluster workloads, or a SQLite file for one node")
    add("--no-comparison", action="store_true", help="runs no other server, and a missed target is no failure")
    add("workloads", nargs="*", metavar="WORKLOAD")
    options = parser.parse_args()
    if options.rounds < 1 or not 0 < options.scale <= 1:
        parser.error("--rounds must be at least 1, and --scale above 0 and at most 1")
    if options.binary and not options.binary.is_file():
        parser.error(f"--binary: {options.binary} is not a file")
    for name in options.workloads:
        if name not in WORKLOADS:
            parser.error(f"unknown workload {name}; choose from {', '.join(WORKLOADS)}")
        if WORKLOADS[name].needs_db and not options.db:
            parser.error(f"{name} needs --db")
    options.workloads = options.workloads or [
        name for name, workload in WORKLOADS.items() if workload.by_default and (options.db or not workload.needs_db)
    ]
    return options


def _prepare(options: argparse.Namespace) -> Bench:
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    tools = options.tools.resolve()
    load_tool = tools / "bin/missions-load"
    return Bench(
        binary=options.binary.resolve() if options.binary else _build(ROOT, "missions"),
        load_tool=load_tool if load_tool.exists() else _build(ROOT / "benches/load", "missions-load"),
        tools=tools,
        scale=options.scale,
        db=options.db,
    )


def _build(crate: Path, program: str) -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=crate, check=True)
    return crate / "target/release" / program


def _run(bench: Bench, names: list[str], rounds: int, *, compare: bool) -> bool:
    """Returns whether every run of ours passed its checks and, in a comparison, no target was missed."""
    compared = compare and any(WORKLOADS[name].with_peers for name in names)
    peers = installed_peers(bench) if compared else []
    if compared and (absent := [peer for peer in PEERS if peer not in peers]):
        print(f"Not installed, so not compared: {', '.join(absent)}. See benches/install-peers.\n")
    if bench.scale != 1:
        print(f"At {bench.scale:g} of the full size. The targets are set for the full size.\n")

    servers = [OURS, *peers]
    print_header(servers)
    notes: list[str] = []
    verdicts: list[str] = []
    for name in names:
        medians = _measure(bench, name, servers if WORKLOADS[name].with_peers else [OURS], rounds, notes)
        for row in WORKLOADS[name].rows:
            print_line([f"`{name}`", *row.cells(servers, medians)])
            verdicts.append(row.verdict(medians))

    counts = (f"{verdicts.count(kind)} {kind.lower()}" for kind in ("met", "MISSED", "FAILED", "not compared"))
    print(f"\nRounds: {rounds}. Results: {', '.join(counts)}.")
    for note in dict.fromkeys(notes):
        print(f"- {note}")
    return "FAILED" not in verdicts and not (compare and "MISSED" in verdicts)


def _measure(bench: Bench, name: str, servers: list[str], rounds: int, notes: list[str]) -> Medians:
    """One failed run of ours voids the workload. A peer that loses events keeps its figures, with a note."""
    runs: dict[str, list[Figures]] = {server: [] for server in servers}
    for _ in range(rounds):
        for server in servers:
            try:
                runs[server].append(WORKLOADS[name].measure(bench, server))
            except (RunFailed, OSError, HTTPException) as error:
                notes.append(f"`{name}`, {server}: {error}")
                if server == OURS:
                    return {OURS: {}}
                if isinstance(error, DeliveryFault):
                    runs[server].append(error.figures)
    return {server: medians_of(figures) for server, figures in runs.items()}
