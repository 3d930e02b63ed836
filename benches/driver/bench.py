"""What every measurement needs: the programs, the scale, and a way to run the load tool."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]


class RunFailed(Exception):
    """A run gave no figures that can be trusted."""


class DeliveryFault(RunFailed):
    """The load tool finished, but events were lost, repeated or reordered."""

    def __init__(self, figures: Figures) -> None:
        faults = ("lost", "duplicated", "out_of_order", "foreign", "disconnected")
        counts = ", ".join(f"{name} {figures[name]:,.0f}" for name in faults if figures.get(name))
        super().__init__(f"the delivery check failed ({counts or 'a viewer differs from the log'})")
        self.figures = figures


@dataclass(frozen=True)
class Bench:
    binary: Path
    load_tool: Path
    tools: Path
    scale: float
    db: str | None

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def load(self, command: str, **options: object) -> Figures:
        """Runs the load tool, which bounds its own time. `late_join=True` becomes `--late-join`."""
        arguments = [str(self.load_tool), command]
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            if value is not None and value is not False:
                arguments.append(flag if value is True else f"{flag}={value}")
        done = subprocess.run(arguments, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise RunFailed(done.stderr.strip() or f"the load tool exited with {done.returncode}")
        report = json.loads(done.stdout)
        figures = {name: float(value) for name, value in report.items() if value is not None}
        if not report["ok"]:
            raise DeliveryFault(figures)
        return figures


def prefixed(prefix: str, figures: Figures) -> Figures:
    return {f"{prefix}.{name}": value for name, value in figures.items()}
