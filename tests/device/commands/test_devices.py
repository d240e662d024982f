import importlib.util
import json
import sys

import pytest

from support.cli import run_cli
from support.environment import require
from support.microphone import ALSA_PLACEHOLDER_CARD

require(sys.platform == "linux" and importlib.util.find_spec("pyaudio"), "needs PyAudio and ALSA")


@pytest.fixture
def run_devices(tmp_path):
    def run_with_inputs(input_names, *arguments):
        alsa_config = tmp_path / "asound.conf"
        definitions = "".join(f"pcm.{name} {{ type null }}\n" for name in input_names)
        alsa_config.write_text(definitions + ALSA_PLACEHOLDER_CARD)
        environment = {"ALSA_CONFIG_PATH": str(alsa_config), "JACK_NO_START_SERVER": "1"}
        return run_cli("devices", *arguments, env=environment, check=True)

    return run_with_inputs


def test_devices_lists_inputs(run_devices):
    rows = json.loads(run_devices(["left", "right"], "--format", "JSON").stdout)
    assert [row["name"] for row in rows] == ["left", "right"]


def test_devices_keeps_released_columns(run_devices):
    assert run_devices([], "--format", "csv").stdout.startswith("name,channels,rate,hardware,")


def test_devices_warns_without_inputs(run_devices):
    result = run_devices([])
    assert (result.stdout, "No audio input is available" in result.stderr) == ("", True)
