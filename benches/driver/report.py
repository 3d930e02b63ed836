"""Targets, and the Markdown table that holds medians against them."""

import statistics
from dataclasses import dataclass
from typing import Literal

from .bench import Figures
from .servers import OURS

Medians = dict[str, Figures]
"""Each server's figures."""


@dataclass(frozen=True)
class Target:
    """A bound: absolute, or a multiple of the best of `peers`, or of our own figure `own`."""

    side: Literal["≥", "≤"]
    bound: float
    peers: tuple[str, ...] = ()
    own: str | None = None

    def limit(self, figure: str, medians: Medians) -> float | None:
        if self.own:
            bases = [medians[OURS].get(self.own)]
        elif self.peers:
            bases = [medians.get(peer, {}).get(figure) for peer in self.peers]
        else:
            return self.bound
        known = [base for base in bases if base is not None]
        return self.bound * (max if self.side == "≥" else min)(known) if known else None

    def describe(self, limit: float | None) -> str:
        if not (self.own or self.peers):
            return f"{self.side} {_number(self.bound)}"
        base = "baseline" if self.own else self.peers[0] if len(self.peers) == 1 else "best peer"
        return f"{self.side} {self.bound:g} x {base}" + ("" if limit is None else f" = {_number(limit)}")


@dataclass(frozen=True)
class Row:
    figure: str
    label: str
    target: Target | None = None

    def verdict(self, medians: Medians) -> str:
        ours = medians[OURS].get(self.figure)
        if ours is None:
            return "FAILED"
        if self.target is None:
            return ""
        limit = self.target.limit(self.figure, medians)
        if limit is None:
            return "not compared"
        return "met" if (ours >= limit if self.target.side == "≥" else ours <= limit) else "MISSED"

    def cells(self, servers: list[str], medians: Medians) -> list[str]:
        values = [_number(medians.get(server, {}).get(self.figure)) for server in servers]
        target = self.target.describe(self.target.limit(self.figure, medians)) if self.target else ""
        return [self.label, *values, target, self.verdict(medians)]


def medians_of(runs: list[Figures]) -> Figures:
    names = {name for run in runs for name in run}
    return {name: statistics.median(run[name] for run in runs if name in run) for name in names}


def print_header(servers: list[str]) -> None:
    print_line(["Workload", "Figure", *servers, "Target", "Result"])
    print_line(["---", "---", *["--:"] * len(servers), "---", "---"])


def print_line(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
