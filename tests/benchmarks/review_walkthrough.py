"""Goes from a first opening to an adapted model, through the review page in Chromium.

    python tests/benchmarks/review_walkthrough.py DATA OUTPUT_DIRECTORY

The public recordings are high-pass filtered. Two in three are analysed as three animals, and the
data set's own labels answer the page's excerpts until it says that there are enough. The other
recordings then test both models. OUTPUT_DIRECTORY must be new, and also receives screenshots.
"""

import sys
import time
from pathlib import Path

import soundfile
from adaptation import simulate_high_pass_microphone

from cudlog import load_bundle
from cudlog.formats.datetimes import format_time
from cudlog.formats.labels import Label
from cudlog.movements import JawMovement
from cudlog.units import HOUR_S
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.metrics import compute_scores, match_predictions

sys.path.append(str(Path(__file__).parents[1]))
from support.browser import launch_chromium
from support.cli import run_cli
from support.herd import MAY_1
from support.review import click_tracks, open_page, open_view, start_server, wait_for_spectrogram

KEYS = {"bite": "b", "chew": "c", "chew-bite": "x"}
MAX_EXCERPT_COUNT = 60
MARGIN_S = 0.5  # that the page shows on each side of an excerpt


def write_herd(directory, clips):
    """Analyse and sync `clips`, one in each hour. Return all their labels, in Unix seconds."""
    labels = []
    for index, clip in enumerate(clips):
        path, start_s = directory / f"{clip.name}.wav", MAY_1 + index * HOUR_S
        soundfile.write(path, clip.samples, clip.sample_rate)
        options = "--animal", "ABC"[index % 3], "--start", format_time(start_s)
        run_cli("analyze", path, "--db", directory / "cows.db", *options, check=True)
        labels += [Label(start + start_s, end + start_s, kind) for start, end, kind in clip.labels]
    run_cli("sync", directory / "cows.db", "--herd", directory / "herd.db", check=True)
    return labels


def answer_excerpt(page, excerpt, labels):
    """Type the kind of each mark or delete it, and add the movements that have no mark."""
    marks = [
        JawMovement(row["start_s"], row["duration_s"], "", 1, 0) for row in excerpt["movements"]
    ]
    matches = list(zip(labels, match_predictions(labels, marks), strict=True))
    kinds = {index: label.kind for label, index in matches}
    for index in range(len(marks)):
        page.keyboard.press(KEYS.get(kinds.get(index), "Delete"))
    start_s, end_s = excerpt["start_s"], excerpt["end_s"]
    for label, index in matches:
        middle_s = (label.start_s + label.end_s) / 2
        if index is None and start_s + 0.02 < middle_s < end_s - 0.02:
            click_tracks(page, (middle_s - start_s + MARGIN_S) / (end_s - start_s + 2 * MARGIN_S))
            page.keyboard.press("a")
            page.keyboard.press(KEYS[label.kind])
    page.keyboard.press("e")
    page.keyboard.press("Enter")
    page.wait_for_selector("main:not([aria-busy]) >> text=Next excerpt")


def validate_model(page, server, labels):
    page.get_by_role("link", name="Validate").click()
    for number in range(1, MAX_EXCERPT_COUNT + 1):
        page.wait_for_selector(f"main:not([aria-busy]) h1 >> text=Excerpt {number}")
        wait_for_spectrogram(page)
        answer_excerpt(page, server.get_json(f"excerpts/{number}"), labels)
        if page.locator(".notice.enough").count():
            break
        page.keyboard.press("Enter")
    print(page.inner_text(".scores"), end="\n\n", flush=True)


def adapt_model(page, directory):
    page.get_by_role("link", name="Adapt", exact=True).click()
    page.get_by_role("button", name="Adapt the model").click()
    start_s = time.monotonic()
    page.wait_for_function("() => document.querySelector('progress')?.value > 0.2", timeout=0)
    page.screenshot(path=directory / "adapting.png")
    page.wait_for_selector("progress", state="detached", timeout=0)
    print(f"{page.inner_text('main')}\n\nAdapting took {time.monotonic() - start_s:.0f} s.\n")


def main(data_directory, directory):
    directory.mkdir()
    clips = list(map(simulate_high_pass_microphone, load_dataset(data_directory / "jaw-movements")))
    test_clips = clips[2::3]
    labels = write_herd(directory, [clip for clip in clips if clip not in test_clips])
    with (
        start_server(directory / "herd.db", has_extras=True) as server,
        launch_chromium() as browser,
    ):
        page = open_page(browser)
        open_view(page, server.url)
        page.screenshot(path=directory / "first.png")
        validate_model(page, server, labels)
        page.screenshot(path=directory / "validated.png")
        adapt_model(page, directory)
        page.screenshot(path=directory / "adapted.png")
        adapted_path = server.get_json("adaptation")["status"]["result"]["bundle_path"]
        assert page.errors == []
    print(f"On the other {len(test_clips)} recordings:")
    for model in ("default", adapted_path):
        evaluator = Evaluator()
        evaluator.add_clips(load_bundle(model), test_clips)
        scores = compute_scores(evaluator.clean_pairs)
        print(
            f"{model}: event F1 {scores.event_f1:.3f} and detection F1 {scores.detection_f1:.3f}, "
            f"on {scores.labels} labels"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
