"""Measures the figures in docs/corrections.md.

python tests/benchmarks/farm_check.py edits        CPU time from an edit to the corrected day
python tests/benchmarks/farm_check.py intervals    coverage of the intervals, in simulated herds
python tests/benchmarks/farm_check.py adapt DATA   validate and adapt on filtered public audio
"""

import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from cudlog.formats.labels import Label
from cudlog.recognition.bundle import load_bundle
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.corrections import edits
from cudlog_herd.store.database import open_herd, open_temporary_herd
from cudlog_herd.timeline.reader import read_movements
from cudlog_trainer.data.datasets import load_dataset, load_noise
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.metrics import compute_scores
from cudlog_trainer.farm_check.adaptation import start_adaptation
from cudlog_trainer.farm_check.estimation import SampleDesign, SampledExcerpt
from cudlog_trainer.farm_check.sampling import select_slot
from cudlog_trainer.farm_check.scores import compute_farm_scores, count_bites
from support.audio import write_audio
from support.cli import run_cli
from support.corrections import correct, list_bouts, list_movements
from support.farm_check import FarmSimulator
from support.herd import MAY_1
from support.timeline import log_device, read_days_timeline, simulate_cycles

SHARES = {"eating": 0.25, "rumination": 0.33, "idle": 0.42}
SLOT_COUNT, TRIAL_COUNT = 200, 300


def measure_edits():
    with open_temporary_herd() as herd:
        log_device(herd, simulate_cycles(3), 3 * DAY_S)
        day_s = MAY_1 + DAY_S, MAY_1 + 2 * DAY_S
        movements = list_movements(herd, *day_s)
        bouts = [bout for bout in list_bouts(herd) if bout.start_s > day_s[0]][:10]
        for name, requests in (
            ("movement", [edits.ChangeMovement(row[0], "bite") for row in movements[::2000]]),
            ("bout", [edits.SplitBout(bout, bout.start_s + 600) for bout in bouts]),
            ("exclusion", [edits.ExcludeSpan(b.end_s, b.end_s + 60, "vet") for b in bouts]),
        ):
            times_s = []
            for edit in requests:
                start_s = time.process_time()
                correct(herd, edit)
                read_movements(herd, read_days_timeline(herd, 1, 2), *day_s)
                times_s.append(time.process_time() - start_s)
            print(f"{name}: median {np.median(times_s):.3f} s, maximum {max(times_s):.3f} s")
        print(f"on a day of {len(movements)} movements")


def simulate_animal(rng, error_rate):
    """Return each slot's stratum, and the numerator and denominator of each score."""
    strata = rng.choice(
        list(SHARES), SLOT_COUNT, p=rng.dirichlet(60 * np.array([*SHARES.values()]))
    )
    animal_rate = min(error_rate * rng.lognormal(0, 0.5), 0.9)
    rates = rng.beta(2 * animal_rate, 2 * (1 - animal_rate), SLOT_COUNT)  # errors come in bursts
    is_agreed = rng.random(SLOT_COUNT) > animal_rate
    is_active = (strata != "idle") | ~is_agreed
    labels = rng.poisson(13, SLOT_COUNT) * is_active
    matches, false_count = rng.binomial(labels, 1 - rates), rng.poisson(4 * rates)
    bites = rng.binomial(labels, 0.5) * (strata == "eating")
    found = rng.binomial(bites, 1 - rates) + rng.binomial(labels - bites, rates / 8)
    terms = (
        2 * matches,
        labels + matches + false_count,
        found,
        bites,
        is_agreed,
        np.ones(SLOT_COUNT),
    )
    return strata, np.array(terms, float).T


def measure_intervals():
    print("animals with audio, herd, excerpts, error rate: coverage and median width of")
    print("detection F1, the bite-count ratio and activity agreement")
    herds = (3, 3), (4, 40), (40, 40)
    for (audio_count, herd_size), count, error_rate in product(herds, (20, 60), (0.03, 0.25)):
        rng, results = np.random.default_rng(0), []
        for _ in range(TRIAL_COUNT):
            animals = [simulate_animal(rng, error_rate) for _ in range(herd_size)]
            totals = sum(terms.sum(axis=0) for _, terms in animals)
            rows, sampled, counts, used = [], [], Counter(), set()
            for animal in (np.arange(count) % audio_count).tolist():
                strata, terms = animals[animal]
                free = [index for index in range(SLOT_COUNT) if (animal, index) not in used]
                index = free[select_slot(strata[free], counts, rng)]
                used.add((animal, index))
                counts[strata[index]] += 1
                shares = {name: np.mean(strata == name) for name in SHARES}
                rows.append(SampledExcerpt(str(animal), strata[index], shares, 10))
                sampled.append(terms[index])
            design, terms = SampleDesign(rows, herd_size), np.transpose(sampled)
            for i in (0, 2, 4):
                score = design.estimate_ratio(terms[i], terms[i + 1], is_proportion=i != 2)
                is_covered = score.low <= totals[i] / totals[i + 1] <= score.high
                results.append((is_covered, score.high - score.low))
        table = np.reshape(results, (-1, 3, 2))
        coverage, width = table[..., 0].mean(axis=0), np.median(table[..., 1], axis=0)
        print(audio_count, herd_size, count, error_rate, coverage.round(2), width.round(2))


def measure_adaptation(data_directory):
    """Every second recording is the farm's audio. The others test the result independently."""
    from adaptation import simulate_high_pass_microphone

    data_directory = Path(data_directory).absolute()
    clips = list(map(simulate_high_pass_microphone, load_dataset(data_directory / "jaw-movements")))
    labels = {animal: [] for animal in "123"}
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for index, clip in enumerate(clips[::2]):
            animal, start_s = "123"[index % 3], MAY_1 + index * 3 * HOUR_S
            labels[animal] += [Label(start_s + a, start_s + b, kind) for a, b, kind in clip.labels]
            path = write_audio(f"{clip.name}.wav", clip.samples, clip.sample_rate)
            start = datetime.fromtimestamp(start_s, UTC).isoformat()
            run_cli("analyze", path, "--db=pc.db", "--animal", animal, "--start", start, check=True)
        run_cli("sync", "pc.db", "--herd=herd.db", check=True)
        with open_herd(Path("herd.db")) as herd:
            refresh_catalogue(herd)
            for count in (20, 10, 10):
                FarmSimulator(herd, None, labels, count).answer_excerpts(count)
                print(compute_farm_scores(herd), flush=True)
        print(status := start_adaptation(Path("herd.db")).wait())
        noise = load_noise(data_directory / "noise")[::4]
        for model in ("default", status.result.bundle_path):
            for name, test_clips in (("the farm's", clips[::2]), ("the other", clips[1::2])):
                evaluator = Evaluator()
                evaluator.add_clips(load_bundle(model), test_clips, noise)
                scores = compute_scores(evaluator.clean_pairs)
                estimated, reference = count_bites(p for ps in evaluator.clean_pairs for p in ps)
                print(
                    f"{model} on {name} recordings: event F1 {scores.event_f1:.3f}, detection F1 "
                    f"{scores.detection_f1:.3f}, bite-count ratio {estimated / reference:.2f}"
                )
            counts = evaluator.noise_clip_counts.values()
            rate = sum(row.events for row in counts) / sum(row.minutes for row in counts)
            print(f"{rate:.1f} false events per minute of noise")


if __name__ == "__main__":
    actions = {"edits": measure_edits, "intervals": measure_intervals, "adapt": measure_adaptation}
    actions[sys.argv[1]](*sys.argv[2:])
