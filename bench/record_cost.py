#!/usr/bin/env python3
"""What recording costs: runs programs bare, under cutline and under Nsight Systems, in turn.

Needs a GPU, nsys, and a build with the tests. Prints a Markdown table of medians."""

import argparse
import importlib.util
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NSYS_OPTIONS = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--export", "sqlite"]

Figures = dict[str, float]


def run_once(prefix: list[str], program: list[str], folder: Path) -> Figures:
    """The wall time until the trace is ready, its size, and each NAME=NUMBER that was printed."""
    start = time.perf_counter_ns()
    result = subprocess.run(
        prefix + program, cwd=folder, capture_output=True, text=True, check=False
    )
    figures: Figures = {"wall_ns": time.perf_counter_ns() - start}
    if result.returncode:
        sys.exit(f"{' '.join(prefix + program)} failed:\n{result.stderr}")
    figures["trace_bytes"] = sum(path.stat().st_size for path in folder.glob("*.sqlite"))
    figures |= {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", result.stdout)}
    return figures


def measure(tools: dict[str, list[str]], program: list[str], rounds: int) -> dict[str, Figures]:
    samples: dict[str, list[Figures]] = defaultdict(list)
    for _ in range(rounds):
        for tool, prefix in tools.items():
            with tempfile.TemporaryDirectory() as folder:
                samples[tool].append(run_once(prefix, program, Path(folder)))
            print(tool, program[1:], samples[tool][-1], file=sys.stderr, flush=True)
    return {
        tool: {name: statistics.median(run[name] for run in runs) for name in runs[0]}
        for tool, runs in samples.items()
    }


def print_row(title: str, figures: dict[str, Figures], name: str, unit: str, summary: str) -> None:
    scale = {"s": 1e9, "ms": 1e6, "µs": 1e3, "MB": 1e6}[unit]
    values = [figures[tool][name] / scale for tool in ("bare", "cutline", "nsys")]
    cells = [f"{value:.4g} {unit}" if value else "" for value in values]
    print(f"| {title} | {' | '.join(cells)} | {summary} |", flush=True)


def added(figures: dict[str, Figures], name: str, tool: str, base: str = "bare") -> float:
    return figures[tool][name] - figures[base][name]


def print_added(title: str, figures: dict[str, Figures], name: str, unit: str) -> None:
    share = added(figures, name, "cutline") / added(figures, name, "nsys")
    print_row(title, figures, name, unit, f"adds {share:.0%} of what it adds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--nsys", default="nsys", help="the Nsight Systems command")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--training-rounds", type=int, default=3, help="0 leaves ResNet-18 out")
    parser.add_argument("--launches", type=int, default=300_000)
    options = parser.parse_args()
    nsys = shutil.which(options.nsys) or sys.exit(f"{options.nsys}: not found; see --nsys")

    build = options.build.resolve()
    program = str(build / "tests/gpu/static-runtime")
    tools: dict[str, list[str]] = {
        "bare": [],
        "cutline": [str(build / "bin/cutline"), "record", "--"],
        "nsys": [str(Path(nsys).absolute()), "profile", *NSYS_OPTIONS],
    }
    idle = {"idle": ["env", f"CUDA_INJECTION64_PATH={build}/tests/gpu/libidle-client.so"]}
    run_once([], [program, "empty"], build)  # the first run on a machine is slower
    empty = measure(tools, [program, "empty"], options.rounds)
    busy = measure(tools | idle, [program, "launches", str(options.launches)], options.rounds)

    print("| | bare | cutline | Nsight Systems | cutline against Nsight Systems |")
    print("|---|--:|--:|--:|---|")
    print_added(f"{options.launches:,} launches, until the trace is ready", busy, "wall_ns", "s")
    print_added("empty CUDA program", empty, "wall_ns", "s")
    print_added("per launch", busy, "launch_ns", "µs")
    share = busy["cutline"]["trace_bytes"] / busy["nsys"]["trace_bytes"]
    print_row("that trace on disk", busy, "trace_bytes", "MB", f"{share:.0%} of its size")
    above_idle = added(busy, "peak_bytes", "cutline", "idle") / 1e6
    summary = f"{above_idle:.1f} MB above a CUPTI client that does nothing"
    print_row("the program's peak memory", busy, "peak_bytes", "MB", summary)

    if options.training_rounds and importlib.util.find_spec("torchvision"):
        resnet = [sys.executable, str(ROOT / "tests/gpu/frameworks.py"), "resnet"]
        training = measure(tools, resnet, options.training_rounds)
        ours, theirs = (
            added(training, "step_ns", tool) / training["bare"]["step_ns"]
            for tool in ("cutline", "nsys")
        )
        print_row("ResNet-18 step", training, "step_ns", "ms", f"{ours:+.1%} against {theirs:+.1%}")


if __name__ == "__main__":
    main()
