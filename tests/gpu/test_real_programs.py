"""Records every kind of program on a real GPU. Where Nsight Systems is installed (on the PATH, or
named by NSYS), its counts must be the same."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "cli"))

from recorded import Trace, marked_line  # noqa: E402

BUILD = Path(os.environ.get("CUTLINE_BUILD", HERE.parents[1] / "build"))
CUTLINE = BUILD / "bin" / "cutline"
PROGRAMS = BUILD / "tests" / "gpu"
STATIC = PROGRAMS / "static-runtime"
NSYS = os.environ.get("NSYS") or shutil.which("nsys")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
MIB = 1 << 20

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="no NVIDIA GPU")


def run(*command, status=0, **settings):
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
        start_new_session=True,
        env={**os.environ, **settings},
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


@pytest.fixture
def record(tmp_path):
    def record_command(*command, options=(), **settings):
        path = tmp_path / "cutline.sqlite"
        result = run(CUTLINE, "record", "-fo", path, *options, "--", *command, **settings)
        print(result.stdout, result.stderr)
        return Trace(path, result)

    return record_command


def counts(trace):
    """Kernels, copies, and the bytes copied."""
    return (trace.kernels, *trace.rows("select count(*), total(bytes) from copies")[0])


def assert_same_as_nsys(trace, *command):
    if not NSYS:
        return
    report = trace.path.with_name("nsys")
    options = ["-t", "cuda", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node"]
    options += ["--trace-fork-before-exec=true", "--export", "sqlite"]
    run(NSYS, "profile", *options, "-o", report, *command)
    theirs = Trace(report.with_suffix(".sqlite"))
    tables = theirs.column("select name from sqlite_master")
    copies = (0, 0)
    if "CUPTI_ACTIVITY_KIND_MEMCPY" in tables:
        query = "select count(*), total(bytes) from CUPTI_ACTIVITY_KIND_MEMCPY where copyKind < 11"
        copies = theirs.rows(query)[0]
    kernels = theirs.value("select count(*) from CUPTI_ACTIVITY_KIND_KERNEL")
    assert counts(trace) == (kernels, *copies)


def framework(name, module):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    return [sys.executable, HERE / "frameworks.py", name]


@pytest.mark.parametrize("name", ["torch", "jax", "cupy"])
def test_framework(record, name):
    command = framework(name, name)
    trace = record(*command)
    assert trace.complete
    assert trace.kernels >= 10
    assert_same_as_nsys(trace, *command)


def test_torchrun(record):
    python, *script = framework("torch", "torch")
    command = [python, "-m", "torch.distributed.run", "--nproc-per-node=2", *script]
    trace = record(*command)
    query = "select distinct rank from kernels join processes using (process) order by 1"
    assert trace.column(query) == [0, 1]
    assert_same_as_nsys(trace, *command)


def test_forked_python_workers_lose_nothing(record):
    assert record(*framework("torch_workers", "torch")).kernels == 40


def test_torch_profiler_keeps_its_own_profile(record):
    trace = record(*framework("torch_profiler", "torch"))
    assert trace.result.stdout.splitlines() == ["300 True", "300 True"]
    assert trace.kernels == 20
    given_up_ns = trace.value("select start_ns from notes where kind = 'lost'")
    assert given_up_ns > trace.value("select max(end_ns) from kernels")


@pytest.mark.parametrize("build", ["static-runtime", "shared-runtime", "per-thread-stream"])
def test_runtime(record, build):
    trace = record(PROGRAMS / build, "basic")
    assert trace.complete
    assert counts(trace) == (11, 3, 3 * MIB)
    uploads = "select src_memory from copies where direction = 'h2d' order by start_ns"
    assert trace.column(uploads) == ["pageable", "pinned"]
    for call, mark in ("cudaMemcpy", "copy"), ("cudaMalloc", "allocation"):
        place = trace.rows("select function, line from calls where name = ?", call)
        assert place == [("basic", marked_line(HERE / "programs.cu", mark))]

    named = """select s.kind from calls c join streams s using (stream)
               where c.name = ? order by start_ns"""
    default = "blocking" if build == "per-thread-stream" else "legacy"
    assert trace.column(named, "cudaEventRecord") == ["blocking"]
    assert trace.column(named, "cudaStreamWaitEvent") == ["non-blocking"]
    assert trace.column(named, "cudaStreamSynchronize") == ["non-blocking", default]
    waited = "select stream from calls where name = 'cudaStreamSynchronize' order by start_ns"
    used = trace.value("select distinct stream from kernels where name = 'tiny()'")
    assert trace.column(waited)[-1] == used
    assert trace.value("select bytes from calls where name = 'cudaFree'") == MIB
    assert trace.value("select duration_ns from calls where name = 'cuInit'") > 0
    assert trace.value("select count(*) from ranges where kind = 'module-load'") > 0
    assert_same_as_nsys(trace, PROGRAMS / build, "basic")


@pytest.mark.parametrize(
    ("program", "kernels", "copies"),
    [("graph", 15, 5), ("managed", 1, 0), ("reset", 22, 0), ("forks", 22, 6), ("execs", 22, 6)],
)
def test_kind(record, program, kernels, copies):
    trace = record(STATIC, program)
    assert trace.complete
    assert counts(trace)[:2] == (kernels, copies)
    if program == "managed" and "migrations" not in trace.value("select lacks from run"):
        moved = trace.rows("select direction, sum(bytes) from migrations group by 1 order by 1")
        assert moved == [("d2h", MIB), ("h2d", MIB)]
    if program != "execs":  # Nsight Systems loses what came before the exec
        assert_same_as_nsys(trace, STATIC, program)


def test_fork_after_cuda_has_started(record):
    trace = record(STATIC, "forks-late")
    assert (trace.kernels, trace.complete) == (11, True)


def test_driver_api_with_jit_and_two_contexts(record):
    trace = record(PROGRAMS / "driver-only", CUDA_CACHE_DISABLE="1")
    assert trace.complete
    assert counts(trace) == (21, 21, 21 * 8)
    assert trace.value("select count(distinct context) from kernels") == 2
    assert trace.value("select count(*) from ranges where kind = 'jit'") > 0
    assert_same_as_nsys(trace, PROGRAMS / "driver-only")


def test_every_gpu(record):
    trace = record(STATIC, "every-gpu")
    per_gpu = trace.column("select count(*) from kernels group by gpu")
    assert per_gpu == [11] * trace.value("select count(*) from gpus")


def test_cuda_12_cupti(record):
    older = sorted(Path(NSYS).resolve().parent.glob("libcupti.so.12*")) if NSYS else []
    if not older:
        pytest.skip("no libcupti of CUDA 12, such as Nsight Systems carries")
    trace = record(PROGRAMS / "driver-only", CUTLINE_CUPTI=str(older[-1]))
    assert counts(trace) == (21, 21, 21 * 8)


def test_shell_script_and_mpirun(record):
    if not shutil.which("mpirun"):
        pytest.skip("no mpirun")
    command = ["sh", "-c", f"{STATIC} basic; {' '.join(MPIRUN)} {STATIC} basic"]
    trace = record(*command)
    assert trace.complete
    assert counts(trace) == (33, 9, 9 * MIB)
    assert_same_as_nsys(trace, *command)


def test_a_file_for_each_rank(tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("no mpirun")
    run(*MPIRUN, CUTLINE, "record", "-o", f"{tmp_path}/job/", "--", STATIC, "basic")
    assert '"kernels":22' in run(CUTLINE, "report", tmp_path / "job", "--json").stdout.replace(
        " ", ""
    )


@pytest.mark.parametrize("program", ["pipeline", "streams", "texture", "exchange"])
@pytest.mark.parametrize("form", ["--faulty", "--tuned"])
def test_workload(record, program, form):
    command = [BUILD / "bin" / f"cutline-{program}", form]
    trace = record(*command)
    assert trace.complete
    assert trace.kernels > 0
    assert_same_as_nsys(trace, *command)


def test_profiler_api(record):
    trace = record(STATIC, "profiler-api", options=["--profiler-api"])
    assert trace.complete
    assert trace.kernels == 20


def test_delay_and_duration(record):
    trace = record(STATIC, "steady", options=["--delay", "1.8s", "--duration", "300ms"])
    assert trace.complete
    assert 0 < trace.kernels <= 31


def test_a_long_kernel_keeps_its_time(record):
    trace = record(STATIC, "long-kernel")
    assert trace.kernels == 11
    assert trace.value("select duration_ns from kernels where name like 'spin%'") >= 599e6


@pytest.mark.parametrize("death", ["SIGKILL", "SIGSEGV", "SIGABRT", "SIGINT", "SIGTERM", "_exit"])
def test_death(record, death):
    number = getattr(signal, death, 0)
    trace = record(STATIC, "dies", int(number), status=128 + number if number else 0)
    assert trace.kernels == 20000
    assert death in trace.notes("incomplete")[0]


@pytest.mark.parametrize(
    ("wait", "call"), [("sync", "cudaDeviceSynchronize"), ("copy", "cudaMemcpy")]
)
def test_hang(record, wait, call):
    trace = record(STATIC, "hangs", wait, status=137)
    assert trace.stuck == ([call], ["spin(long)"])
    # A blocked copy keeps every flush out, so the 50 that ran beside the hang are only counted.
    assert trace.kernels == (150 if wait == "sync" else 100)
    assert trace.kernels + trace.value("select total(count) from notes") == 150


def test_no_visible_gpu(record):
    trace = record(STATIC, "empty", status=77, CUDA_VISIBLE_DEVICES="")
    assert "nothing was recorded" in trace.result.stderr


def test_doctor():
    assert "every GPU was recorded" in run(CUTLINE, "doctor").stdout
