"""Measure the time to build a large herd's report, and to open it in Chromium.

    python tests/benchmarks/report_scale.py [--cows 500] [--keep DIR]

The cached days of ten simulated cows, one of them ill, are computed from jaw movements as in a
sync. They are then copied to the other cows, which saves about 4 GB of movements that a report
does not read.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from herd_scale import measure_cpu_s

from cudlog.store.connection import begin_transaction
from cudlog.units import DAY_S
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_herd.timeline.daily_cache import refresh_stale_days
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days

sys.path.append(str(Path(__file__).parents[1]))
from support.browser import launch_chromium

DAY_COUNT = 30
TEMPLATE_COUNT = 10


def write_template_herd(path, cow_count):
    """Write a herd database with complete movements, and return its simulated cows."""
    now_s = int(time.time())
    start_s = (now_s // DAY_S - DAY_COUNT) * DAY_S
    cows = [simulate_cow_days(f"{seed:04}", start_s, now_s, seed) for seed in range(cow_count)]
    cows[0] = cows[0].shorten_bouts(now_s - 2 * DAY_S, rumination=0.4)
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz="Europe/Dublin", feeding="pasture")
        for cow in cows:
            log_cow(herd, cow)
        refresh_stale_days(herd, read_farm(herd).bout_model)
    return cows


def add_cow_copies(path, templates, herd_size):
    """Extend the herd to `herd_size` with cows that have only a template's cached days."""
    with open_herd(path) as herd, begin_transaction(herd):
        for index in range(len(templates), herd_size):
            template, animal = templates[index % len(templates)], f"{index:04}"
            log_cow(herd, replace(template, animal=animal, bouts=[]))
            herd.execute("DELETE FROM days WHERE animal = ?", (animal,))
            herd.execute(
                "INSERT INTO days (animal, day, method, packed)"
                " SELECT ?, day, method, packed FROM days WHERE animal = ?",
                (animal, template.animal),
            )


def run_benchmark(directory, herd_size):
    herd_path, report_path = directory / "herd.db", directory / "report.html"
    if not herd_path.exists():
        templates = write_template_herd(herd_path, min(TEMPLATE_COUNT, herd_size))
        add_cow_copies(herd_path, templates, herd_size)
    print(f"build {measure_cpu_s('report', herd_path, '-o', report_path):5.1f} CPU s")
    print(f"size  {report_path.stat().st_size / 1e6:5.1f} MB")
    with launch_chromium() as browser:
        for _ in range(3):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(report_path.resolve().as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            wall_s = page.evaluate("performance.now()") / 1000
            metrics = session.send("Performance.getMetrics")["metrics"]
            [cpu_s] = (metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
            print(f"open  {wall_s:5.2f} s to load and draw, {cpu_s:.2f} CPU s")
            page.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cows", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="keep the herd in this directory, for reuse")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(options.keep or Path(temporary_directory), options.cows)
