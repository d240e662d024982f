"""Compare the movements that cudlog detects on an emulated Cortex-A53 with those on this machine.

    python tests/benchmarks/other_platforms.py ARM_PYTHON

ARM_PYTHON is a self-contained aarch64 Python 3.14, for example from
`uv python install cpython-3.14-linux-aarch64-gnu`. The script needs Debian 12 on x86-64, uv and the
public data (CUDLOG_DATA). It installs nothing on the system, and does not measure a Pi's speed.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.environment import ROOT, SHARED_DATA

RECORDINGS = SHARED_DATA / "jaw-movements" / "audios"
PIPED_RECORDING_COUNT = 5
START_TOLERANCE_S = 0.05  # one step of the network
MIN_MATCHING_FRACTION = 0.99
ARM_CPUINFO = """processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""


def run_command(*command, **options):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def unpack_debian_packages(directory, architecture, *packages):
    """Extract the packages with their dependencies, and return the root directory."""
    apt_directory, root = directory / f"apt-{architecture}", directory / architecture
    for name in ("lists/partial", "archives/partial"):
        (apt_directory / name).mkdir(parents=True)
    (apt_directory / "status").touch()
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures::": architecture,
        "APT::Sandbox::User": "root",
        "Dir::State": apt_directory,
        "Dir::State::status": apt_directory / "status",
        "Dir::Cache": apt_directory,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run_command(*apt, "update")
    run_command(*apt, "install", "--download-only", "--no-install-recommends", "--yes", *packages)
    for package_path in apt_directory.glob("archives/*.deb"):
        run_command("dpkg", "--extract", package_path, root)
    return root


def install_for_arm(directory, arm_python):
    """Install cudlog for aarch64, and return the command that runs `arm_python` under QEMU."""
    qemu_root = unpack_debian_packages(directory, "amd64", "qemu-user-static")
    arm_root = unpack_debian_packages(directory, "arm64", "libc6", "libstdc++6", "zlib1g")
    # LiteRT selects its kernels from this file, and crashes if it describes an x86 CPU.
    (arm_root / "proc").mkdir(exist_ok=True)
    (arm_root / "proc/cpuinfo").write_text("".join(map(ARM_CPUINFO.format, range(os.cpu_count()))))
    site_directory = directory / "site"
    run_command(
        *(
            "uv",
            "pip",
            "install",
            "--quiet",
            "--target",
            site_directory,
            "--python",
            sys.executable,
        ),
        *("--python-platform", "aarch64-manylinux_2_36"),
        *("--constraint", ROOT / "constraints.txt", ROOT),
    )
    qemu = qemu_root / "usr/bin/qemu-aarch64-static"
    options = "-cpu", "cortex-a53", "-L", arm_root, "-E", f"PYTHONPATH={site_directory}"
    return [qemu, *options, arm_python]


def detect_movements(python_command, database_path):
    """Run `analyze` on every recording and `run --stdin` on some, and return one key a movement.

    A key is the start in seconds, plus an offset that separates the recordings and the kinds.
    """
    cudlog, paths = [*python_command, "-m", "cudlog"], sorted(RECORDINGS.glob("*.wav"))
    run_command(*cudlog, "analyze", *paths, "--db", database_path)
    samples = np.concatenate(
        [soundfile.read(path, dtype="int16")[0] for path in paths[:PIPED_RECORDING_COUNT]]
    )
    options = "--stdin", "--rate", 22_050, "--start", "2026-05-31T06:00:00Z"
    run_command(*cudlog, "run", "--db", database_path, *options, input=samples.tobytes())
    with closing(sqlite3.connect(database_path)) as connection:
        rows = connection.execute("SELECT clock * 1e5 + kind * 1e4 + start_ms / 1e3 FROM movements")
        return np.ravel(rows.fetchall())


def main():
    if len(sys.argv) != 2:
        return __doc__
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        arm_command = install_for_arm(directory, Path(sys.argv[1]).resolve())
        reference = detect_movements([sys.executable], directory / "x86.db")
        estimated = detect_movements(arm_command, directory / "arm.db")
    match_count = (abs(reference[:, None] - estimated) <= START_TOLERANCE_S).any(axis=1).sum()
    fraction = match_count / max(len(reference), len(estimated))
    print(f"{fraction:.2%} match ({len(reference)} movements on x86-64, {len(estimated)} on Arm)")
    return int(fraction < MIN_MATCHING_FRACTION)


if __name__ == "__main__":
    sys.exit(main())
