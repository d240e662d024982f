"""Measure the CPU time of `find_bouts` on one cow-day, and its false bouts on simulated noise.

    python tests/benchmarks/bout_detection.py [--hours 1000]

The exit status is 1 if either kind of noise gives a bout in more than one hour per thousand.
"""

import argparse
import math
import os
import sys
import time
import timeit

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the command; idle threads busy-wait

import numpy as np

from cudlog.units import HOUR_S
from cudlog_herd.bouts import find_bouts
from cudlog_trainer.simulation.false_events import draw_scattered_events, draw_ticks
from cudlog_trainer.simulation.timeline import add_recognition_errors, simulate_day

REPEAT_COUNT = 10
MAX_FALSE_HOUR_FRACTION = 0.001


def print_day_cost():
    day = add_recognition_errors(simulate_day(rumination_min=400, eating_min=430))
    arguments = day.start_s, day.duration_s, day.biting
    timer = timeit.Timer(lambda: find_bouts(*arguments), timer=time.process_time)
    cpu_s = min(timer.repeat(REPEAT_COUNT, number=1))
    print(f"one cow-day of {len(day.start_s):,} movements: {1000 * cpu_s:.0f} ms of CPU time")


def count_false_hours(draw_events, hour_count):
    """Count the hours with a bout. In every second hour, 60% of the events are bites."""
    rng, false_count = np.random.default_rng(2026), 0
    for hour in range(hour_count):
        times_s = draw_events(rng, HOUR_S)
        biting = rng.random(len(times_s)) < 0.6 * (hour % 2)
        false_count += bool(find_bouts(times_s, np.full(len(times_s), 0.3), biting))
    return false_count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=1000)
    hour_count = parser.parse_args().hours
    print_day_cost()
    counts = []
    for name, draw_events in (("scattered events", draw_scattered_events), ("ticks", draw_ticks)):
        counts.append(count_false_hours(draw_events, hour_count))
        print(f"{name}: {counts[-1]} of {hour_count} hours contain a bout")
    sys.exit(max(counts) > math.ceil(MAX_FALSE_HOUR_FRACTION * hour_count))
