"""Makes the benchmark's large traces. Each maker returns how many records it wrote.

The databases grow from loop.sqlite.gz: an Nsight Systems capture, on an H100, of a loop that issues
a small copy, a kernel and an event record, and waits after every 16 rounds. The Kineto traces are
synthetic, with the layout and the mix of events of a PyTorch training step.
"""

import gzip
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

SEED = Path(__file__).with_name("loop.sqlite.gz")
ACTIVITY = "CUPTI_ACTIVITY_KIND_"
TABLES = [
    ACTIVITY + name for name in ("RUNTIME", "KERNEL", "MEMCPY", "CUDA_EVENT", "SYNCHRONIZATION")
]
RUNTIME, KERNEL, MEMCPY, CUDA_EVENT, SYNCHRONIZATION = TABLES


@contextmanager
def database(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        yield db


def number(db: sqlite3.Connection, sql: str) -> int:
    return int(db.execute(sql).fetchone()[0])


def count_records(db: sqlite3.Connection, condition: str = "1") -> int:
    return sum(number(db, f"SELECT count(*) FROM {table} WHERE {condition}") for table in TABLES)


def nsys(path: Path, records: int) -> int:
    """The seed, with its loop repeated from the first wait on."""
    path.write_bytes(gzip.decompress(SEED.read_bytes()))
    with database(path) as db:
        in_loop = (
            f"correlationId > {number(db, f'SELECT min(correlationId) FROM {SYNCHRONIZATION}')}"
        )
        period_ns = number(
            db, f"SELECT max(end) - min(start) + 1000 FROM {RUNTIME} WHERE {in_loop}"
        )
        ids = number(db, f"SELECT max(correlationId) FROM {RUNTIME}")
        steps = {"start": period_ns, "end": period_ns, "correlationId": ids}
        copies = (records - count_records(db)) // count_records(db, in_loop)
        for table in TABLES:
            columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
            shifts = steps | ({"eventSyncId": ids} if table == CUDA_EVENT else {})
            values = ",".join(f"{c} + ?1 * {shifts[c]}" if c in shifts else c for c in columns)
            last = number(db, f"SELECT max(rowid) FROM {table}")
            rows = f"{table} WHERE rowid <= {last} AND {in_loop}"
            sql = f"INSERT INTO {table} SELECT {values} FROM {rows}"
            db.executemany(sql, ((copy + 1,) for copy in range(copies)))
        db.execute(
            "UPDATE ANALYSIS_DETAILS SET duration = duration + ?1, stopTime = stopTime + ?1",
            (copies * period_ns,),
        )
        return count_records(db)


def many_streams(path: Path, records: int) -> int:
    """The nth row of each table goes to stream n of 10,000."""
    records = nsys(path, records)
    with database(path) as db:
        for table in (KERNEL, MEMCPY, CUDA_EVENT, SYNCHRONIZATION):
            db.execute(f"UPDATE {table} SET streamId = 100 + rowid % 10000")
        db.execute(
            "WITH RECURSIVE ids(id) AS (SELECT 100 UNION ALL SELECT id + 1 FROM ids LIMIT 10000) "
            "INSERT INTO TARGET_INFO_CUDA_STREAM "
            "SELECT id, hwId, vmId, processId, contextId, 0, 2 "
            "FROM ids, (SELECT * FROM TARGET_INFO_CUDA_STREAM LIMIT 1)"
        )
    return records


def many_threads(path: Path, records: int) -> int:
    records = nsys(path, records)
    with database(path) as db:
        db.execute(f"UPDATE {RUNTIME} SET globalTid = globalTid + rowid / 16 % 1000")
    return records


def many_names(path: Path, records: int) -> int:
    """Every kernel has a name of its own: 1.4 million of them in 10 million records."""
    records = nsys(path, records)
    with database(path) as db:
        db.execute(f"UPDATE {KERNEL} SET demangledName = 1000 + rowid, shortName = 1000 + rowid")
        name = "'void step<' || rowid || '>(float *)'"
        db.execute(f"INSERT INTO StringIds SELECT demangledName, {name} FROM {KERNEL}")
    return records


def nvprof(path: Path, records: int) -> int:
    """The same loop, in nvprof's tables."""
    source = path.with_name(path.name + ".source")
    records = nsys(source, records)
    times = "start + 1600000000000000000 AS start, end + 1600000000000000000 AS end"
    place = "contextId, streamId, correlationId"
    callback_ids = {
        "cudaMemcpyAsync": 41,
        "cudaLaunchKernel": 211,
        "cudaEventRecord": 135,
        "cudaStreamSynchronize": 131,
    }
    cases = " ".join(f"WHEN value GLOB '{name}*' THEN {id}" for name, id in callback_ids.items())
    selects = {
        "StringTable": "id AS _id_, value FROM source.StringIds",
        ACTIVITY
        + "CONTEXT": "contextId, deviceId, nullStreamId FROM TARGET_INFO_CUDA_CONTEXT_INFO",
        ACTIVITY + "STREAM": "streamId, flag, priority FROM TARGET_INFO_CUDA_STREAM",
        RUNTIME: f"CASE {cases} ELSE 17 END AS cbid, {times}, 1 AS processId, 1 AS threadId, "
        f"correlationId, returnValue FROM source.{RUNTIME} CROSS JOIN StringIds ON id = nameId",
        ACTIVITY + "CONCURRENT_KERNEL": f"{times}, deviceId, {place}, mangledName AS name, gridX, "
        f"gridY, gridZ, blockX, blockY, blockZ, registersPerThread FROM source.{KERNEL}",
        MEMCPY: f"{times}, deviceId, {place}, bytes, copyKind, srcKind + 1 AS srcKind, "
        f"dstKind + 1 AS dstKind FROM source.{MEMCPY}",
        CUDA_EVENT: f"{place}, eventId FROM source.{CUDA_EVENT}",
        SYNCHRONIZATION: f"{times}, {place}, -1 AS cudaEventId FROM source.{SYNCHRONIZATION}",
    }
    with database(path) as db:
        db.execute("ATTACH ? AS source", (str(source),))
        for table, select in selects.items():
            db.execute(f"CREATE TABLE main.{table} AS SELECT {select}")
    source.unlink()
    return records


OPERATOR = """  {
    "ph": "X", "cat": "cpu_op", "name": "aten::op_%d", "pid": PID, "tid": PID,
    "ts": %.3f, "dur": %.3f,
    "args": {
      "External id": %d,"Record function id": 0, "Sequence number": 287, "Ev Idx": 17
    }
  },
"""
CALL = """  {
    "ph": "X", "cat": "cuda_runtime", "name": "%s", "pid": PID, "tid": PID,
    "ts": %.3f, "dur": %.3f,
    "args": {
      "External id": 4, "cbid": 211, "correlation": %d
    }
  },
  {
    "ph": "s", "id": 29, "pid": PID, "tid": PID, "ts": 165759052994.394,
    "cat": "ac2g", "name": "ac2g"
  },
"""
WORK = """  {
    "ph": "X", "cat": "%s", "name": "%s", "pid": GPU, "tid": 7,
    "ts": %.3f, "dur": 9.546,
    "args": {
      "External id": 8, "queued": 0, "device": GPU, "context": 1, "stream": 7, "correlation": %d,
      %s
    }
  },
"""
LAUNCH_ARGS = (
    '"registers per thread": 32, "shared memory": 4224, "blocks per SM": 1520.484863, '
    '"warps per SM": 12163.878906, "grid": [1568, 1, 128], "block": [256, 1, 1]'
)
KERNEL_NAME = (
    "void at::native::vectorized_elementwise_kernel<%d, at::native::CUDAFunctor_add<float>, "
    "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)"
)
RECORDS_PER_ROUND = 5


def kineto(path: Path, records: int, rank: int = 0) -> int:
    """Each round is two operators, two calls and a kernel; in one of 100, a pageable copy."""
    rounds = range(records // RECORDS_PER_ROUND)
    operator, call, work = (
        text.replace("PID", str(1000 + rank)).replace("GPU", str(rank % 8))
        for text in (OPERATOR, CALL, WORK)
    )
    with open(path, "w") as file:
        file.write(f'{{\n"schemaVersion": 1, "distributedInfo": {{"rank": {rank}}},\n')
        file.write(f'"host_name": "node{rank // 8}", "baseTimeNanoseconds": {17 * 10**17},\n')
        file.write('"traceEvents": [\n' + operator % (99, 1e11 - 149_000, 149_000, 0))  # set-up
        for i in rounds:
            at = 1e11 + 20 * i
            file.write(operator % (i % 50, at, 18, i) + operator % (50 + i % 7, at + 1, 16, i))
        for i in rounds:
            at = 1e11 + 20 * i
            if i % 100:
                name, what, args = (
                    "cudaLaunchKernel",
                    ("kernel", KERNEL_NAME % (i % 50)),
                    LAUNCH_ARGS,
                )
            else:
                name, args = "cudaMemcpyAsync", '"bytes": 65536'
                what = ("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)")
            file.write(call % ("cudaStreamIsCapturing", at + 2, 0.5, 8 * i + 1))
            file.write(
                call % (name, at + 4, 6.25, 8 * i + 3) + work % (*what, at + 11, 8 * i + 3, args)
            )
        file.write('  {"ph": "i", "name": "Record Window End", "ts": 0}\n]\n}\n')
    return 1 + len(rounds) * RECORDS_PER_ROUND


def job(path: Path, records: int) -> int:
    """A folder of 256 Kineto files."""
    path.mkdir()
    return sum(kineto(path / f"rank{rank}.json", records // 256, rank) for rank in range(256))
