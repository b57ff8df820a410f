"""cutline record and doctor, with the real collector on stand-ins for the driver and CUPTI."""

import os
import pty
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from recorded import Trace, marked_line

DOUBLE = BUILD / "tests" / "double"
PLAYER = DOUBLE / "player"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]

needs_collector = pytest.mark.skipif(not PLAYER.exists(), reason="built without the CUDA Toolkit")
needs_mpirun = pytest.mark.skipif(not shutil.which("mpirun"), reason="no mpirun")


@pytest.fixture(autouse=True)
def spools(tmp_path, monkeypatch):
    """Where spools go. Also puts the stand-ins in place of NVIDIA's libraries."""
    folder = tmp_path / "spools"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(DOUBLE))
    for name in "CUDA_VISIBLE_DEVICES", "CUTLINE_CUPTI", "RANK":
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def record(cutline, tmp_path):
    def record_command(*command, options=(), **how):
        result = cutline("record", *options, "--", *command, **how)
        return Trace(tmp_path / "cutline.sqlite", result)

    return record_command


@pytest.fixture
def play(record):
    return lambda script, **how: record(PLAYER, *script.split(), **how)


@pytest.fixture
def start(cutline):
    """Starts a recording in a process group of its own, and waits for the program's first line."""
    started = []

    def start_command(*command):
        process = subprocess.Popen(
            [cutline.path, "record", "--", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        assert process.stdout.readline()
        return process

    yield start_command
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


class TestAnyCommand:
    def test_streams_and_status_are_the_programs(self, record, spools):
        trace = record("sh", "-c", "cat; echo problem >&2; exit 7", input="text", status=7)
        assert trace.result.stdout == "text"
        assert trace.result.stderr.startswith("problem\ncutline: nothing was recorded: ")
        assert trace.rows("select name, recorded from processes") == [("sh", 0)]
        assert not os.listdir(spools)
        assert sorted(os.listdir()) == ["cutline.sqlite", "spools"]

    def test_a_trace_with_no_records_says_why(self, record, cutline):
        trace = record("true")
        report = " ".join(cutline("report", trace.path).stdout.split())
        assert trace.notes("info")[0] in report
        assert "may have been forked" not in report

    def test_no_gate_passes_on_a_trace_with_no_records(self, record, cutline):
        record("true", options=["-o", "before"])
        record("true", options=["-o", "after"])
        result = cutline.json("diff", "before", "after", "--fail-if-slower", "2", status=3)
        assert result["reason"] == "not comparable: nothing was recorded in after"
        cutline("report", "after", "--fail-on", "any", status=3)

    def test_signal_masks_and_descriptors_are_as_with_env(self, record):
        def ignore_some():
            for number in signal.SIGHUP, signal.SIGCHLD:
                signal.signal(number, signal.SIG_IGN)

        for command in ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]:
            expected = subprocess.check_output(command, preexec_fn=ignore_some, text=True)
            trace = record(*command, options=["-f"], preexec_fn=ignore_some)
            assert trace.result.stdout == expected

    @pytest.mark.parametrize(("command", "status"), [("./missing", 127), ("/", 126)])
    def test_a_command_that_cannot_run_costs_no_trace(self, record, tmp_path, command, status):
        (tmp_path / "cutline.sqlite").write_text("earlier")
        assert command in record(command, options=["--force"], status=status).result.stderr
        assert (tmp_path / "cutline.sqlite").read_text() == "earlier"

    @pytest.mark.parametrize(
        "options",
        [["-o", "taken"], ["-o", "no/folder"], ["-o", "-"], ["--runs", "1.5"], ["--duration", "0"]],
    )
    def test_refuses_before_running_anything(self, record, tmp_path, options):
        (tmp_path / "taken").write_text("earlier")
        record("touch", "ran", options=options, status=125)
        assert not (tmp_path / "ran").exists()
        assert (tmp_path / "taken").read_text() == "earlier"

    @pytest.mark.parametrize("send", [os.kill, os.killpg])
    def test_a_signal_arrives_exactly_once(self, start, send):
        script = """if True:
            import signal
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            print("ready", flush=True)
            signal.sigwait([signal.SIGINT])
            print("twice" if signal.sigtimedwait([signal.SIGINT], 0.4) else "once")"""
        process = start(sys.executable, "-c", script)
        send(process.pid, signal.SIGINT)
        assert process.stdout.read() == "once\n"
        assert process.wait() == 0

    def test_the_terminal_and_ctrl_c_are_the_programs(self, cutline):
        pid, terminal = pty.fork()
        if pid == 0:
            script = "test -t 0 && test -t 1 && echo ready && exec sleep 60"
            os.execv(cutline.path, ["cutline", "record", "sh", "-c", script])
        assert b"ready" in os.read(terminal, 100)
        os.write(terminal, b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
        os.close(terminal)
        assert Trace("cutline.sqlite").notes("incomplete") == ["killed by SIGINT"]

    def test_arguments_and_environment_stay_out_unless_asked(self, record, monkeypatch):
        monkeypatch.setenv("TOKEN", "hunter2")
        assert b"hunter2" not in record("true", "hunter2").path.read_bytes()
        trace = record("true", "hunter2", options=["-f", "--keep-arguments"])
        assert "the command was: true hunter2" in trace.notes("info")

    def test_a_shorter_series_does_not_mix_with_an_earlier_one(self, record):
        record("true", options=["--runs", "3", "-o", "runs"])
        record("true", options=["--runs", "2", "-o", "runs"], status=125)
        record("true", options=["--runs", "2", "-o", "runs", "--force"])
        assert sorted(os.listdir("runs")) == ["run-001.sqlite", "run-002.sqlite"]
        ids = {Trace(f"runs/{name}").value("select run_id from run") for name in os.listdir("runs")}
        assert len(ids) == 2

    def test_a_series_that_stops_early_does_not_mix_either(self, record):
        record("true", options=["--runs", "4", "-o", "runs"])
        os.remove("runs/run-003.sqlite")
        again = ["--runs", "2", "-o", "runs", "--force"]
        record("./missing", options=again, status=127)
        assert len(os.listdir("runs")) == 3
        record("false", options=again, status=1)
        assert os.listdir("runs") == ["run-001.sqlite"]

    def test_a_series_needs_a_folder(self, record):
        record("true")
        assert "need a folder" in record("true", options=["--runs", "2"], status=125).result.stderr

    def test_a_series_in_a_job_of_one_task(self, record, monkeypatch):
        monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "1")
        monkeypatch.setenv("SLURM_PROCID", "0")
        record("true", options=["--runs", "2", "-o", "runs/"])
        assert sorted(os.listdir("runs")) == ["run-001.sqlite", "run-002.sqlite"]
        monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
        record("true", options=["--runs", "2", "-o", "job/"], status=125)

    def test_ranks_left_by_a_larger_job_are_another_run(self, record, monkeypatch):
        for size, rank in ("3", "2"), ("2", "0"), ("2", "1"):
            monkeypatch.setenv("WORLD_SIZE", size)
            monkeypatch.setenv("RANK", rank)
            record("true", options=["-o", "job"])
        files = [Trace(f"job/{name}") for name in sorted(os.listdir("job"))]
        first, second, left = (file.value("select run_id from run") for file in files)
        assert first == second != left


@needs_collector
class TestContents:
    @pytest.mark.parametrize("driver", ["13000", "12020"])
    def test_operations_in_both_record_layouts(self, play, monkeypatch, driver):
        monkeypatch.setenv("DOUBLE_DRIVER_VERSION", driver)
        trace = play("gpu 1 launch 3000 upload 4096 peer 512 allocate 64 download 8 sync")
        assert trace.complete
        kernels = "select name, gpu, grid_x, block_x, duration_ns, count(*) from kernels group by 1"
        assert trace.rows(kernels) == [("tiny()", 1, 2, 64, 100, 3000)]
        copies = (
            "select direction, sum(bytes), src_memory, dst_memory, dst_gpu from copies group by 1"
        )
        assert trace.rows(copies) == [
            ("d2h", 8, "device", "pageable", None),
            ("h2d", 4 * 4096 + 2, "pinned", "device", None),
            ("peer", 512, "device", "device", 0),
        ]
        assert trace.column("select bytes from memsets") == [64]
        assert trace.column("select bytes from calls where name like 'cuMem%' and bytes") == [
            64,
            64,
        ]

    def test_calls_and_what_they_name(self, play):
        trace = play("gpu 0 stream 0 spin 100 query hand_over hand_over stream_sync query sync")
        calls = "select name, stream, event, context, failed from calls order by start_ns"
        assert [row for row in trace.rows(calls) if "Create" not in row[0]] == [
            ("cuInit", None, None, None, 0),
            ("cudaSetDevice", None, None, 1, 0),
            ("cuDevicePrimaryCtxRetain", None, None, 1, 0),
            ("cudaLaunchKernel", None, None, None, 0),
            ("cuStreamQuery", 8, None, None, 1),
            ("cuEventRecord", 8, 0, None, 0),
            ("cuStreamWaitEvent", 9, 0, None, 0),
            ("cuEventRecord", 9, 1, None, 0),
            ("cuStreamWaitEvent", 10, 1, None, 0),
            ("cuStreamSynchronize", 10, None, None, 0),
            ("cuStreamQuery", 10, None, None, 0),
            ("cudaDeviceSynchronize", None, None, 1, 0),
        ]
        kinds = trace.column("select kind from streams order by stream")
        assert kinds == ["legacy", "blocking", "non-blocking", "non-blocking"]
        assert trace.value("select count(*) from ranges where kind = 'jit'") == 1

    def test_the_per_thread_stream_is_not_the_legacy_one(self, play):
        trace = play("gpu 0 per_thread launch 1 stream_sync")
        stream = trace.value("select stream from calls where name = 'cuStreamSynchronize'")
        assert trace.value("select stream from kernels") == stream
        assert trace.value("select kind from streams where stream = ?", stream) == "blocking"

    def test_captured_launches_are_not_missed_kernels(self, play):
        trace = play("gpu 0 stream 1 capture 5 launch 2 sync")
        assert (trace.kernels, trace.complete) == (2, True)

    def test_sites_name_the_users_lines(self, play):
        trace = play("gpu 0 upload 16 sync")
        source = ROOT / "tests" / "double" / "player.c"
        query = "select function, line from calls where name like '%Memcpy%' order by start_ns"
        places = [(name, marked_line(source, name)) for name in ("upload", "play_upload")]
        assert trace.rows(query) == places * 2
        assert trace.value("select function from calls where name = 'cuInit'") == "play_gpu"

    def test_sites_without_debug_information(self, record):
        subprocess.run(["strip", "--strip-debug", "-o", "odd name", PLAYER], check=True)
        trace = record("./odd name", "gpu", "0", "sync")
        query = "select function, file, line from calls where name = 'cudaDeviceSynchronize'"
        assert trace.rows(query) == [("play_sync", os.path.abspath("odd name"), None)]

    def test_a_small_trace_gets_its_verdict_and_a_large_one_the_command(self, play):
        small = play("gpu 0 spin 20 sync").result.stderr
        large = play("gpu 0 launch 120000 sync", options=["-o", "my run.sqlite"]).result.stderr
        assert small.endswith("cutline report cutline.sqlite\n")
        assert len(small.splitlines()) > 1
        assert large == "cutline: wrote my run.sqlite; next: cutline report 'my run.sqlite'\n"

    def test_nvtx(self, play):
        trace = play("push before gpu 0 all_of_nvtx push left-open launch 1 sync")
        names = trace.column("select name from ranges where kind = 'user' order by end_ns")
        assert names == ["registered", "wide é世", "crossing", "before", "left-open"]
        assert trace.value("select start_ns from ranges where name = 'before'") == 0
        assert trace.column("select name from threads where name is not null") == ["feeder"]

    def test_ranges_that_are_never_popped_cost_no_later_ones(self, play):
        trace = play("gpu 0" + " push leaked" * 1000 + " push step launch 1 sync pop")
        counts = "select name, count(*) from ranges where kind = 'user' group by 1"
        assert trace.rows(counts) == [("leaked", 1000), ("step", 1)]

    def test_many_threads(self, play):
        trace = play("threads 10000")
        assert trace.complete
        assert trace.column("select count(*) from kernels group by gpu") == [40000, 40000]
        launches = "select count(*) from calls where name = 'cudaLaunchKernel' group by tid"
        assert trace.column(launches) == [10000] * 8
        assert trace.path.stat().st_size <= 70 * 80000

    def test_a_long_kernel_keeps_its_time_and_nothing_counts_twice(self, play):
        trace = play("gpu 0 launch 5 spin 400 stream 1 launch 5 sync")
        assert (trace.kernels, trace.complete) == (11, True)
        assert trace.value("select max(duration_ns) from kernels") == 400_000_000

    def test_a_kernel_that_holds_back_finished_work_gets_estimated_times(self, play):
        trace = play("gpu 0 spin 1500 stream 1 launch 5 stream_sync sync launch 1 sync")
        assert trace.kernels == 7
        assert trace.value("select max(duration_ns) from kernels") == pytest.approx(1.5e9, rel=0.1)
        assert trace.column("select count from notes where text like '%estimates'") == [1]

    def test_profiler_api(self, play):
        window = "profiler_start push in launch 10 pop profiler_stop push out launch 3 pop"
        trace = play(f"gpu 0 stream 1 launch 3 {window} {window} sync", options=["--profiler-api"])
        assert (trace.kernels, trace.complete) == (20, True)
        assert trace.column("select name from ranges where kind = 'user'") == ["in", "in"]
        assert trace.notes("info") == ["recording was paused"]
        assert "startup" in trace.value("select lacks from run")

    def test_delay_and_duration(self, play):
        script = "gpu 0 launch 1 sleep 1300 launch 10 sleep 1300 launch 100 say finished"
        trace = play(script, options=["--delay", "1s", "--duration", "1.5s"])
        assert (trace.kernels, trace.complete) == (10, True)
        assert trace.result.stdout == "finished\n"

    def test_a_window_that_never_opens_is_not_an_idle_gpu(self, play):
        trace = play("gpu 0 launch 1 sync", options=["--delay", "100s"])
        assert trace.column("select recorded from processes") == [0]
        assert "span that was to be recorded" in trace.result.stderr

    def test_another_profiler_keeps_its_own_records(self, play):
        trace = play("gpu 0 launch 7 sync guest 30 launch 2 sync")
        assert trace.result.stdout == "guest saw 30\n"
        assert (trace.kernels, trace.complete) == (7, False)
        start_ns, end_ns = trace.rows("select start_ns, end_ns from notes where kind = 'lost'")[0]
        assert trace.value("select max(end_ns) from calls") <= start_ns < end_ns


@needs_collector
class TestProcesses:
    def test_gpus_are_merged_by_uuid(self, record):
        script = "for d in 0,1 1,0 1; do CUDA_VISIBLE_DEVICES=$d $0 gpu 0 launch 5 sync; done"
        trace = record("sh", "-c", script, PLAYER)
        query = "select g.name, count(*) from kernels join gpus g using (gpu) group by 1"
        assert trace.rows(query) == [("Double A", 5), ("Double B", 10)]
        assert trace.value("select count(*) from gpus") == 2

    def test_forks_before_and_after_cuda_starts(self, play):
        trace = play("push outer fork 5 gpu 0 launch 3 sync gpu 1 launch 4 fork 2 exit 0 sync pop")
        assert trace.column("select count(*) from kernels group by pid order by 1") == [3, 4]
        assert trace.value("select count(*) from ranges where name = 'outer'") == 1
        assert trace.complete

    @pytest.mark.parametrize("ending", ["quick_exit 0", "raise 9"])
    def test_ranges_of_a_forked_worker(self, play, ending):
        trace = play(f"gpu 0 launch 1 sync fork 8 push load pop push load pop {ending}")
        assert trace.value("select count(*) from ranges where name = 'load'") == 2
        assert trace.complete

    def test_a_launcher_that_only_looks_at_the_gpus_is_no_loss(self, record):
        script = "CUDA_VISIBLE_DEVICES= $0 gpu 0; $0 gpu 0 launch 1 sync"
        trace = record("sh", "-c", script, PLAYER)
        assert trace.complete
        assert trace.value("select min(recorded) from processes") == 1

    def test_exec_and_failed_exec(self, play):
        trace = play(f"gpu 0 launch 3 exec ./missing a b launch 4 sync exec {PLAYER} threads 1")
        assert trace.column("select count(*) from kernels group by process") == [7, 8]
        assert trace.value("select count(distinct pid) from kernels") == 1
        assert trace.complete

    def test_a_program_that_closes_every_descriptor(self, play, tmp_path):
        trace = play("gpu 0 launch 3 sync sleep 75 close_all own-file launch 4 sync")
        assert trace.kernels == 7
        assert (tmp_path / "own-file").stat().st_size == 0

    def test_a_process_left_in_the_background_is_not_waited_for(self, record, tmp_path):
        os.mkfifo("hold")
        hold = os.open("hold", os.O_RDWR)
        script = """$0 gpu 0 launch 3 sync say up read_line <hold >up 2>&1 &
                    until test -s up; do sleep 0.05; done"""
        trace = record("sh", "-c", script, PLAYER)
        os.close(hold)
        assert trace.kernels == 3
        assert trace.notes("incomplete") == ["still running when the recording ended"]

    def test_a_process_left_in_the_background_costs_no_backlog(self, start):
        os.mkfifo("hold")
        hold = os.open("hold", os.O_RDWR)
        script = """$0 gpu 0 say up read_line <hold >up 2>&1 &
                    until test -s up; do sleep 0.05; done; echo $$ >pid
                    exec $0 gpu 0 say up read_line launch 200000 sync"""
        process = start("sh", "-c", script, PLAYER)
        command = Path("/proc", Path("pid").read_text().strip())
        process.send_signal(signal.SIGSTOP)
        print("go", file=process.stdin, flush=True)
        while "zombie" not in (command / "status").read_text():
            time.sleep(0.01)
        process.send_signal(signal.SIGCONT)
        while command.exists():
            time.sleep(0.001)
        # The second that record grants to such processes passes with the spool still unread.
        time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0
        os.close(hold)
        trace = Trace("cutline.sqlite")
        assert trace.kernels == 200000
        assert trace.notes("incomplete") == ["still running when the recording ended"]

    @needs_mpirun
    def test_around_mpirun(self, record):
        trace = record(*MPIRUN, PLAYER, "gpu", "0", "launch", "5", "sync")
        query = "select rank, count(*) from kernels join processes using (process) group by 1"
        assert trace.rows(query) == [(0, 5), (1, 5), (2, 5)]

    @needs_mpirun
    @pytest.mark.parametrize("output", ["job/", "job"])
    def test_inside_mpirun(self, cutline, output):
        command = [cutline.path, "record", "-o", output, PLAYER, "gpu", "0", "launch", "5", "sync"]
        subprocess.run([*MPIRUN, *command], check=True, timeout=120)
        host = os.uname().nodename
        assert sorted(os.listdir("job")) == [f"{host}-rank{rank}.sqlite" for rank in range(3)]
        totals = cutline.json("report", "job")["totals"]
        assert (totals["processes"], totals["gpus_with_work"], totals["kernels"]) == (3, 1, 15)


@needs_collector
class TestEndings:
    @pytest.mark.parametrize("name", ["SIGKILL", "SIGSEGV", "SIGABRT", "SIGINT"])
    def test_signals(self, play, cutline, name):
        number = int(getattr(signal, name))
        trace = play(
            f"gpu 0 push open launch 5000 sync sleep 600 raise {number}", status=128 + number
        )
        assert trace.kernels == 5000
        assert trace.notes("incomplete") == [f"killed by {name}"]
        assert trace.stuck == ([], [])
        assert trace.value("select duration_ns from ranges where name = 'open'") > 0
        assert name in cutline("report", trace.path).stdout

    def test_quick_exit_loses_nothing(self, play):
        trace = play("gpu 0 launch 5000 sync quick_exit 9", status=9)
        assert trace.kernels == 5000
        assert trace.notes("incomplete") == ["ended with _exit()"]

    def test_exit_from_a_signal_handler_never_hangs(self, record):
        """About one signal in three comes while the collector holds a lock."""
        script = "for i in $(seq 30); do timeout 10 $0 interrupted; [ $? = 14 ] || exit 1; done"
        assert record("sh", "-c", script, PLAYER).kernels == 0

    def test_a_child_that_dies(self, record):
        trace = record("sh", "-c", "$0 gpu 0 launch 5 sync sleep 600 raise 9; true", PLAYER)
        assert (trace.kernels, trace.complete) == (5, False)

    def test_exit_with_a_kernel_running(self, play):
        trace = play("gpu 0 spin 60000 launch 1")
        assert trace.stuck == ([], ["spin(long)", "tiny()"])

    @pytest.mark.parametrize(
        ("wait", "call"), [("sync", "cudaDeviceSynchronize"), ("download 8", "cuMemcpyDtoH")]
    )
    def test_a_hang_names_the_call_and_the_kernel(self, start, cutline, wait, call):
        script = f"gpu 0 launch 100 sync spin 60000 stream 1 launch 50 stream_sync say up {wait}"
        process = start(PLAYER, *script.split())
        time.sleep(1.5)
        process.terminate()
        assert process.wait() == 143
        trace = Trace("cutline.sqlite")
        assert trace.stuck == ([call], ["spin(long)"])
        # A blocked copy keeps every flush out, so the 50 that ran beside the hang are only counted.
        assert trace.kernels == (150 if wait == "sync" else 100)
        assert trace.kernels + trace.value("select total(count) from notes") == 150
        report = cutline("report", trace.path).stdout
        assert all(word in report for word in (call, "spin", "player.c"))

    def test_the_program_outlives_record_and_import_recovers(self, start, cutline):
        script = "gpu 0 launch 5 say up read_line launch 6 sync say done"
        process = start(PLAYER, *script.split())
        time.sleep(0.2)
        process.kill()
        process.wait()
        assert process.communicate("go\n")[0] == "done\n"
        cutline("import", "cutline.sqlite.spool", "-o", "recovered.sqlite")
        trace = Trace("recovered.sqlite")
        assert (trace.kernels, trace.complete) == (11, True)

    def test_a_damaged_spool_never_crashes_its_reader(self, start, cutline, spools):
        script = "push r gpu 0 launch 9 upload 8 peer 8 hand_over allocate 8 say up read_line sync"
        process = start(PLAYER, *script.split())
        process.kill()
        process.wait()
        process.communicate("go\n")
        (path,) = spools.glob("*/[0-9]*.spool")
        whole = path.read_bytes()
        chance = random.Random(1)
        for _ in range(60):
            data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
            for _ in range(chance.randrange(12) if data else 0):
                data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 127, 128, 255])
            path.write_bytes(data)
            command = [cutline.path, "import", path.parent, "--force", "-o", "out.sqlite"]
            result = subprocess.run(command, capture_output=True, check=False, timeout=60)
            assert result.returncode == 0 or result.stderr.startswith(b"cutline: ")
            assert result.returncode in (0, 1)


@needs_collector
class TestLosses:
    def test_no_room_for_the_spool(self, record, cutline):
        script = "ulimit -f 200; exec $0 gpu 0 launch 20000 sync say finished"
        trace = record("sh", "-c", script, PLAYER)
        assert trace.result.stdout == "finished\n"
        kept = sum(trace.value(f"select count(*) from {t}") for t in ("calls", "kernels", "ranges"))
        lost = trace.value("select count from notes where kind = 'lost'")
        assert kept + lost == 2 * 20000 + 6
        assert 0 < kept < lost
        assert "spool could not be written" in cutline("report", trace.path).stdout

    def test_no_room_for_the_trace(self, record, cutline):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, resource.RLIM_INFINITY))

        script = "ulimit -f unlimited; exec $0 gpu 0 launch 30000 sync"
        trace = record("sh", "-c", script, PLAYER, preexec_fn=limit_file_size)
        assert 0 < trace.value("select count(*) from calls") + trace.kernels < 60000
        assert trace.notes("lost") == ["no room was left for the trace"]
        cutline("import", "cutline.sqlite.spool", "-o", "whole.sqlite")
        assert Trace("whole.sqlite").kernels == 30000

    def test_one_full_disk_for_both(self, cutline, tmp_path):
        private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
        mount = "mount -t tmpfs -o size=2m none spools"
        if subprocess.run([*private, mount], capture_output=True, check=False).returncode:
            pytest.skip("cannot mount a small file system here")
        script = f'{mount}; "$@"; cp spools/full.sqlite .'
        command = [cutline.path, "record", "-o", "spools/full.sqlite", PLAYER]
        steps = ["gpu", "0", "launch", "100000", "sync", "say", "finished"]
        assert subprocess.check_output([*private, script, "sh", *command, *steps]) == b"finished\n"
        trace = Trace(tmp_path / "full.sqlite")
        kept = sum(trace.value(f"select count(*) from {t}") for t in ("calls", "kernels", "ranges"))
        assert kept + trace.value("select sum(count) from notes") == 2 * 100000 + 6

    @pytest.mark.parametrize("fault", ["drop", "untimed"])
    def test_what_cupti_loses_is_counted(self, play, cutline, monkeypatch, fault):
        monkeypatch.setenv("DOUBLE_FAULT", fault)
        trace = play("gpu 0 upload 8 launch 1 sync sleep 600")
        assert trace.value("select count from notes where kind = 'lost'") == 4
        assert cutline.json("report", trace.path)["complete"] is False


@needs_collector
@pytest.mark.parametrize(
    ("setting", "cause", "status"),
    [
        ("DOUBLE_FAULT=old-driver", "does not fit the CUDA 13.0 driver", 5),
        ("DOUBLE_FAULT=subscribed", "another profiler", 5),
        ("DOUBLE_DRIVER_VERSION=10020", "no libcupti that fits the CUDA 10.2 driver", 5),
        ("CUTLINE_CUPTI=/missing.so", "cannot load CUPTI", 5),
        ("CUDA_VISIBLE_DEVICES=", "no usable GPU", 3),
    ],
)
def test_record_and_doctor_name_the_obstacle(play, cutline, monkeypatch, setting, cause, status):
    monkeypatch.setenv(*setting.split("="))
    trace = play("gpu 0 launch 5 sync exit 5", status=status)
    assert cause in trace.result.stderr
    assert trace.column("select recorded from processes") == [0]
    assert cause in cutline("doctor", status=1).stdout


@needs_collector
def test_doctor_on_a_healthy_machine(cutline, spools):
    lines = cutline("doctor").stdout.splitlines()
    assert all(line.startswith("ok") for line in lines)
    assert sum("Double" in line for line in lines) == 2
    assert not os.listdir(spools)


def test_no_driver(record, cutline, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    if b"libcuda.so.1" in subprocess.check_output(["/sbin/ldconfig", "-p"]):
        pytest.skip("this machine has a driver")
    assert "no NVIDIA driver" in cutline("doctor", status=1).stdout
    assert ("no NVIDIA driver" if PLAYER.exists() else "no collector") in record(
        "true"
    ).result.stderr
