import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest

from cudlog.audio.capture import extract_used_channel
from support.environment import require
from support.microphone import ALSA_PLACEHOLDER_CARD

# Prints the latency that ALSA granted. PortAudio computes it as the buffer minus one period.
PRINT_LATENCY = """
import sys, pyaudio
from cudlog.audio.capture import open_stream
stream = open_stream(pyaudio.PyAudio(), 0, int(sys.argv[1]), 1, pyaudio.paInt16, print)
print(stream.get_input_latency())
"""

SIGNAL = np.resize([40, -40, 7], 1000)
FULL_SCALE = np.resize([32767, -32768], 1000)
UNDRIVEN = np.resize([0, -1], 1000)


@pytest.mark.parametrize("sample_rate", [48_000, 44_100, 22_050])
def test_open_stream_gets_four_periods_from_real_portaudio(sample_rate, tmp_path):
    require(sys.platform == "linux" and importlib.util.find_spec("pyaudio"), "needs PyAudio, ALSA")
    alsa_config = tmp_path / "asound.conf"
    alsa_config.write_text("pcm.input { type null }\n" + ALSA_PLACEHOLDER_CARD)
    environment = {"ALSA_CONFIG_PATH": str(alsa_config), "JACK_NO_START_SERVER": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", PRINT_LATENCY, str(sample_rate)], env=os.environ | environment
    )
    assert float(output) == pytest.approx(3 * 0.25, abs=0.001)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        pytest.param(SIGNAL, UNDRIVEN, SIGNAL, id="left"),
        pytest.param(UNDRIVEN, SIGNAL, SIGNAL, id="right"),
        pytest.param(UNDRIVEN - 1800, SIGNAL, SIGNAL, id="right, with a DC offset on the left"),
        pytest.param(SIGNAL, 100 * SIGNAL, SIGNAL, id="left, although the right is louder"),
        pytest.param(UNDRIVEN, FULL_SCALE, FULL_SCALE, id="right, at full scale"),
        pytest.param(0 * UNDRIVEN, UNDRIVEN, 0 * UNDRIVEN, id="left, if neither has a signal"),
    ],
)
def test_extract_used_channel_selects_signal(left, right, expected):
    stereo_samples = (np.stack([left, right], axis=1).astype("<i4") << 16).tobytes()
    assert extract_used_channel(stereo_samples) == expected.astype("<i2").tobytes()
