#!/usr/bin/env python3
"""Times each command and output form on each kind of input, beside the peers, as Markdown tables.

The peers are `nsys stats` and `nsys analyze` on the same export, and a bare parse of the same JSON.
Inputs are made on first use and kept: about 13 GB at full size. Needs cc and GNU time.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import inputs

HERE = Path(__file__).resolve().parent
SMALL, LARGE = 1_000_000, 10_000_000
KINETO_1GB = 2_880_000

# {} is the trace. Output files land in a temporary folder.
COMMANDS = {
    "report": "report {}",
    "report --json": "report {} --json",
    "report .md": "report {} -o out.md",
    "report .csv": "report {} -o out.csv",
    "report .html": "report {} -o out.html",
    "report 10 ms": "report {} --from 150ms --to 160ms",
    "replay": "replay {} --scale-kernels 0.5",
    "diff": "diff {} {}",
    "plot": "plot {} -o out.svg",
    "import": "import {} -o out.sqlite",
    "export": "export {} -o -",  # its gigabytes would time the disk
}


@dataclass
class Result:
    seconds: float
    peak_bytes: int


@dataclass
class Row:
    kind: str
    records: int
    size_bytes: int
    results: dict[str, Result]


def measure(command: list[str], repeats: int) -> Result:
    """The fastest of the runs, and the most memory that any took. A slow command runs once."""
    seconds: list[float] = []
    peak_bytes = 0
    while len(seconds) < repeats and sum(seconds) < 5:
        with tempfile.TemporaryDirectory() as folder:
            # A child of Python would inherit Python's own peak, so GNU time starts the command.
            timed = ["time", "-f", "%M", "-o", "peak", *command]
            start = time.perf_counter()
            subprocess.run(
                timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
            )
            seconds.append(time.perf_counter() - start)
            peak_bytes = max(peak_bytes, int(Path(folder, "peak").read_text()) * 1024)
    return Result(min(seconds), peak_bytes)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.failed = False
        self.folder: Path = options.folder.resolve()
        self.cutline = str(options.cutline.resolve())
        self.makers: dict[str, Callable[[Path, int], int]] = {
            "nsys": inputs.nsys,
            "cutline": self.make_cutline_trace,
            "nvprof": inputs.nvprof,
            "kineto": inputs.kineto,
            "256 ranks": inputs.job,
            "10,000 streams": inputs.many_streams,
            "1,000 threads": inputs.many_threads,
            "distinct names": inputs.many_names,
        }

    def make_cutline_trace(self, path: Path, wanted: int) -> int:
        source, records = self.input("nsys", wanted)
        subprocess.run([self.cutline, "import", source, "-o", path], check=True)
        return records

    def input(self, kind: str, wanted: int) -> tuple[Path, int]:
        """The count is written last, so an input that was interrupted is made again."""
        folder = self.folder / f"{re.sub('[^a-z0-9]+', '-', kind)}-{wanted}"
        trace, count = folder / "trace", folder / "records"
        if not count.exists():
            print(f"making {trace}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            count.write_text(str(self.makers[kind](trace, wanted)))
        return trace, int(count.read_text())

    def peers(self, kind: str, trace: Path) -> dict[str, list[str]]:
        if kind == "kineto":
            floor = self.folder / "json_floor"
            subprocess.run(["cc", "-O2", HERE / "json_floor.c", "-lyajl", "-o", floor], check=True)
            return {"bare parse": [str(floor), str(trace)]}
        if kind != "nsys" or not self.options.nsys:
            return {}
        named = trace.with_suffix(".sqlite")  # nsys goes by the extension
        if not named.exists():
            os.link(trace, named)
        return {
            f"nsys {verb}": [self.options.nsys, verb, str(named)] for verb in ("stats", "analyze")
        }

    def row(self, kind: str, wanted: int) -> Row:
        trace, records = self.input(kind, wanted)
        commands = {
            name: [self.cutline, *(word.format(trace) for word in words.split())]
            for name, words in COMMANDS.items()
            if re.search(self.options.commands, name)
        }
        files = list(trace.iterdir()) if trace.is_dir() else [trace]
        subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)  # warms the cache
        results = {}
        for name, command in (commands | self.peers(kind, trace)).items():
            print(f"{kind}, {records:,} records: {name}", file=sys.stderr)
            try:
                results[name] = measure(command, self.options.repeats)
            except subprocess.CalledProcessError as error:
                print(f"FAILED: {error.stderr.decode(errors='replace').strip()}", file=sys.stderr)
                self.failed = True
        return Row(kind, records, sum(file.stat().st_size for file in files), results)

    def rows(self) -> Iterator[Row]:
        for kind in self.makers:
            sizes = [SMALL, KINETO_1GB, LARGE] if kind == "kineto" else [SMALL, LARGE]
            if re.search(self.options.inputs, kind):
                for size in sizes:
                    yield self.row(kind, size // 10 if self.options.quick else size)


def print_table(title: str, header: list[str], lines: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in [header, ["---"] + ["--:"] * (len(header) - 1), *lines]:
        print("| " + " | ".join(cells) + " |")


def label(row: Row) -> str:
    return f"{row.kind}, {row.records / 1e6:.1f}M, {row.size_bytes / 1e6:,.0f} MB"


def print_measurements(rows: list[Row]) -> None:
    names = [name for name in COMMANDS if any(name in row.results for row in rows)]

    def line(title: str, row: Row, text: Callable[[Row, str], str]) -> list[str]:
        return [title, *(text(row, name) if name in row.results else "failed" for name in names)]

    def growth(row: Row, name: str) -> str:
        small = next(other for other in rows if other.kind == row.kind).results.get(name)
        return f"{row.results[name].seconds / small.seconds:.1f}" if small else "failed"

    largest = list({row.kind: row for row in rows}.values())
    header = ["input", *names]
    seconds = [line(label(r), r, lambda r, n: f"{r.results[n].seconds:.2f}") for r in rows]
    print_table("Seconds:", header, seconds)
    print_table(
        "Time for ten times the records, as a multiple:",
        header,
        [line(r.kind, r, growth) for r in largest],
    )
    memory = [
        line(label(r), r, lambda r, n: f"{r.results[n].peak_bytes / r.records:.0f}")
        for r in largest
    ]
    print_table("Peak memory, in bytes a record:", header, memory)


def print_peers(rows: list[Row]) -> None:
    lines = []
    for row in rows:
        for peer in (["nsys stats"], ["nsys stats", "nsys analyze"], ["bare parse"]):
            if all(name in row.results for name in ["report", *peer]):
                ours = row.results["report"].seconds
                theirs = sum(row.results[name].seconds for name in peer)
                peak = max(row.results[name].peak_bytes for name in peer) / row.records
                figures = [f"{theirs:.2f}", f"{peak:.0f}", f"{ours:.2f}", f"{theirs / ours:.2f}"]
                lines.append([label(row), " + ".join(peer), *figures])
    header = ["input", "peer", "peer s", "peer bytes a record", "report s", "peer / report"]
    if lines:
        print_table("The full report beside its peers:", header, lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--cutline", type=Path, default=HERE.parent / "build/bin/cutline", help="the binary to time"
    )
    add("--nsys", default=shutil.which("nsys"), help="the nsys to compare with (default: on PATH)")
    add(
        "--folder", type=Path, default=HERE.parent / "build/bench", help="where the inputs are kept"
    )
    add("--quick", action="store_true", help="use a tenth of the records")
    add("--inputs", default="", metavar="REGEX", help="only these inputs, such as 'nsys|kineto'")
    add("--commands", default="", metavar="REGEX", help="only these commands, such as '^report$'")
    add("--repeats", type=int, default=3, help="runs of a quick command; the fastest counts")
    options = parser.parse_args()
    if not options.nsys:
        print("nsys is not on PATH, so it is left out; see --nsys", file=sys.stderr)

    benchmark = Benchmark(options)
    rows = list(benchmark.rows())
    small = measure([benchmark.cutline, "report", str(inputs.SEED)], options.repeats)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{len(os.sched_getaffinity(0))} cores of {processor}, warm cache.")
    print(f"A gzipped trace of 5,800 records is reported in {small.seconds * 1000:.0f} ms.")
    print_peers(rows)
    print_measurements(rows)
    return 1 if benchmark.failed else 0


if __name__ == "__main__":
    sys.exit(main())
