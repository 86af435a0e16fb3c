"""Writes the latest results into docs/performance.md, between its marks, and draws the chart beside it."""

import json
import os
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from harness import BUILD

PAGE = Path("docs/performance.md")
PEERS = {"NumPy": "numpy", "PyTorch": "torch", "Arrow": "pyarrow", "JAX": "jax", "Numba": "numba"}


def run_winnow(*arguments: str) -> str:
    return subprocess.run(
        [BUILD / "winnow", *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def machine() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    model = f"{cpu.get('model name')} (family {cpu.get('cpu family')}, model {cpu.get('model')})"
    peers = ", ".join(f"{name} {version(package)}" for name, package in PEERS.items())
    cores, isa = len(os.sched_getaffinity(0)), run_winnow("-e", "print(wn.isa())")
    return f"Measured on {cores} cores of {model} with the `{isa}` kernels,\nbeside {peers}."


def draw(rows: list[dict[str, Any]]) -> None:
    figure, axes = plt.subplots(figsize=(9, 5.6), layout="constrained")
    for shift, key, label, colour in (
        (-0.2, "best", "the best peer", "#1f6fb2"),
        (0.2, "pytorch", "PyTorch", "#e8a33d"),
    ):
        places = [number + shift for number in range(len(rows))]
        bars = axes.barh(places, [row[key] for row in rows], 0.38, label=f"against {label}", color=colour)
        axes.bar_label(bars, fmt="%.1f×", padding=2, fontsize=7)
    titles = [f"{number}. {row['title'].replace('`', '')}" for number, row in enumerate(rows, 1)]
    axes.set_yticks(range(len(rows)), titles, fontsize=8)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast (the line is a tie)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


def main() -> None:
    results = {path.stem: json.loads(path.read_text()) for path in (BUILD / "bench").glob("*.json")}
    sections = {name: result["text"] for name, result in results.items()}
    sections["machine"] = machine()
    sections["memory"] = run_winnow("scripts/bench/footprint.lua")
    sections["views"] = run_winnow("scripts/bench/views.lua")
    marks = re.compile(rf"(<!-- ({'|'.join(sections)}) -->\n).*?(<!-- end -->)", re.DOTALL)
    PAGE.write_text(marks.sub(lambda mark: f"{mark[1]}{sections[mark[2]]}\n{mark[3]}", PAGE.read_text()))
    draw(results["rows"]["data"])


if __name__ == "__main__":
    main()
