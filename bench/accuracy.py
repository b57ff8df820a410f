#!/usr/bin/env python3
"""Checks the replay and the findings against traces with known answers; prints Markdown.

A folder with an expected.tsv that has a `cause` column holds programs with a known fault: each
row names a trace, its symptom and cause ("-" if healthy), and the measured, untraced time of the
fixed program. Any other folder holds traces that are only replayed with no edit.
"""

import argparse
import csv
import json
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TIMED = ("--range", "timed")
# Assumptions that mean the trace lacks a rate which the fix depends on.
LACKING_RATE = "`cutline calibrate` narrows it"


@dataclass
class Prediction:
    name: str
    found: bool
    lacks_rate: bool
    faulty_ms: float
    fixed_ms: float
    predicted_ms: float
    low_ms: float
    high_ms: float

    @property
    def error(self) -> float:
        return self.predicted_ms / self.fixed_ms - 1

    @property
    def close(self) -> bool:
        miss_ms = abs(self.predicted_ms - self.fixed_ms)
        return miss_ms <= max(0.15 * self.fixed_ms, 0.01 * self.faulty_ms)

    @property
    def covered(self) -> bool:
        return self.low_ms <= self.fixed_ms <= self.high_ms

    @property
    def width(self) -> float:
        return (self.high_ms - self.low_ms) / self.fixed_ms


def ask(cutline: Path, *args: str | Path) -> Any:
    done = subprocess.run([cutline, *args, "--json"], check=True, capture_output=True, text=True)
    return json.loads(done.stdout)


def replay_error(cutline: Path, trace: Path, *window: str) -> float:
    replay = ask(cutline, "replay", trace, *window)
    return float(abs(replay["replayed_ns"] / replay["traced_ns"] - 1))


def predict(cutline: Path, trace: Path, row: dict[str, str], findings: list[Any]) -> Prediction:
    replay = ask(cutline, "replay", trace, *TIMED, "--fix", row["cause"])
    first = findings[0] if findings else {}
    return Prediction(
        row["trace"],
        first.get("cause") == row["cause"] and row["symptom"] in ("any", first.get("symptom")),
        LACKING_RATE in (first.get("assumption") or ""),
        float(row["untraced_ms"]),
        float(row["fixed_untraced_ms"]),
        *((replay[f"predicted{end}_ns"] or 0) / 1e6 for end in ("", "_low", "_high")),
    )


def print_replay_errors(errors: dict[str, float]) -> None:
    worst = max(errors, key=lambda name: errors[name])
    print(
        f"- Replay with no edit, {len(errors)} traces: {statistics.median(errors.values()):.2%} "
        f"off in the median, {errors[worst]:.2%} at worst ({worst})."
    )


def print_predictions(cases: list[Prediction]) -> None:
    judged = [case for case in cases if not case.lacks_rate]
    print(
        f"- Predictions whose trace holds the rates that they need, {len(judged)} cases: "
        f"{statistics.median(abs(case.error) for case in judged):.1%} off in the median; "
        f"{sum(case.close for case in judged)} are within 15%, or 1% of the faulty run."
    )
    print(
        f"- Ranges: {sum(case.covered for case in cases)} of {len(cases)} hold the measured time, "
        f"with a median width of {statistics.median(case.width for case in cases):.0%} of it.\n"
    )
    print("| trace | first finding | faulty, ms | fixed, ms | predicted, ms | error | range, ms |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for case in cases:
        print(
            f"| {case.name} | {'right' if case.found else 'WRONG'} | {case.faulty_ms:.2f} "
            f"| {case.fixed_ms:.2f} | {case.predicted_ms:.2f} "
            f"| {case.error:+.1%}{' *' if case.lacks_rate else ''} "
            f"| {case.low_ms:.2f} to {case.high_ms:.2f}{'' if case.covered else ' (missed)'} |"
        )


def check_labelled(cutline: Path, folder: Path, rows: list[dict[str, str]]) -> None:
    errors, cases, wrong = {}, [], []
    for row in rows:
        trace = next(folder.glob(row["trace"] + ".sqlite*"))
        errors[row["trace"]] = replay_error(cutline, trace, *TIMED)
        findings = ask(cutline, "report", trace, *TIMED)["findings"]
        if (findings[0]["cause"] if findings else "-") != row["cause"]:
            wrong.append(row["trace"])
        if row["cause"] != "-" and row["fixed_untraced_ms"] != "-":
            cases.append(predict(cutline, trace, row, findings))
    print(f"- Right first cause, or silence: {len(rows) - len(wrong)} of {len(rows)}.", *wrong)
    print_replay_errors(errors)
    print_predictions(cases)


def check_folder(cutline: Path, folder: Path) -> None:
    print(f"\n## {folder.name}\n")
    with (folder / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    if "cause" in rows[0]:
        check_labelled(cutline, folder, rows)
    else:
        print_replay_errors({r["file"]: replay_error(cutline, folder / r["file"]) for r in rows})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cutline", type=Path, default=Path("build/bin/cutline"))
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        check_folder(arguments.cutline, folder)


if __name__ == "__main__":
    main()
