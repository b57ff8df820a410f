"""A closed pipe, Ctrl-C, a full disk or too little memory leave no partial or temporary file."""

import gzip
import os
import resource
import signal
import subprocess
import time

import pytest
from conftest import BUILD
from scenes import MIB, crowd

# The command, and the name of its output.
JOBS = {
    "report": ("report {trace}", "out.json"),
    "page": ("report {trace}", "out.html"),
    "diff": ("diff {trace} {trace}", "out.md"),
    "plot": ("plot {trace}", "out.svg"),
    "replay": ("replay {trace} --scale-kernels 0.5", "out.sqlite"),
    "import": ("import {trace}", "out.sqlite"),
    "export": ("export {trace}", "out.json"),
}


@pytest.fixture(scope="module")
def inputs(cutline, tmp_path_factory):
    """A streamed format, and one that is unpacked into a temporary file first."""
    folder = tmp_path_factory.mktemp("inputs")
    plain = crowd(gpus=2, streams=4, rounds=1000).save(folder / "run.json")
    cutline("import", plain, "-o", folder / "run.sqlite")
    packed = folder / "run.sqlite.gz"
    packed.write_bytes(gzip.compress((folder / "run.sqlite").read_bytes(), 1))
    return {"plain": plain, "packed": packed}


class Job:
    """One command, whose working folder is also its folder for temporary files."""

    def __init__(self, cutline, name, trace, folder):
        template, self.output = JOBS[name]
        self.command = [cutline.path, *(word.format(trace=trace) for word in template.split())]
        self.folder = folder

    def start(self, prepare=None, to_file=True, stdout=subprocess.DEVNULL):
        return subprocess.Popen(
            self.command + (["-o", self.output] if to_file else []),
            cwd=self.folder,
            env={**os.environ, "TMPDIR": str(self.folder)},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
            start_new_session=True,
        )

    def finish(self, process):
        """Checks that there is output only after success. Returns the status and the errors."""
        errors = process.communicate(timeout=120)[1]
        if process.returncode == 0:
            (self.folder / self.output).unlink()
        assert list(self.folder.iterdir()) == [], errors
        return process.returncode, errors


@pytest.fixture(
    params=[(name, form) for name in JOBS for form in ("plain", "packed")], ids="-".join
)
def job(request, cutline, inputs, tmp_path):
    name, form = request.param
    return Job(cutline, name, inputs[form], tmp_path)


@pytest.mark.parametrize("name", ["report", "diff", "plot", "replay", "export"])
@pytest.mark.parametrize("handling", [signal.SIG_DFL, signal.SIG_IGN])
def test_closed_pipe(cutline, inputs, tmp_path, name, handling):
    job = Job(cutline, name, inputs["packed"], tmp_path)
    if name in ("plot", "export"):
        job.command += ["-o", "-"]
    reader, writer = os.pipe()
    os.close(reader)
    process = job.start(lambda: signal.signal(signal.SIGPIPE, handling), False, writer)
    os.close(writer)
    status, errors = job.finish(process)
    assert status == -signal.SIGPIPE or (status == 1 and "Broken pipe" in errors), errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt(job, number):
    """Sent to the whole group, as a terminal does, ever later until the command wins the race."""
    for delay in (0.004 * 3**step for step in range(9)):
        process = job.start(lambda: signal.signal(number, signal.SIG_DFL))
        time.sleep(delay)
        os.killpg(process.pid, number)
        errors = process.communicate(timeout=120)[1]
        left = [path.name for path in job.folder.iterdir()]
        assert process.returncode in (0, -number) and left in ([], [job.output]), (left, errors)
        if left:
            break
    interrupted_size = (job.folder / job.output).stat().st_size
    (job.folder / job.output).unlink()
    job.start().communicate(timeout=120)
    assert interrupted_size == pytest.approx((job.folder / job.output).stat().st_size, rel=0.01)


@pytest.mark.parametrize("room", [100, 100_000])
def test_full_disk(job, room):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    status, errors = job.finish(job.start(limit_files))
    assert status == 1 and errors.startswith("cutline: ") or (status == 0 and room > 100), errors


def test_memory_cap(job):
    if "CUTLINE_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("sanitizers cannot start under a cap on memory")
    statuses = set()
    for mib in 1, 1.5, 2, 3, 4, 6, 9, 14, 20, 40, 2000:
        cap = (int(mib * MIB),) * 2
        process = job.start(lambda cap=cap: resource.setrlimit(resource.RLIMIT_DATA, cap))
        status, errors = job.finish(process)
        assert status == 0 or (status == 1 and errors.startswith("cutline: ")), (mib, errors)
        statuses.add(status)
    assert statuses == {0, 1}
