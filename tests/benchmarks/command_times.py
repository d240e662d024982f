"""Times every command and the Python API on a small input, a usual one and ten times the usual.

    python tests/benchmarks/command_times.py [--only PATTERN] [--keep DIR]

Prints a Markdown table. Each cell is a new process, start-up included: wall seconds, CPU seconds
and peak MB, the best of three where one takes under half a second. The inputs are simulated, are in
the page cache, and need 3 GB. Training and replicating are left out. Linux only.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import command_inputs as inputs

from cudlog.cli import COMMANDS
from cudlog_herd.fleet.provisioning import provision_card

sys.path.append(str(Path(__file__).parents[1]))
from support.microphone import HAS_VIRTUAL_MICROPHONE, VirtualMicrophone

UNTIMED = {"train", "replicate", "review"}  # review_speed.py times the server
REPEAT_BELOW_S = 0.5
# A child's peak memory starts at its parent's, so a small process launches it.
LAUNCHER = """
import os, sys, time
start_s = time.perf_counter()
redirection = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=redirection)
_, status, usage = os.wait4(child, 0)
print([time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])
sys.exit(os.waitstatus_to_exitcode(status))
"""
IN_MEMORY = "cudlog.recognise(*soundfile.read(sys.argv[1], dtype='int16'))"
STREAM = """
recogniser = cudlog.Recogniser(22_050)
for block in soundfile.blocks(sys.argv[1], 22_050, dtype='int16'):
    recogniser.feed(block)
"""

AUDIO = "1 min, 30 min, 5 h", (1, 30, 300)
CLIPS = "8, 24, 240 clips of 1 min", (8, 24, 240)
LOG = "1, 2, 20 days of a device", (1, 2, 20)
DEVICES = "1, 5, 50 cow-days", (1, 5, 50)
TRACKS = "1, 2, 20 cow-days", (1, 2, 20)
HERD = "3, 30, 300 cows for 30 days", (3, 30, 300)
NO_INPUT = "", (None,)


@dataclass(frozen=True)
class BenchmarkCase:
    title: str
    sizes: tuple[str, tuple]
    arguments: Callable
    """Returns the arguments for a size. Outputs go in the directory `out`."""
    stdin: Callable = lambda _: os.devnull
    code: str = ""
    """Python to run, in place of a command."""
    is_rerun: bool = False
    """Time the second run."""


def copy_to_output(path):
    return shutil.copy(path, "out")


def build_analyze_arguments(path):
    return path, "--db", "out/cow.db", "--labels", "out"


def build_sync_arguments(cow_count, source):
    return inputs.get_sync_sources(cow_count) / source, "--herd", "out/herd.db"


def build_provision_arguments(index):
    (card_path := Path(f"out/card{index}")).mkdir()
    return card_path, "--fleet", Path("out/fleet"), "--name", f"cow{index}"


def build_deploy_arguments(device_count):
    for index in range(device_count):
        card_path, _, fleet_path, _, name = build_provision_arguments(index)
        provision_card(card_path, fleet_path, name, {})
    return "out", "--fleet", "out/fleet", "--model", "default"


def build_api_case(title, code, sizes=AUDIO):
    return BenchmarkCase(title, sizes, lambda size: [inputs.get_recording(size)], code=code)


CASES = [
    BenchmarkCase("--help", NO_INPUT, lambda _: []),
    BenchmarkCase("status", LOG, lambda size: ["--db", inputs.get_device_database(size)]),
    BenchmarkCase("clock", LOG, lambda size: ["--db", inputs.get_device_database(size)]),
    BenchmarkCase("models", NO_INPUT, lambda _: []),
    BenchmarkCase("devices", NO_INPUT, lambda _: []),
    BenchmarkCase(
        "check --seconds 1", NO_INPUT, lambda _: ["--seconds=1", "--device=vmic", "--db=out/a.db"]
    ),
    BenchmarkCase(
        "analyze FILE", AUDIO, lambda size: build_analyze_arguments(inputs.get_recording(size))
    ),
    BenchmarkCase(
        "analyze DIR", CLIPS, lambda size: build_analyze_arguments(inputs.get_dataset(size))
    ),
    BenchmarkCase(
        "analyze DIR, again",
        CLIPS,
        lambda size: build_analyze_arguments(inputs.get_dataset(size)),
        is_rerun=True,
    ),
    BenchmarkCase(
        "run --stdin",
        AUDIO,
        lambda _: ["--stdin", "--rate", 22_050, "--db", "out/cow.db"],
        stdin=inputs.get_recording,
    ),
    BenchmarkCase("bench FILE", AUDIO, lambda size: [inputs.get_recording(size)]),
    BenchmarkCase("demo", NO_INPUT, lambda _: ["--output", "out"]),
    BenchmarkCase(
        "plot, the last 20 s",
        AUDIO,
        lambda size: [inputs.get_recording(size), "--from", 60 * size - 20, "--out", "out/a.png"],
    ),
    BenchmarkCase("evaluate", CLIPS, lambda size: [inputs.get_dataset(size)]),
    BenchmarkCase("forage-stats DIR", CLIPS, lambda size: [inputs.get_dataset(size)]),
    BenchmarkCase(
        "forage-stats CSV",
        ("8, 50, 500 recordings", (8, 50, 500)),
        lambda size: [inputs.get_features(size)],
    ),
    BenchmarkCase(
        "bouts", TRACKS, lambda size: [inputs.get_tracks(size) / "movements", "--labels", "out"]
    ),
    BenchmarkCase(
        "evaluate bouts",
        TRACKS,
        lambda size: [
            "bouts",
            inputs.get_tracks(size) / "movements",
            "--observer",
            inputs.get_tracks(size) / "observer",
        ],
    ),
    BenchmarkCase("push", LOG, lambda size: ["out", "--db", inputs.get_device_database(size)]),
    BenchmarkCase("sync INBOX", DEVICES, lambda size: build_sync_arguments(size, "inbox")),
    BenchmarkCase("sync CARDS", DEVICES, lambda size: build_sync_arguments(size, "cards")),
    BenchmarkCase(
        "sync INBOX, again",
        DEVICES,
        lambda size: build_sync_arguments(size, "inbox"),
        is_rerun=True,
    ),
    BenchmarkCase("provision", NO_INPUT, lambda _: build_provision_arguments(0)),
    BenchmarkCase("deploy --model", ("1, 40, 400 devices", (1, 40, 400)), build_deploy_arguments),
    BenchmarkCase("fleet", HERD, lambda size: ["--herd", inputs.get_herd(size)]),
    BenchmarkCase("roster", HERD, lambda size: ["--herd", inputs.get_herd(size)]),
    BenchmarkCase("episodes", HERD, lambda size: ["--herd", inputs.get_herd(size)]),
    BenchmarkCase("recordings", HERD, lambda size: [inputs.get_herd(size)]),
    BenchmarkCase(
        "trial-stats",
        HERD,
        lambda size: [inputs.get_herd(size), "--design", inputs.get_design(size)],
    ),
    BenchmarkCase("simulate-trial", NO_INPUT, lambda _: ["out/trial"]),
    BenchmarkCase("farm", HERD, lambda size: ["--herd", inputs.get_herd(size)]),
    BenchmarkCase(
        "assign --csv",
        HERD,
        lambda size: [
            "--herd",
            copy_to_output(inputs.get_herd(size)),
            "--csv",
            inputs.get_assignments(size),
        ],
    ),
    BenchmarkCase(
        "summary DEVICE", LOG, lambda size: [inputs.get_device_database(size), "--tz", "UTC"]
    ),
    BenchmarkCase("summary HERD", HERD, lambda size: [inputs.get_herd(size)]),
    BenchmarkCase(
        "summary --design",
        HERD,
        lambda size: [inputs.get_herd(size), "--design", inputs.get_design(size)],
    ),
    BenchmarkCase(
        "calibrate",
        ("3, 20, 200 cows for 5 days", (3, 20, 200)),
        lambda size: [inputs.get_weighings(size), "--herd", inputs.get_herd(300), "--dry-run"],
    ),
    BenchmarkCase(
        "report", HERD, lambda size: [inputs.get_herd(size), "--output", "out/report.html"]
    ),
    BenchmarkCase("export alerts", HERD, lambda size: ["alerts", inputs.get_herd(size)]),
    BenchmarkCase("export summaries", HERD, lambda size: ["summaries", inputs.get_herd(size)]),
    BenchmarkCase("export bouts", HERD, lambda size: ["bouts", inputs.get_herd(size)]),
    BenchmarkCase(
        "export movements",
        LOG,
        lambda size: ["movements", inputs.get_device_database(size), "--tz", "UTC"],
    ),
    build_api_case("cudlog.recognise_recording", "cudlog.recognise_recording(sys.argv[1])"),
    build_api_case("cudlog.recognise", IN_MEMORY),
    build_api_case(
        "cudlog.Recogniser, 1 s a call", STREAM, ("1 min, 10 min, 100 min", (1, 10, 100))
    ),
]


def measure_run(case, size, environment):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    name = re.match(r"[\w-]+", case.title)[0]
    start = (
        ["-c", f"import sys, cudlog, soundfile\n{case.code}"]
        if case.code
        else ["-m", "cudlog", name]
    )
    command = [sys.executable, *start, *map(str, case.arguments(size))]
    for _ in range(1 + case.is_rerun):
        with Path(case.stdin(size)).open("rb") as stdin:
            launch = [sys.executable, "-S", "-c", LAUNCHER, *command]
            result = subprocess.run(launch, stdin=stdin, env=environment, capture_output=True)
    # `status` exits 3 because no daemon is running, and `check` exits 1 because it detects no cow.
    if result.returncode not in (0, {"status": 3, "check": 1}.get(name)):
        sys.exit(f"{case.title} failed:\n{result.stderr.decode()}")
    return json.loads(result.stdout)


def format_cell(case, size, environment):
    runs = [measure_run(case, size, environment)]
    if runs[0][0] < REPEAT_BELOW_S:
        runs += [measure_run(case, size, environment) for _ in range(2)]
    wall_s, cpu_s, mb = map(min, zip(*runs, strict=True))
    return f"{wall_s:.2f} / {cpu_s:.2f} / {mb:.0f}"


def measure_row(case):
    with ExitStack() as stack:
        environment = os.environ
        if case.title.startswith(("devices", "check")):
            if not HAS_VIRTUAL_MICROPHONE:
                return "needs PyAudio and PulseAudio", "", "", ""
            microphone = stack.enter_context(VirtualMicrophone())
            microphone.plug_in()
            environment = microphone.env
        description, sizes = case.sizes
        return description, *[*(format_cell(case, size, environment) for size in sizes), "", ""][:3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the rows to time")
    parser.add_argument(
        "--keep", type=Path, help="keep the inputs in this directory, for another run"
    )
    options = parser.parse_args()
    untimed = set(COMMANDS) - {re.match(r"[\w-]+", case.title)[0] for case in CASES}
    assert untimed == UNTIMED, untimed
    # An installed program starts from compiled bytecode, whatever this shell is set to do.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("Wall seconds / CPU seconds / peak MB\n")
    print("| Command | Inputs | Small | Usual | Ten times |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        (options.keep or Path(directory)).mkdir(exist_ok=True)
        os.chdir(options.keep or directory)
        for case in CASES:
            if re.search(options.only, case.title):
                name, comma, rest = case.title.partition(",")
                print(f"| `{name}`{comma}{rest} | {' | '.join(measure_row(case))} |", flush=True)


if __name__ == "__main__":
    main()
