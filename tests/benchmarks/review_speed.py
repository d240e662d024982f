"""Times the review page in Chromium against the real server.

    python tests/benchmarks/review_speed.py [--keep DIR]

Opens a day of 70,000 movements, pans it, and seeks in 10-hour recordings. The recordings repeat ten
minutes of simulated audio, are in the page cache, and need 2.5 GB. Chromium draws without a GPU.
CPU time is the total of the server, the browser and Playwright. Needs FFmpeg. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from cudlog.formats.labels import Label
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.herd import SimulatedCow, log_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE

sys.path.append(str(Path(__file__).parents[1]))
from support.browser import launch_chromium
from support.cli import run_cli
from support.herd import MAY_1
from support.review import GUTTER_PX, open_page, open_view, start_server

FORMATS = ("wav", "flac", "mp3")
RECORDING_S, LOOP_S = 10 * HOUR_S, 600
RUN_COUNT = 7
LOOK_S = 3  # between opening a day and the first seek
# Resolves to the seconds from the navigation, or from going to `hash`, until the day is drawn.
TIME_UNTIL_DRAWN = """(hash) => new Promise((resolve) => {
  const [old, startMs] = [document.querySelector("canvas.tracks"), hash ? performance.now() : 0];
  if (hash) location.hash = hash;
  const check = () => {
    const canvas = document.querySelector("canvas.tracks");
    const status = canvas?.dataset.audioStatus;
    if ((!hash || canvas !== old) && status) resolve((performance.now() - startMs) / 1000);
    else requestAnimationFrame(check);
  };
  check();
})"""
# `seek` resolves to the seconds from the next click until the spectrogram is complete.
TIME_SEEK = """() => {
  const canvas = document.querySelector("canvas.tracks");
  const measure = (resolve, startMs) => {
    if (canvas.dataset.audioStatus === "") resolve((performance.now() - startMs) / 1000);
    else requestAnimationFrame(() => measure(resolve, startMs));
  };
  window.seek = new Promise((resolve) => addEventListener("pointerdown", (event) => {
    delete canvas.dataset.audioStatus;
    measure(resolve, event.timeStamp);
  }, { once: true }));
}"""
# Pans by one wheel event in each frame, and resolves to the intervals between the frames.
TIME_PAN = """async () => {
  const [canvas, intervalsMs] = [document.querySelector("canvas.tracks"), []];
  let previousMs = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 120; frame++) {
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaX: frame % 20 < 10 ? 6 : -6 }));
    const nowMs = await new Promise(requestAnimationFrame);
    intervalsMs.push(nowMs - previousMs);
    previousMs = nowMs;
  }
  return intervalsMs;
}"""


def write_inputs(directory):
    """Write a herd with 30 busy days of animal `busy`, and an animal for each of FORMATS."""
    soundfile.write(loop_path := directory / "loop.wav", simulate_cow(LOOP_S)[0], SAMPLE_RATE)
    for name in FORMATS:
        path, repeats = directory / f"long.{name}", str(RECORDING_S // LOOP_S - 1)
        encoded = loop_path.with_name(f"encoded.{name}")
        subprocess.run(["ffmpeg", "-v", "error", "-i", loop_path, encoded], check=True)
        source, codec = (loop_path, "flac") if name == "flac" else (encoded, "copy")
        options = ["-v", "error", "-stream_loop", repeats, "-i", source, "-c:a", codec, path]
        subprocess.run(["ffmpeg", *options], check=True)
        options = "--db", directory / "cows.db", "--animal", name, "--start", "2026-05-01T00:00Z"
        run_cli("analyze", path, *options, check=True)
    with open_herd(directory / "herd.db", create=True) as herd:
        start_s, end_s = int(MAY_1) - 29 * DAY_S, int(MAY_1) + DAY_S
        bouts = [
            Label(time_s, time_s + 2450, ("grazing", "rumination")[index % 2])
            for index, time_s in enumerate(range(start_s, end_s, HOUR_S))
        ]
        log_cow(herd, SimulatedCow("busy", bouts, start_s, end_s))
    run_cli("sync", directory / "cows.db", "--herd", directory / "herd.db", check=True)
    with open_herd(directory / "herd.db") as herd:
        refresh_catalogue(herd)


def read_cpu_s(pid):
    """Return the CPU time of the descendants of `pid`."""
    total_s = 0
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            total_s += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            total_s += read_cpu_s(child)
    return total_s


def print_timings(title, measure_wall_s, prepare=lambda: None):
    runs = []
    for index in range(RUN_COUNT):
        prepare()
        time.sleep(1)  # the browser finishes its earlier work
        start_cpu_s = read_cpu_s(os.getpid())
        runs.append((measure_wall_s(index), read_cpu_s(os.getpid()) - start_cpu_s))
    wall_s, cpu_s = np.transpose(runs)
    cells = wall_s[0], np.median(wall_s), cpu_s[0], np.median(cpu_s)
    print(f"| {title} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


def time_opening(page, server):
    def load_page(_):
        page.goto(server.format_url("timeline", animal="busy"), wait_until="commit")
        return page.evaluate(TIME_UNTIL_DRAWN, "")

    def change_day(index):
        return page.evaluate(TIME_UNTIL_DRAWN, f"#/timeline?animal=busy&day=2026-04-2{index}")

    print_timings("Load the page with a day", load_page, lambda: page.goto("about:blank"))
    print_timings("Open another day", change_day)
    count = len(server.get_json("day", animal="busy")["movements"]["kind"])
    return f"The day has {count:,} movements."


def time_seeking(page, server, name):
    def seek(index):
        box = page.locator("canvas.overview").bounding_box()
        fraction = (0.97 - 0.37 * index) % 1 * RECORDING_S / DAY_S
        page.evaluate(TIME_SEEK)
        page.mouse.click(
            box["x"] + GUTTER_PX + fraction * (box["width"] - GUTTER_PX), box["y"] + 15
        )
        return page.evaluate("window.seek")

    view = {"from": MAY_1 + 20 * HOUR_S, "to": MAY_1 + 20 * HOUR_S + 20}  # after the audio
    open_view(page, server.format_url("timeline", animal=name, **view))
    time.sleep(LOOK_S)
    print_timings(f"Seek in 10 h of {name.upper()}", seek)


def time_panning(page, server):
    print("\n| Pan a view of | Median frame, ms | 95th percentile | Longest | CPU a frame |")
    print("|---|---|---|---|---|")
    for animal, duration_s in (("busy", 20 * HOUR_S), ("busy", HOUR_S), ("wav", 300), ("wav", 20)):
        view = {"from": MAY_1 + HOUR_S, "to": MAY_1 + HOUR_S + duration_s}
        open_view(page, server.format_url("timeline", animal=animal, **view))
        page.wait_for_selector('canvas[data-audio-status]:not([data-audio-status^="Loading"])')
        start_cpu_s = read_cpu_s(os.getpid())
        intervals_ms = page.evaluate(TIME_PAN)
        cpu_ms = 1000 * (read_cpu_s(os.getpid()) - start_cpu_s) / len(intervals_ms)
        cells = *np.percentile(intervals_ms, (50, 95, 100)), cpu_ms
        print(f"| {duration_s} s | {' | '.join(f'{cell:.0f}' for cell in cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keep the inputs here, for another run")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = parser.parse_args().keep or Path(temporary_directory)
        if not (directory / "herd.db").exists():
            directory.mkdir(exist_ok=True)
            write_inputs(directory)
        with start_server(directory / "herd.db") as server, launch_chromium() as browser:
            page = open_page(browser)
            print("| Seconds | First | Median | First CPU | Median CPU |")
            print("|---|---|---|---|---|")
            note = time_opening(page, server)
            for name in FORMATS:
                time_seeking(page, server, name)
            time_panning(page, server)
            print(f"\n{note}")


if __name__ == "__main__":
    main()
