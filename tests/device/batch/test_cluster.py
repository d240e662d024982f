"""`analyze --cluster`, with a real scheduler and real workers on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.audio import read_movements, write_grazing
from support.cli import assert_cli_error, run_cli, run_cli_process
from support.device import wait_until
from support.environment import require

require(find_spec("distributed"), "needs the dask extra")
pytestmark = pytest.mark.slow

FILE_COUNT = 12
SHORT_TIMEOUT_ENV = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
# Makes a worker execute a statement when it opens a given number of recordings.
FAULT_HOOK = """
import os, sys, time
opened_paths = set()
def inject_fault(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".wav"):
        opened_paths.add(str(arguments[0]))
        if len(opened_paths) == {file_count}:
            {statement}
sys.addaudithook(inject_fault)
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("archive")
    for hour in range(FILE_COUNT):
        write_grazing(directory / f"20260531T{hour:02}0000Z.wav", duration_s=60 + hour)
    return directory


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A scheduler in this process. Its `add_worker` starts a worker in a new process."""
    import distributed

    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            )
        )

        def add_worker(setup_code="", thread_count=1):
            previous_workers = set(cluster.scheduler.workers)
            code = f"{setup_code}\nfrom distributed.cli.dask_worker import main\nmain()"
            options = "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            options += "--host=127.0.0.1", f"--nthreads={thread_count}"
            command = sys.executable, "-c", code, cluster.scheduler_address, *options
            worker = subprocess.Popen([*command, f"--local-directory={tmp_path}"], cwd="/")
            stack.enter_context(worker)
            stack.callback(worker.kill)
            wait_until(lambda: set(cluster.scheduler.workers) - previous_workers)
            return worker

        cluster.add_worker = add_worker
        yield cluster


def start_analyze(*arguments):
    command = sys.executable, "-m", "cudlog", "analyze", *map(str, arguments)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for_result(process):
    try:
        output = process.communicate(timeout=120)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *output)


def test_cluster_results_survive_killed_worker(cluster, archive):
    Path("in").symlink_to(archive)  # the workers have another working directory
    hook = FAULT_HOOK.format(file_count=2, statement="os.kill(os.getpid(), 9)")
    failing_worker = cluster.add_worker(hook)
    options = "in", "--db", "cow.db", "--labels", "out", "--cluster", cluster.scheduler_address
    process = start_analyze(*options)
    assert failing_worker.wait(timeout=120) == -signal.SIGKILL
    cluster.add_worker(thread_count=2)
    result = wait_for_result(process)

    expected = run_cli("analyze", "in", "--db", "local.db", "--labels", "local", check=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, expected.stdout, "")
    assert read_movements() == read_movements("local.db") != []
    for track in Path("local").iterdir():
        assert Path("out", track.name).read_text() == track.read_text()
    repeated = run_cli_process("analyze", *options, check=True)
    assert f"{FILE_COUNT} recordings were already" in repeated.stderr


def test_cluster_batch_resumes_after_lost_scheduler(cluster, archive, tmp_path):
    cluster.add_worker(FAULT_HOOK.format(file_count=4, statement="time.sleep(1000)"))
    options = archive, "--db", "cow.db", "--labels", "out", "--format", "json"
    process = start_analyze(*options, "--cluster", cluster.scheduler_address)
    wait_until(lambda: len(list(tmp_path.glob("out/*.txt"))) == 3 or process.poll() is not None)
    cluster.close()
    assert_cli_error(wait_for_result(process), "Lost the Dask scheduler", "again")
    assert len(json.loads(run_cli("analyze", *options, check=True).stdout)) == FILE_COUNT - 3


def test_cluster_without_workers_times_out(cluster, archive):
    arguments = "analyze", archive, "--cluster", cluster.scheduler_address
    result = run_cli_process(*arguments, env=SHORT_TIMEOUT_ENV)
    assert_cli_error(result, "no workers", "dask worker")


def test_cluster_reports_misconfigured_worker(cluster, archive):
    import distributed

    arguments = "analyze", archive, "--db", "cow.db", "--cluster", cluster.scheduler_address
    cluster.add_worker()  # one worker for all faults: each start takes seconds
    faults = {
        "os.access = lambda *_: False": f"cannot read {archive}",
        "metadata.distribution = lambda _: type('', (), {'version': '0.0.1'})": "runs cudlog 0.0.1",
        "metadata.distribution = lambda _: metadata.Distribution.from_name('x')": "lacks cudlog",
    }
    with distributed.Client(cluster) as client:
        for statement, message in faults.items():
            code = f"import os\nfrom importlib import metadata\n{statement}"
            client.run(lambda code: exec(code, {}), code)
            assert_cli_error(run_cli_process(*arguments), "worker", message)
    assert read_movements() == []


@pytest.mark.parametrize("template", ["tcp://127.0.0.1:{port}", "nonsense://"])
def test_cluster_reports_unreachable_scheduler(archive, template):
    with socket.socket() as bound_socket:  # reserves a port that accepts no connections
        bound_socket.bind(("127.0.0.1", 0))
        address = template.format(port=bound_socket.getsockname()[1])
        result = run_cli_process("analyze", archive, "--cluster", address, env=SHORT_TIMEOUT_ENV)
    assert_cli_error(result, "Cannot reach", address)
