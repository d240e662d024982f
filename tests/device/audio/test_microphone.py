"""The parent and the capture process together, with the fake PyAudio."""

import sys
from array import array
from contextlib import closing
from pathlib import Path

import pytest

from cudlog.audio.microphone import ABSENT, Microphone, MicrophoneError
from support.environment import require

require(sys.platform != "win32", "needs Linux or macOS")


@pytest.fixture(autouse=True)
def fake_pyaudio(monkeypatch):
    directory = Path(__file__).with_name("fake_pyaudio")
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=":")


def read_packets(device, packet_count, channel_count=1):
    with closing(Microphone(device, channel_count=channel_count)) as microphone:
        return [microphone.read_packet() for _ in range(packet_count)]


def test_microphone_opens_supported_format():
    with closing(Microphone("stereo", channel_count=1)) as microphone:
        assert (microphone.sample_rate, microphone.channel_count) == (44100, 2)


def test_microphone_names_unsupported_sample_rate():
    with pytest.raises(MicrophoneError, match=r"Invalid sample rate.*rate = 48000") as raised:
        Microphone("stereo", sample_rate=48000)
    assert raised.value.reason == ABSENT


def test_backlog_is_limited_to_20_s():
    packets = read_packets("stereo", 81)
    assert [packet.samples[0] for packet in packets] == [*range(80), 240]


def test_loss_reason_distinguishes_overflow_from_backlog():
    packets = read_packets("stereo", 81)
    reasons = {i: packet.loss_reason for i, packet in enumerate(packets) if packet.loss_reason}
    assert reasons == {5: "overflow", 80: "backlog"}


@pytest.mark.parametrize(
    ("device", "expected_period_frames"),
    [
        pytest.param("small", 2756, id="shortened until 3 periods fit"),
        pytest.param("tiny", 11025, id="longest if none fits"),
    ],
)
def test_period_depends_on_buffer_size(device, expected_period_frames):
    [packet] = read_packets(device, 1)
    assert len(packet.samples) == 4 * expected_period_frames


def test_microphone_on_right_channel_becomes_mono():
    with closing(Microphone("stereo")) as microphone:
        samples = array("h", microphone.read_packet().samples)
        assert (microphone.channel_count, set(samples)) == (1, {-1000, 1000})


def test_explicit_channel_is_not_replaced_by_right_channel():
    [packet] = read_packets("stereo", 1, channel_count=1)
    assert set(array("h", packet.samples)[::2]) == {0}
