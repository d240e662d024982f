"""Usage: check_results.py SCENARIO...

Check the files that the guest and the server left in /mnt/share. Print each figure; exit 1 if a
check fails.
"""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

SHARE = Path("/mnt/share")
DTYPE = [("start_s", float), ("duration_s", float), ("kind", int)]
COMPARED_S = 300
WARM_UP_S = 10  # not compared: the daemon's level estimate starts later than that of `analyze`
MAX_PLAYBACK_DELAY_S = 10  # the guest notes the start of playback late, because it polls
MIN_F1 = 0.97
MAX_UNCOMMITTED_S = 15
MIN_EATING_MIN = 4  # the recordings are of grazing
MIN_PERIOD_COUNT = 3
MAX_CLOCK_ERROR_S = 15


def query_rows(database_name, sql):
    with closing(sqlite3.connect(SHARE / database_name)) as connection:
        return connection.execute(sql).fetchall()


def read_movements(database_name):
    """Return the movements of the first clock, which is the first boot or the recording."""
    rows = query_rows(
        database_name,
        "SELECT start_ms / 1e3, duration_ms / 1e3, kind FROM movements"
        " WHERE clock = (SELECT min(id) FROM clocks) ORDER BY start_ms",
    )
    return np.array(rows, DTYPE)


def get_midpoints_s(movements):
    return movements["start_s"] + movements["duration_s"] / 2


def estimate_offset_s(reference, estimated, expected_offset_s):
    """Return the time at which playback began: the most frequent difference of start times."""
    differences = np.ravel(estimated["start_s"][:, None] - reference["start_s"])
    differences = differences[abs(differences - expected_offset_s) < MAX_PLAYBACK_DELAY_S]
    neighbour_counts = (abs(differences[:, None] - differences) < 0.025).sum(axis=1)
    return differences[neighbour_counts.argmax()]


def compute_f1(reference, estimated):
    """Return the F1 with and without the kind, by the matching rule of `cudlog evaluate`."""
    midpoints_s = get_midpoints_s(estimated)
    same_kind = []
    for start_s, duration_s, kind in reference:
        distances_s = abs(midpoints_s - (start_s + duration_s / 2))
        index = distances_s.argmin()
        if distances_s[index] <= duration_s / 2:
            midpoints_s[index] = np.inf
            same_kind.append(estimated["kind"][index] == kind)
    mean_count = (len(reference) + len(estimated)) / 2
    return sum(same_kind) / mean_count, len(same_kind) / mean_count


def check_recording():
    [(origin_utc,)] = query_rows("cudlog.db", "SELECT origin_utc FROM clocks ORDER BY id LIMIT 1")
    spans = query_rows(
        "cudlog.db",
        "SELECT start_ms / 1e3, end_ms / 1e3, state FROM spans"
        " WHERE clock = (SELECT min(id) FROM clocks) ORDER BY start_ms",
    )
    loss_count = sum(state in ("overflow", "backlog") for _, _, state in spans)
    yield loss_count == 0, f"{loss_count} overflow or backlog spans"

    playback_start_s, power_cut_s = (
        float((SHARE / name).read_text()) - origin_utc for name in ("playback-start", "power-cut")
    )
    lost_s = power_cut_s - spans[-1][1]
    yield lost_s < MAX_UNCOMMITTED_S, f"{lost_s:.1f} s of audio lost at the power cut"

    reference, estimated = read_movements("reference.db"), read_movements("cudlog.db")
    reference["start_s"] += estimate_offset_s(reference, estimated, playback_start_s)
    start_s = WARM_UP_S + next(start_s for start_s, _, state in spans if state == "listening")
    reference, estimated = (
        movements[abs(get_midpoints_s(movements) - start_s - COMPARED_S / 2) < COMPARED_S / 2]
        for movements in (reference, estimated)
    )
    event_f1, detection_f1 = compute_f1(reference, estimated)
    yield (
        event_f1 >= MIN_F1,
        f"F1 {event_f1:.3f} against analyze ({detection_f1:.3f} ignoring the kind): "
        f"{len(estimated)} logged and {len(reference)} analysed movements in {COMPARED_S} s",
    )


def check_summary():
    run_cudlog("sync", SHARE / "stick", "--herd", SHARE / "stick.db")
    [(logged_count,)] = query_rows("cudlog.db", "SELECT count(*) FROM movements")
    for name, description in (("herd.db", "SFTP and the report unit"), ("stick.db", "USB stick")):
        row = read_summary(name)
        yield (
            row["listened_min"] >= COMPARED_S / 60
            and row["heard_eating_min"] >= MIN_EATING_MIN
            and row["jaw_movements"] == logged_count,
            f"summary after {description}: {row['listened_min']} min listened, "
            f"{row['heard_eating_min']} min eating, "
            f"{row['jaw_movements']} of {logged_count} movements",
        )
    yield "0042" in (SHARE / "report.html").read_text(), "the report names the animal"


def check_kept_audio():
    run_cudlog("analyze", SHARE / "cudlog-audio", "--db", SHARE / "kept.db")
    query = (
        "SELECT start_utc, duration_s, CASE kind WHEN 'bite' THEN 0 WHEN 'chew' THEN 1 ELSE 2 END"
        " FROM jaw_movements ORDER BY 1"
    )
    live, kept = (np.array(query_rows(name, query), DTYPE) for name in ("cudlog.db", "kept.db"))
    event_f1, _ = compute_f1(live, kept)
    yield (
        event_f1 >= MIN_F1,
        f"F1 {event_f1:.3f} of analyze on the audio that survived the power cut: "
        f"{len(kept)} analysed and {len(live)} logged movements",
    )
    run_cudlog("sync", SHARE / "cudlog.db", SHARE / "kept.db", "--herd", SHARE / "both.db")
    live_min, both_min = (read_summary(name)["listened_min"] for name in ("stick.db", "both.db"))
    yield (
        abs(both_min - live_min) < MAX_UNCOMMITTED_S / 60,
        f"{both_min} min listened with the kept audio, and {live_min} min without it",
    )


def check_fleet():
    [(origin_utc, trust)] = query_rows("fleet.db", "SELECT origin_utc, trust FROM clocks")
    [(dated_by,)] = query_rows("fleet.db", "SELECT dated_by FROM boots")
    uptime_s, server_utc = (float((SHARE / name).read_text()) for name in ("uptime", "server-time"))
    error_s = origin_utc + uptime_s - server_utc
    yield (
        abs(error_s) < MAX_CLOCK_ERROR_S and (trust, dated_by) == ("network", "server 10.0.2.100"),
        f"the clock is within {abs(error_s):.1f} s, with trust {trust!r}, dated by {dated_by!r}",
    )
    [row] = json.loads(run_cudlog("fleet", "--herd", SHARE / "fleet.db", "--format", "json"))
    yield (
        (row["state"], row["battery_pct"], row["visit"]) == ("stopped", 3, "Change battery"),
        f"the last push: {row['state']}, battery {row['battery_pct']}%, visit {row['visit']!r}",
    )
    [(end_s,)] = query_rows("fleet.db", "SELECT max(end_ms) / 1e3 FROM streams")
    critical_s = float((SHARE / "fleet.poweroff").read_text())
    console = (SHARE / "fleet-console.log").read_text(errors="replace")
    yield (
        "reboot: Power down" in console and end_s > critical_s,
        f"power-off, with data pushed to {end_s - critical_s:.0f} s after the gauge fell",
    )
    yield b"PRIVATE KEY" not in (SHARE / "boot.img").read_bytes(), "no sector of FAT has the key"


def read_shell_checks():
    for line in (SHARE / "checks").read_text().splitlines():
        status, description = line.split(" ", 1)
        yield status == "0", description


def read_summary(database_name):
    [row] = json.loads(
        run_cudlog("summary", SHARE / database_name, "--tz", "UTC", "--format", "json")
    )
    return row


def check_operating_system():
    journal = (SHARE / "previous-boot-journal").read_text()
    yield "Listening" in journal, "the journal survives the power cut"
    [(trust,)] = query_rows("cudlog.db", "SELECT trust FROM clocks ORDER BY id LIMIT 1")
    yield trust == "hardware", f"the first boot's clock has trust {trust!r}"
    remote_output = (SHARE / "remote-clock").read_text()
    # cudlog refuses to move a hardware time, and its message shows that sudo ran the command.
    yield "--force" in remote_output, "sudo runs `cudlog clock --now` over SSH without a password"


def check_drivers():
    results = json.loads((SHARE / "drivers.json").read_text())
    for name, result in results["drivers"].items():
        yield (
            result["overrun_count"] == 0 and result["period_count"] >= MIN_PERIOD_COUNT,
            f"{name}: {result['overrun_count']} overruns, "
            f"{result['period_count']:g} periods of {result['period_frames']} frames",
        )
    for channel, error in results["i2s_errors"].items():
        yield (
            error == 0,
            f"I2S format, {channel} channel: largest error {error} steps",
        )


def run_cudlog(*arguments):
    result = subprocess.run(["cudlog", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def main():
    checks = {
        "device": (
            check_recording,
            check_summary,
            check_kept_audio,
            check_operating_system,
            check_drivers,
        ),
        "fleet": (check_fleet,),
    }
    failure_count = 0
    for check in (*(check for name in sys.argv[1:] for check in checks[name]), read_shell_checks):
        for passed, description in check():
            print("ok    " if passed else "FAILED", description, flush=True)
            failure_count += not passed
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
