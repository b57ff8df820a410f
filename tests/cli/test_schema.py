"""The public schema is what docs/schema.md says, and stored traces keep opening."""

import gzip
import re
from pathlib import Path

import pytest
from samples import TOTALS, query, write_sample

TESTS = Path(__file__).resolve().parents[1]
MANUAL = (TESTS.parent / "docs" / "schema.md").read_text()


@pytest.fixture
def trace(cutline, tmp_path):
    cutline("import", write_sample("nsys", tmp_path / "sample"), "-o", tmp_path / "trace")
    return tmp_path / "trace"


def documented_columns(heading):
    section = MANUAL.split(f" {heading}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_every_column_of_every_view_is_documented(trace):
    views = query(trace, "SELECT name FROM sqlite_master WHERE type = 'view' AND name GLOB '[^_]*'")
    assert {name for (name,) in views} == set(re.findall(r"^### `(\w+)`", MANUAL, re.MULTILINE))
    for (view,) in views:
        columns = {column[1] for column in query(trace, f"PRAGMA table_info({view})")}
        own = documented_columns(f"`{view}`")
        assert own <= columns <= own | documented_columns("Common columns"), view
        query(trace, f"SELECT * FROM {view}")


def test_the_example_queries_find_something(trace):
    examples = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for sql in examples:
        assert query(trace, sql), sql


@pytest.mark.parametrize(
    "stored", sorted(TESTS.glob("data/schema-*.sqlite.gz")), ids=lambda p: p.name
)
def test_a_trace_of_each_schema_version_opens_whole(cutline, tmp_path, trace, stored):
    """Each file is the Nsight Systems sample, as that version's `cutline import` wrote it."""
    assert cutline.json("report", stored)["totals"].items() >= TOTALS.items()
    (tmp_path / "old").write_bytes(gzip.decompress(stored.read_bytes()))
    cutline("import", stored, "-o", tmp_path / "new")
    for view in ("calls", "kernels", "copies", "ranges", "streams", "gpus", "run"):
        columns = ",".join(c[1] for c in query(tmp_path / "old", f"PRAGMA table_info({view})"))
        sql = f"SELECT {columns} FROM {view}"
        assert query(tmp_path / "new", sql) == query(trace, sql)
