"""Small traces in other tools' formats, written out so that each test can state what is in them."""

import json
import sqlite3
from contextlib import closing

ACTIVITY = "CUPTI_ACTIVITY_KIND_"
NO_ID = 0xFFFFFFFF
UNIX_NS = 1_700_000_000_000_000_000

# What each of the three samples holds.
TOTALS = {
    "processes": 1,
    "gpus_with_work": 1,
    "kernels": 2,
    "kernel_ns": 30_003,
    "h2d_copies": 1,
    "h2d_bytes": 4096,
    "d2h_copies": 1,
    "d2h_bytes": 64,
    "peer_copies": 0,
    "peer_bytes": 0,
}
# Each call with its start, and its operation with stream, start and end.
STEPS = [
    ("cudaMemcpyAsync", 10_000, "h2d", 7, 20_000, 25_000),
    ("cudaLaunchKernel", 30_000, "kernel", 7, 40_000, 50_001),
    ("cudaEventRecord", 52_000, None, 7, 0, 0),
    ("cudaStreamWaitEvent", 56_000, None, 13, 0, 0),
    ("cudaLaunchKernel", 60_000, "kernel", 13, 70_000, 90_002),
    ("cudaMemcpyAsync", 80_000, "d2h", 13, 95_000, 96_000),
    ("cudaStreamSynchronize", 94_000, None, 13, 0, 0),
]
CALL_NS = 3000


def write_database(path, tables):
    """Each table is a list of dicts; its columns are the keys of them all."""
    with closing(sqlite3.connect(path)) as db, db:
        for table, rows in tables.items():
            columns = list(dict.fromkeys(key for row in rows for key in row))
            db.execute(f"CREATE TABLE {table} ({','.join(columns)})")
            marks = ",".join("?" * len(columns))
            values = [[row.get(column) for column in columns] for row in rows]
            db.executemany(f"INSERT INTO {table} VALUES ({marks})", values)
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def cupti_tables(offset_ns, call_fields, op_fields, kernel_fields, lowest_kind):
    """The tables that Nsight Systems and nvprof have in common."""
    tables = {}
    for correlation, (name, at, kind, stream, start, end) in enumerate(STEPS, 1):
        call = {"start": offset_ns + at, "end": offset_ns + at + CALL_NS, **call_fields(name)}
        tables.setdefault(ACTIVITY + "RUNTIME", []).append({**call, "correlationId": correlation})
        row = {"deviceId": 0, "contextId": 1, "streamId": stream, "correlationId": correlation}
        row |= op_fields
        times = {"start": offset_ns + start, "end": offset_ns + end}
        pageable, device = lowest_kind, lowest_kind + 2
        table, fields = {
            "kernel": ("KERNEL", {**times, **kernel_fields, "gridX": 8, "blockX": 256}),
            "h2d": ("MEMCPY", {**times, "bytes": 4096, "copyKind": 1}),
            "d2h": ("MEMCPY", {**times, "bytes": 64, "copyKind": 2}),
            "cudaEventRecord": ("CUDA_EVENT", {"eventId": 9}),
            "cudaStreamWaitEvent": ("SYNCHRONIZATION", {"eventId": 9, "cudaEventId": 9}),
            "cudaStreamSynchronize": ("SYNCHRONIZATION", {"eventId": NO_ID, "cudaEventId": -1}),
        }[kind or name]
        if table == "MEMCPY":
            ends = (pageable, device) if kind == "h2d" else (device, pageable)
            fields |= {"srcKind": ends[0], "dstKind": ends[1]}
        tables.setdefault(ACTIVITY + table, []).append(row | fields)
    return tables


def nsys_tables(pid=42, host="node1", uuid="aa", epoch_ns=UNIX_NS):
    strings = ["scale(float*)", *dict.fromkeys(step[0] + "_v3020" for step in STEPS)]
    thread = {"globalTid": pid << 24 | pid}
    tables = cupti_tables(
        0,
        lambda name: {**thread, "nameId": strings.index(name + "_v3020"), "eventClass": 0},
        {"globalPid": pid << 24},
        {"demangledName": 0},
        0,
    )
    return tables | {
        "StringIds": [{"id": i, "value": text} for i, text in enumerate(strings)],
        "NVTX_EVENTS": [{"start": 59_000, "end": 65_000, "text": "second", **thread}],
        "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": epoch_ns}],
        "TARGET_INFO_SYSTEM_ENV": [
            {"name": "Hostname", "value": host},
            {"name": "DeviceEnvironment", "value": "TOKEN=hunter2"},
        ],
        "TARGET_INFO_GPU": [{"id": 0, "uuid": "idle"}, {"id": 1, "uuid": uuid, "name": "Test GPU"}],
        "TARGET_INFO_CUDA_DEVICE": [{"pid": pid, "cudaId": 0, "gpuId": 1}],
        "TARGET_INFO_CUDA_CONTEXT_INFO": [
            {"processId": pid, "contextId": 1, "deviceId": 0, "nullStreamId": 7}
        ],
        "TARGET_INFO_CUDA_STREAM": [{"processId": pid, "streamId": 13, "flag": 2, "priority": 0}],
    }


def nvprof_tables():
    cbids = {
        "cudaMemcpyAsync": 41,
        "cudaLaunchKernel": 211,
        "cudaEventRecord": 135,
        "cudaStreamWaitEvent": 147,
        "cudaStreamSynchronize": 131,
    }
    thread = {"objectKind": 2, "objectId": bytes([42, 0, 0, 0, 254, 255, 255, 255, 0, 0, 0, 0])}
    tables = cupti_tables(
        UNIX_NS,
        lambda name: {"cbid": cbids[name], "processId": 42, "threadId": -2},
        {},
        {"name": 1},
        1,
    )
    return tables | {
        "StringTable": [{"_id_": 1, "value": "_Z5scalePf"}, {"_id_": 2, "value": "second"}],
        ACTIVITY + "CONTEXT": [{"contextId": 1, "deviceId": 0, "nullStreamId": 7}],
        ACTIVITY + "STREAM": [{"streamId": 13, "flag": 2, "priority": 0}],
        ACTIVITY + "MARKER": [
            {"timestamp": UNIX_NS + 59_000, "flags": 2, "id": 1, "name": 2, **thread},
            {"timestamp": UNIX_NS + 65_000, "flags": 4, "id": 1, "name": 0, **thread},
        ],
    }


def kineto_trace(rank=0, device=0):
    def event(category, name, start, end, **args):
        on_gpu = "device" in args
        place = {"pid": device if on_gpu else 42 + rank, "tid": args["stream"] if on_gpu else 42}
        times = {"ts": start / 1000, "dur": (end - start) / 1000}
        return {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}

    awaits = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": 3}
    on_gpu = {
        "kernel": ("kernel", "scale(float*)", {"grid": [8, 1, 1], "block": [256, 1, 1]}),
        "h2d": ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", {"bytes": 4096}),
        "d2h": ("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", {"bytes": 64}),
        "cudaStreamWaitEvent": ("cuda_sync", "Stream Wait Event", awaits),
        "cudaStreamSynchronize": ("cuda_sync", "Stream Sync", {}),
    }
    events = [event("user_annotation", "second", 59_000, 65_000)]
    for correlation, (name, at, kind, stream, start, end) in enumerate(STEPS, 1):
        events.append(event("cuda_runtime", name, at, at + CALL_NS, correlation=correlation))
        if (kind or name) in on_gpu:
            category, title, args = on_gpu[kind or name]
            where = {"device": device, "context": 1, "stream": stream, "correlation": correlation}
            events.append(event(category, title, start, end, **where, **args))
    return {
        "deviceProperties": [{"id": device, "name": "Test GPU", "numSms": 4}],
        "distributedInfo": {"rank": rank},
        "traceEvents": events,
        "traceName": "trace.json",
        "baseTimeNanoseconds": UNIX_NS,
    }


def write_sample(kind, path):
    if kind == "kineto":
        path.write_text(json.dumps(kineto_trace(), indent=1))
        return path
    return write_database(path, nsys_tables() if kind == "nsys" else nvprof_tables())
