"""Damaged traces get a report or a one-line error: never a crash, a hang or a sanitizer's report.

CUTLINE_MUTATIONS sets how many are tried of each format, and CUTLINE_SEED which.
"""

import os
import random
import re
import subprocess

import pytest
from samples import query, write_sample

ROUNDS = int(os.environ.get("CUTLINE_MUTATIONS", "40"))
NUMBERS = [0, 1, 2, 7, -1, 10, 13, 60_000, 2**31, 2**32 - 1, 2**52, 2**62, 2**63 - 1, -(2**63) + 1]


def change_bytes(path, rng):
    content = bytearray(path.read_bytes())
    used = [at for at, byte in enumerate(content) if byte]
    for at in rng.sample(used, rng.randint(1, 8)):
        content[at] = rng.choice([rng.randrange(256), *b'{}[]",\\'])
    path.write_bytes(content[: rng.choice([None, None, None, rng.randrange(len(content))])])


def change_json_values(path, rng):
    def change(match):
        return (
            str(rng.choice([*NUMBERS, "1e300", '"x"', "null", "[]"]))
            if rng.random() < 0.05
            else match[0]
        )

    path.write_text(re.sub(r"(?<= )[\d.]+", change, path.read_text()))


def change_cells(path, rng):
    tables = query(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    for (table,) in rng.choices(tables, k=rng.randint(1, 6)):
        column = rng.choice(query(path, f"PRAGMA table_info({table})"))
        value = rng.choice([*NUMBERS, "'text'", "x'ff00'", "1e300", "NULL"])
        if not column[5]:
            rows = f"rowid % 3 <= {rng.randrange(3)}"
            query(path, f"UPDATE OR IGNORE {table} SET {column[1]} = {value} WHERE {rows}")


@pytest.mark.parametrize("kind", ["nsys", "nvprof", "kineto", "cutline"])
def test_damage_never_crashes(cutline, tmp_path, kind):
    sample = write_sample("nsys" if kind == "cutline" else kind, tmp_path / "sample")
    if kind == "cutline":
        cutline("import", sample, "-o", tmp_path / "imported")
        sample = tmp_path / "imported"
    rng = random.Random(os.environ.get("CUTLINE_SEED", "") + kind)
    trace, reported = tmp_path / "trace", 0
    change_values = change_json_values if kind == "kineto" else change_cells
    for _ in range(ROUNDS):
        trace.write_bytes(sample.read_bytes())
        rng.choice([change_bytes, change_values, change_values])(trace, rng)
        window = rng.choice([[], [], ["--range", "second"], ["--from", "20us"]])
        command = [cutline.path, "report", trace, "--json", *window]
        result = subprocess.run(command, capture_output=True, timeout=60, check=False)
        message = result.stderr.decode(errors="replace")
        assert result.returncode == 0 or re.fullmatch(r"cutline: .*trace: .*\n", message), message
        reported += result.returncode == 0
    assert reported > ROUNDS // 4, "the damage is too heavy to reach past the first checks"
