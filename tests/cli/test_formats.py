"""Reading each format: as it should be, as users really save it, and broken."""

import csv
import gzip
import json
import lzma
import os
import random
import resource
import select
import shutil
import signal
import subprocess

import pytest
from samples import (
    ACTIVITY,
    TOTALS,
    UNIX_NS,
    kineto_trace,
    nsys_tables,
    query,
    write_database,
    write_sample,
)

KINDS = ["nsys", "nvprof", "kineto"]


def imported(cutline, trace):
    output = trace.with_name(trace.name + ".imported")
    cutline("import", trace, "-o", output, "--force")
    return output


def refusal(cutline, trace, **options):
    """The one line of the error, after the file's name."""
    message = cutline("report", trace, status=1, **options).stderr
    assert message.startswith(f"cutline: {trace}: ") and message.count("\n") == 1, message
    return message


def report_of(cutline, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return cutline.json("report", path)


def test_public_totals_match_exactly(cutline, traces):
    with open(traces / "public" / "expected.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        totals = cutline.json("report", traces / "public" / row["file"])["totals"]
        expected = {key: None if row[key] == "-" else int(row[key]) for key in TOTALS}
        assert {key: totals[key] for key in TOTALS} == expected, row["file"]


def test_every_reference_trace_reports_the_same_once_imported(cutline, traces, tmp_path):
    files = [*traces.glob("*/*.gz"), *traces.glob("*/*.xz")]
    assert files
    trace = tmp_path / "trace"
    for file in files:
        content = file.read_bytes()
        original = report_of(
            cutline, trace, lzma.decompress(content) if file.suffix == ".xz" else content
        )
        imported(cutline, trace).replace(trace)
        assert cutline.json("report", trace) == original, file.name


@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_yields_its_records(cutline, tmp_path, kind):
    trace = write_sample(kind, tmp_path / "trace")
    totals = cutline.json("report", trace)["totals"]
    assert {key: totals[key] for key in TOTALS} == TOTALS
    assert cutline.json("report", trace, "--range", "second")["wall_ns"] == 90_002 - 59_000

    db = imported(cutline, trace)
    assert query(db, "SELECT start_ns, direction, src_memory, dst_memory, stream FROM copies") == [
        (10_000, "h2d", "pageable", "device", 7),
        (85_000, "d2h", "device", "pageable", 13),
    ]
    assert query(db, "SELECT DISTINCT name, grid_x FROM kernels") == [("scale(float*)", 8)]
    waits = query(db, "SELECT name, stream, event FROM calls WHERE stream")
    assert waits == [
        ("cudaEventRecord", 7, waits[0][2]),
        ("cudaStreamWaitEvent", 13, waits[0][2] or "an event"),
        ("cudaStreamSynchronize", 13, None),
    ]
    known = None if kind == "kineto" else "non-blocking"
    assert query(db, "SELECT kind FROM streams ORDER BY stream") == [("legacy",), (known,)]
    assert query(db, "SELECT count(DISTINCT tid) FROM threads") == [(1,)]
    assert abs(query(db, "SELECT start_unix_ns FROM run")[0][0] - UNIX_NS - 10_000) <= 1
    assert b"hunter2" not in db.read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_gzip_pipes_and_odd_names_change_nothing(cutline, tmp_path, kind):
    content = write_sample(kind, tmp_path / "plain").read_bytes()
    folder, scratch = tmp_path / "read-only", tmp_path / "scratch"
    folder.mkdir()
    scratch.mkdir()
    odd = folder / "a b?c=%41#'ü.txt"
    for variant in (content, gzip.compress(content)):
        odd.write_bytes(variant)
        folder.chmod(0o555)
        report = cutline.json("report", odd, env={**os.environ, "TMPDIR": str(scratch)})
        assert report["totals"].items() >= TOTALS.items()
        assert (odd.read_bytes(), os.listdir(folder), os.listdir(scratch)) == (
            variant,
            [odd.name],
            [],
        )
        folder.chmod(0o755)
        assert (
            cutline.json("report", "/dev/stdin", input=variant, text=False)["totals"]
            == report["totals"]
        )


def test_nsys_migrations_graphs_and_overheads(cutline, tmp_path):
    tables = nsys_tables()
    place = {"globalPid": 42 << 24, "deviceId": 0, "contextId": 1, "streamId": 13}
    migration = {"bytes": 8192, "copyKind": 11, "migrationCause": 1, "contextId": 0}
    tables[ACTIVITY + "MEMCPY"].append({**place, "start": 26_000, "end": 27_000, **migration})
    tables[ACTIVITY + "GRAPH_TRACE"] = [{**place, "start": 97_000, "end": 99_000}]
    names = ["Lazy Function Loading", "CUPTI Buffer flush", "dlopen(libm.so)"]
    tables["StringIds"] += [{"id": 100 + i, "value": name} for i, name in enumerate(names)]
    span = {"start": 30_100, "end": 30_200, "globalTid": 42 << 24 | 42}
    tables["PROFILER_OVERHEAD"] = [{**span, "nameId": 100 + i} for i in range(3)]
    db = imported(cutline, write_database(tmp_path / "trace", tables))
    assert query(db, "SELECT direction, bytes, prefetch FROM migrations") == [("h2d", 8192, 1)]
    assert query(db, "SELECT duration_ns FROM kernels WHERE whole_graph") == [(2000,)]
    assert query(db, "SELECT kind FROM ranges") == [("tracing",), ("module-load",), ("user",)]
    assert query(db, "SELECT name, uuid FROM gpus") == [("Test GPU", "aa")]
    assert query(db, "SELECT lacks FROM run") == [("sites",)]


def test_a_source_says_what_it_lacks(cutline, tmp_path):
    tables = nsys_tables()
    del tables[ACTIVITY + "CUDA_EVENT"], tables["TARGET_INFO_CUDA_STREAM"]
    db = imported(cutline, write_database(tmp_path / "trace", tables))
    assert query(db, "SELECT lacks FROM run") == [("stream-kinds waits sites",)]


def test_string_ids_may_be_sparse_repeated_and_in_any_order(cutline, tmp_path):
    tables = nsys_tables()
    ids = [2**62, 40, -(2**62), 41, 43, 40]
    tables["StringIds"] += [{"id": key, "value": f"text {key}"} for key in ids]
    thread = tables["NVTX_EVENTS"][0]["globalTid"]
    tables["NVTX_EVENTS"] = [
        {"start": 59_000 + i, "end": 65_000, "globalTid": thread, "textId": key}
        for i, key in enumerate([*ids, 42, 2**62 + 1])
    ]
    db = imported(cutline, write_database(tmp_path / "trace", tables))
    names = [name for (name,) in query(db, "SELECT name FROM ranges ORDER BY start_ns")]
    assert names == [*(f"text {key}" for key in ids), None, None]


def test_impossible_times_are_counted(cutline, tmp_path):
    tables = nsys_tables()
    kernels = tables[ACTIVITY + "KERNEL"]
    times = [(0, 0), (0, 500), (900, 800), (900, 2**63 - 1), (None, 5), (2**61, 2**61 + 1)]
    kernels += [{**kernels[0], "start": start, "end": end} for start, end in times]
    trace = write_database(tmp_path / "trace", tables)
    assert cutline.json("report", trace)["totals"]["kernels"] == 2
    assert query(imported(cutline, trace), "SELECT kind, count FROM notes") == [("skipped", 6)]


def variants_of(trace):
    text = json.dumps(trace, indent=2)
    events = random.Random(1).sample(trace["traceEvents"], len(trace["traceEvents"]))
    yield json.dumps(trace, separators=(",", ":"))
    yield "\ufeff" + text.replace("\n", "\r\n")
    yield json.dumps({**trace, "traceEvents": events}, sort_keys=True)
    yield json.dumps(dict(reversed({**trace, "traceEvents": events[::-1]}.items())))
    yield gzip.compress(("\ufeff" + text).encode())
    yield text.replace('"traceName": "', '"traceName": "C:\\Users\\')
    for word in "inf", "-inf", "nan", "-nan", "NaN", "Infinity", "-Infinity":
        yield text.replace('"bytes":', f'"memory bandwidth (GB/s)": {word}, "bytes":')


def check_variants(cutline, path, trace):
    expected = report_of(cutline, path, json.dumps(trace))
    tables = imported(cutline, path).read_bytes()
    for variant in variants_of(trace):
        assert report_of(cutline, path, variant) == expected
        assert imported(cutline, path).read_bytes() == tables


def test_kineto_reads_the_same_however_it_was_saved(cutline, tmp_path):
    check_variants(cutline, tmp_path / "trace", kineto_trace())


@pytest.mark.parametrize("name", ["h100/train-faulty", "public/kineto-dlrm-8gpu-rank3"])
def test_real_kineto_reads_the_same_however_it_was_saved(cutline, traces, tmp_path, name):
    trace = json.loads(gzip.decompress((traces / f"{name}.json.gz").read_bytes()))
    check_variants(cutline, tmp_path / "trace", trace)


def test_kineto_keeps_nanoseconds_at_unix_scale(cutline, tmp_path):
    kernel = '{"ph":"X","cat":"kernel","name":"k","ts":%s,"dur":%s,"args":{"device":0,"stream":7}}'
    events = [kernel % ("1695835573023613.001", "0.002"), kernel % ("1.695835573023614e15", "7e-3")]
    report = report_of(cutline, tmp_path / "trace", '{"traceEvents":[' + ",".join(events) + "]}")
    assert (report["wall_ns"], report["totals"]["kernel_ns"]) == (1006, 9)


@pytest.mark.parametrize("name", [b'say "hi" {x}, y', b"C:\\Users\\x", b"line\nbreak"])
def test_kineto_skips_and_counts_an_event_that_is_not_json(cutline, tmp_path, name):
    text = json.dumps(kineto_trace()).encode()
    report = report_of(cutline, tmp_path / "trace", text.replace(b"second", name))
    assert report["complete"] and report["totals"].items() >= TOTALS.items()
    db = imported(cutline, tmp_path / "trace")
    assert query(db, "SELECT kind, count FROM notes") == [("skipped", 1)]


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_cut_kineto_gives_what_precedes_the_cut(cutline, tmp_path, pack):
    content = pack(json.dumps(kineto_trace()).encode())
    report = report_of(cutline, tmp_path / "trace", content[: content.rindex(b"scale(")])
    assert (report["complete"], report["totals"]["kernels"]) == (False, 1)


def test_a_folder_is_the_ranks_of_one_job(cutline, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    for rank in range(12):
        trace = kineto_trace(rank, device=rank) | {"baseTimeNanoseconds": UNIX_NS + 1000 * rank}
        (job / f"rank{rank}.json").write_text(json.dumps(trace))
    (job / "rank0.json.gz").write_bytes(gzip.compress((job / "rank0.json").read_bytes()))
    (job / "notes.txt").write_text("not a trace")
    (job / "report.json").write_text('{"wall_ns": 1}')
    report = cutline.json("report", job)
    assert (report["wall_ns"], report["complete"]) == (87_000 + 11_000, True)
    assert (report["totals"]["processes"], report["totals"]["gpus_with_work"]) == (12, 12)
    db = imported(cutline, job)
    assert query(db, "SELECT rank FROM processes") == [(rank,) for rank in range(12)]
    assert query(db, "SELECT kind FROM notes") == [("info",)]  # how the ranks were lined up

    (job / "rank12.json").touch()
    assert not cutline.json("report", job)["complete"]
    (job / "rank12.json").write_bytes(b"SQLite format 3\0" + b"junk" * 300)
    assert "rank12.json: the database is corrupt" in refusal(cutline, job)


@pytest.mark.parametrize(
    ("second", "gpus", "common_clock"),
    [
        ({}, 1, True),
        ({"uuid": "bb"}, 2, True),
        ({"uuid": "bb", "host": "node2"}, 2, False),
        ({"uuid": "bb", "epoch_ns": UNIX_NS // 2}, 2, False),
    ],
)
def test_ranks_share_gpus_by_uuid_and_clocks_by_host(cutline, tmp_path, second, gpus, common_clock):
    job = tmp_path / "job"
    job.mkdir()
    write_database(job / "a", nsys_tables())
    write_database(job / "b", nsys_tables(**second))
    report = cutline.json("report", job)
    assert (report["totals"]["gpus_with_work"], report["wall_ns"]) == (gpus, 87_000)
    [(lacks,)] = query(imported(cutline, job), "SELECT lacks FROM run")
    assert ("common-clock" not in lacks) == common_clock


def test_a_folder_of_separate_runs_is_refused(cutline, tmp_path):
    runs = tmp_path / "runs"
    runs.mkdir()
    for name in "ab":
        cutline("import", write_sample("nsys", tmp_path / name), "-o", runs / name)
    assert "separate runs" in refusal(cutline, runs)


def test_two_cycles_of_one_process_are_not_two_ranks(cutline, tmp_path):
    for cycle in range(2):
        trace = kineto_trace() | {"baseTimeNanoseconds": UNIX_NS + cycle * 10**9}
        (tmp_path / f"cycle{cycle}.json").write_text(json.dumps(trace))
    assert "cycle1.json records the same process" in refusal(cutline, tmp_path)


def test_an_nsys_report_goes_through_nsys(cutline, tmp_path):
    report = tmp_path / "run.nsys-rep"
    report.write_text("NVIDIA Tegra Profiler Report 2025")
    env = {**os.environ, "PATH": str(tmp_path)}
    assert f"nsys export --type sqlite '{report}'" in refusal(cutline, report, env=env)
    export = write_sample("nsys", tmp_path / "export")
    (tmp_path / "nsys").write_text(f'#!/bin/sh\n{shutil.which("cp")} "{export}" "$5"\n')
    (tmp_path / "nsys").chmod(0o755)
    assert cutline.json("report", report, env=env)["totals"].items() >= TOTALS.items()


BAD_FILES = {
    "the file is empty": lambda _: b"",
    "not a trace": lambda _: b"<?xml version='1.0'?>",
    "unpack it first": lzma.compress,
    "no traceEvents": lambda _: b'{"a": 1}',
    "not those of the PyTorch profiler": lambda _: b'{"traceEvents": [{"ph": "X"}]}',
    "corrupt or cut off": lambda sample: sample[: len(sample) // 2],
    "cut off": lambda sample: gzip.compress(sample, 0)[:3000],
    "gzip data is corrupt": lambda sample: gzip.compress(sample)[:-8] + bytes(8),
    "nested deeper": lambda _: b'{"a":' + b"[" * 10_000,
    "value larger": lambda _: b'{"traceEvents":[{"name":"' + b"x" * (17 << 20),
    "times its size": lambda sample: gzip.compress(sample + bytes(80 << 20)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_input_gets_one_line_with_its_cause(cutline, tmp_path, cause):
    trace = write_sample("nsys", tmp_path / "trace")
    trace.write_bytes(BAD_FILES[cause](trace.read_bytes()))
    assert cause in refusal(cutline, trace, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert os.listdir(tmp_path) == ["trace"]


def test_databases_that_cannot_be_used(cutline, tmp_path):
    assert "not a trace of" in refusal(cutline, write_database(tmp_path / "a", {"t": [{"x": 1}]}))
    idle = {
        name: rows for name, rows in nsys_tables().items() if name[-6:] not in ("KERNEL", "MEMCPY")
    }
    assert "no GPU work" in refusal(cutline, write_database(tmp_path / "b", idle))
    newer = imported(cutline, write_sample("nsys", tmp_path / "c"))
    query(newer, "PRAGMA user_version = 999")
    assert "newer cutline" in refusal(cutline, newer)
    assert "No such file" in refusal(cutline, tmp_path / "missing")


def test_import_replaces_nothing_unasked_and_leaves_nothing_half_written(cutline, tmp_path):
    trace, output = write_sample("nsys", tmp_path / "trace"), tmp_path / "out"
    output.write_text("precious")
    assert "--force" in cutline("import", trace, "-o", output, status=1).stderr
    assert "another name" in cutline("import", trace, "-o", trace, "--force", status=1).stderr

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    # Python ignores SIGXFSZ; left that way, a write fails as it does on a full disk.
    options = {"preexec_fn": fill_the_disk, "restore_signals": False}
    assert (
        "cannot write" in cutline("import", trace, "-o", output, "-f", status=1, **options).stderr
    )
    assert (output.read_text(), sorted(os.listdir(tmp_path))) == ("precious", ["out", "trace"])


def test_kineto_in_many_pieces_loses_no_event(cutline, tmp_path):
    """Large files are cut at each "},{", which may also lie in a name or in a list of arguments."""
    rng = random.Random(3)
    events = []
    for i in range(1, 30_001):
        args = {"device": 0, "stream": 7, "frames": [{"a": 1}] * rng.choice([0, 0, 3])}
        name = rng.choice(["k", "k},{", '},{"ph":"X"},{']) if i % 4000 else "DAMAGED"
        events.append({"ph": "X", "cat": "kernel", "name": name, "ts": i, "dur": i, "args": args})
    text = json.dumps({"traceEvents": events, "after": events[:3999] * 2}, separators=(",", ":"))
    report = report_of(cutline, tmp_path / "trace", text.replace("DAMAGED", "a\\ b"))
    sound = [event["dur"] * 1000 for event in events if event["name"] != "DAMAGED"]
    assert (report["totals"]["kernels"], report["totals"]["kernel_ns"]) == (len(sound), sum(sound))
    assert report["complete"]


def test_too_many_records_are_refused_before_they_are_read(cutline, tmp_path):
    trace = write_sample("nsys", tmp_path / "trace")
    query(trace, f"UPDATE {ACTIVITY}RUNTIME SET rowid = 600000000 WHERE rowid = 7")
    assert cutline.json("report", trace)["totals"].items() >= TOTALS.items()
    os.truncate(trace, 20 << 30)
    assert "500 million records" in refusal(cutline, trace)


def test_a_slow_read_shows_progress_and_ctrl_c_leaves_nothing(cutline, tmp_path):
    content = write_sample("nsys", tmp_path / "trace").read_bytes() + bytes(200_000)
    screen, terminal = os.openpty()
    command = [cutline.path, "import", "/dev/stdin", "-o", tmp_path / "out"]
    env = {**os.environ, "TMPDIR": str(tmp_path), "TERM": "xterm"}

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stdin": subprocess.PIPE, "stderr": terminal, "env": env, "preexec_fn": heed_ctrl_c}
    with subprocess.Popen(command, **options) as child:
        os.close(terminal)
        child.stdin.write(content)
        child.stdin.flush()
        assert select.select([screen], [], [], 60)[0]
        assert b"reading the trace" in os.read(screen, 1000)
        assert len(os.listdir(tmp_path)) == 3
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
    os.close(screen)
    assert os.listdir(tmp_path) == ["trace"]
