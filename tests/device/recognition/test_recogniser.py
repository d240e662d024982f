from itertools import pairwise, product

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from cudlog import Recogniser, load_bundle, recognise
from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from cudlog.formats.labels import Label, read_track
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.simulation.audio import simulate_cow, synthesise_audio
from support.recognition import (
    SAMPLE_RATE,
    recognise_in_chunks,
    score_agreement,
    simulate_grazing_audio,
)

BUNDLE = load_bundle("default")
GRAZING, LABELS = simulate_grazing_audio(20)
SAMPLE_COUNTS = st.integers(0, len(GRAZING)) | st.integers(0, 600)


def sum_duration_s(results, state):
    return sum(span.end_s - span.start_s for span in results.spans if span.state == state)


def shift_labels_to_zero(labels):
    offset_s = labels[0].start_s
    return [Label(start_s - offset_s, end_s - offset_s, kind) for start_s, end_s, kind in labels]


@pytest.fixture(scope="module", params=[SAMPLE_RATE, 8000, 48000])
def mixed_stream(request):
    """(samples, sample rate, result of a single call) for grazing, idling and silence."""
    idle, silence = simulate_cow(15, "idle")[0], np.zeros(3 * SAMPLE_RATE, np.int16)
    audio = np.concatenate([GRAZING, idle, silence, GRAZING[: 8 * SAMPLE_RATE]])
    samples = soxr.resample(audio / np.float32(32768), SAMPLE_RATE, request.param)
    return samples, request.param, recognise(samples, request.param, BUNDLE)


@pytest.mark.slow
@given(split_fractions=st.lists(st.floats(0, 1), max_size=40))
def test_results_are_independent_of_chunking(mixed_stream, split_fractions):
    samples, sample_rate, expected = mixed_stream
    results = recognise_in_chunks(samples, sample_rate, BUNDLE, split_fractions)
    assert len(expected.movements) > 25
    assert results.movements == expected.movements
    assert sum_duration_s(results, "silent") == pytest.approx(sum_duration_s(expected, "silent"))


@given(sample_count=SAMPLE_COUNTS)
def test_spans_cover_stream_of_any_length(sample_count):
    spans = recognise(GRAZING[:sample_count], SAMPLE_RATE, BUNDLE).spans
    bounds_s = [0.0] + [span.end_s for span in spans]
    assert [span.start_s for span in spans] == bounds_s[:-1]
    assert bounds_s[-1] == sample_count / SAMPLE_RATE


@given(sample_count=SAMPLE_COUNTS)
def test_movements_are_ordered_within_stream(sample_count):
    movements = recognise(GRAZING[:sample_count], SAMPLE_RATE, BUNDLE).movements
    max_end_s = sample_count / SAMPLE_RATE + 0.001
    assert all(0 <= movement.start_s < movement.end_s <= max_end_s for movement in movements)
    assert all(earlier.start_s < later.start_s for earlier, later in pairwise(movements))


@pytest.mark.slow
def test_simulated_movements_are_detected_at_stream_ends():
    pairs = []
    for start, count in product(range(len(LABELS) - 7), (4, 8)):
        labels = shift_labels_to_zero(LABELS[start : start + count])
        results = recognise(synthesise_audio(labels, labels[-1].end_s), SAMPLE_RATE, BUNDLE)
        pairs.append(pair_events(labels, results.movements))
    assert compute_scores(pairs).detection_f1 >= 0.98  # 8 of the 216 movements are missed


def test_real_movements_are_detected_at_stream_ends(shared_data):
    with Recording(shared_data / "jaw-movements/audios/recording_17.wav") as recording:
        samples, sample_rate = recording.read_samples(), recording.sample_rate
    labels = read_track(shared_data / "jaw-movements/labels/recording_17.txt")
    pairs = []
    for index in range(0, len(labels) - 3, 3):
        triple = labels[index : index + 3]
        start, stop = round(triple[0].start_s * sample_rate), round(triple[2].end_s * sample_rate)
        results = recognise(samples[start:stop], sample_rate, BUNDLE)
        pairs.append(pair_events(shift_labels_to_zero(triple), results.movements))
    assert compute_scores(pairs).detection_f1 >= 0.97


def test_latency_is_under_four_seconds_of_audio():
    recogniser, finalised_s = Recogniser(SAMPLE_RATE, BUNDLE), 0.0
    for start in range(0, len(GRAZING), 441):
        assert start / SAMPLE_RATE - finalised_s < 4
        for span in recogniser.feed(GRAZING[start : start + 441]).spans:
            finalised_s = span.end_s


def test_float_input_matches_int16_input():
    expected = recognise(GRAZING, SAMPLE_RATE, BUNDLE)
    assert recognise(GRAZING / 32768, SAMPLE_RATE, BUNDLE) == expected


@pytest.mark.parametrize(
    "distort",
    [
        lambda samples: samples * 0.5 + 0.4,
        lambda samples: samples * 0.03,
        lambda samples: -samples,
        lambda samples: (
            samples + 0.1 * np.sin(2 * np.pi * 4100 * np.arange(len(samples)) / SAMPLE_RATE)
        ),
    ],
    ids=["DC offset", "30 dB less gain", "inverted", "recorder beep"],
)
def test_recognition_is_robust_to_recorder_distortion(distort):
    samples = GRAZING / 32768
    scores = score_agreement(
        recognise(samples, SAMPLE_RATE, BUNDLE), recognise(distort(samples), SAMPLE_RATE, BUNDLE)
    )
    assert scores.detection_f1 == 1
    assert scores.event_f1 > 0.9


def test_span_level_is_in_db_of_full_scale():
    tone = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(20 * SAMPLE_RATE) / SAMPLE_RATE)
    assert recognise(tone, SAMPLE_RATE, BUNDLE).spans[0].level_db == pytest.approx(-23.0, abs=0.1)


def test_movement_energy_is_integral_of_squared_samples():
    movements = recognise(GRAZING, SAMPLE_RATE, BUNDLE).movements
    assert movements
    for movement in movements:
        start, stop = round(movement.start_s * SAMPLE_RATE), round(movement.end_s * SAMPLE_RATE)
        energy = ((GRAZING[start:stop] / 32768) ** 2).sum() / SAMPLE_RATE
        assert movement.energy_db == pytest.approx(10 * np.log10(energy), abs=4)


def test_spectral_ratio_compares_two_frequency_ranges():
    movements = recognise(GRAZING, SAMPLE_RATE, BUNDLE).movements
    errors_db = []
    for movement in movements:
        start, stop = round(movement.start_s * SAMPLE_RATE), round(movement.end_s * SAMPLE_RATE)
        power = np.abs(np.fft.rfft(GRAZING[start:stop], SAMPLE_RATE * 2)) ** 2  # 2 bins per Hz
        expected_db = 10 * np.log10(power[600:2400].sum() / power[4000:7000].sum())
        errors_db.append(abs(movement.spectral_ratio_db - expected_db))
    assert np.median(errors_db) < 1


def test_spectral_ratio_is_missing_below_7_khz():
    movements = recognise(soxr.resample(GRAZING, SAMPLE_RATE, 6000), 6000, BUNDLE).movements
    assert {movement.spectral_ratio_db for movement in movements} == {None}


@pytest.mark.parametrize(
    ("values", "state"),
    [([0], "silent"), ([1234], "silent"), ([-1, 0, 1], "silent"), ([-32768, 32767], "saturated")],
    ids=["zeros", "constant", "one-bit noise", "clipped"],
)
def test_faulty_signal_is_not_listening(values, state):
    fault = np.random.default_rng(0).choice(values, 10 * SAMPLE_RATE).astype(np.int16)
    results = recognise(np.concatenate([GRAZING, fault, GRAZING]), SAMPLE_RATE, BUNDLE)
    assert sum_duration_s(results, state) == pytest.approx(10, abs=1)
    assert sum_duration_s(results, "listening") == pytest.approx(40, abs=1)
    assert not [movement for movement in results.movements if 20.5 < movement.start_s < 29]


def test_idle_audio_is_listening_without_movements():
    results = recognise(simulate_cow(130, "idle")[0], SAMPLE_RATE, BUNDLE)
    assert results.movements == []
    assert sum_duration_s(results, "listening") == pytest.approx(130)


@pytest.mark.parametrize(
    "samples", [np.zeros((9, 2), np.int16), np.zeros(9, np.int32), np.full(SAMPLE_RATE, np.nan)]
)
def test_recognise_rejects_invalid_samples(samples):
    with pytest.raises(AudioError, match="samples"):
        recognise(samples, SAMPLE_RATE, BUNDLE)


def test_recogniser_rejects_sample_rate_out_of_range():
    with pytest.raises(AudioError, match="22 Hz"):
        Recogniser(22)


def test_feed_rejects_finished_stream():
    recogniser = Recogniser(SAMPLE_RATE)
    recogniser.finish()
    with pytest.raises(AudioError, match="has ended"):
        recogniser.feed(GRAZING)
