from contextlib import closing

import numpy as np
import pytest

from cudlog import load_bundle
from cudlog.daemon.buffered_writer import BufferedWriter
from cudlog.daemon.channel_processor import ChannelProcessor
from cudlog.daemon.led import LedPattern, StatusLed
from cudlog.daemon.timestamping import AudioChunk
from cudlog.store.rows import StreamRow
from cudlog.store.writer import DeviceStore
from support.device import CLOCK, SAMPLE_RATE, generate_noise, simulate_grazing, wait_until


@pytest.fixture
def select_pattern(tmp_path):
    """Return a function that gives the pattern after `samples`."""

    def process_samples(samples):
        bundle, samples = load_bundle("default"), samples.clip(-32767, 32767).astype(np.int16)
        with DeviceStore(tmp_path / "cow.db") as store:
            writer = BufferedWriter(store, CLOCK, [StreamRow(None, "model", bundle.kinds, "mic")])
            processor = ChannelProcessor(1, bundle, writer, 30)
            for chunk in samples.reshape(-1, 10 * SAMPLE_RATE):
                processor.process_chunk(AudioChunk(chunk.tobytes(), SAMPLE_RATE, 1, "", 30))
        return processor.select_led_pattern()

    return process_samples


@pytest.mark.parametrize(
    ("gain", "expected"),
    [(1, "GOOD_FIT"), (0.01, "BAD_LEVEL"), (10, "BAD_LEVEL"), (0, "FAULT")],
)
def test_fit_check_shows_level_of_chewing(select_pattern, gain, expected):
    assert select_pattern(simulate_grazing(30) * float(gain)).name == expected


def test_fit_check_waits_for_chewing(select_pattern):
    assert select_pattern(generate_noise(20)) == LedPattern.AWAITING_CHEWING


@pytest.mark.slow
@pytest.mark.parametrize(("chewing_s", "expected"), [(0, "NO_COW"), (30, "HEALTHY")])
def test_noise_differs_from_rest_after_fit_check(select_pattern, chewing_s, expected):
    samples = np.append(simulate_grazing(30)[: chewing_s * SAMPLE_RATE], generate_noise(620))
    assert select_pattern(samples).name == expected


def test_led_is_switched_on_and_off(tmp_path):
    (tmp_path / "max_brightness").write_text("255")
    (tmp_path / "brightness").touch()
    with closing(StatusLed(str(tmp_path))):
        for value in ("255", "0"):
            wait_until(lambda value=value: (tmp_path / "brightness").read_text() == value)
