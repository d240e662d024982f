import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.audio.recording import Recording
from cudlog.audio.triggered import PauseExpander
from cudlog.errors import AudioError
from support.audio import AUDIOMOTH_COMMENT, SAMPLE_RATE, read_audio, write_audio

TRIGGER_COMMENT = f"{AUDIOMOTH_COMMENT} medium gain. Amplitude threshold was 4%."
AUDIO = np.random.default_rng(0).integers(-3, 4, SAMPLE_RATE, np.int16)


def create_marker(block_count):
    return np.array([(block_count >> bit & 1) * 2 - 1 for bit in range(32)] + [0] * 224, np.int16)


def write_triggered(path, block_count=125, **options):
    return write_audio(path, np.concatenate([AUDIO, create_marker(block_count), AUDIO]), **options)


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.wav", "PCM_16"), ("a.flac", "PCM_16"), ("a.wav", "PCM_24")]
)
def test_renamed_file_without_tags_is_expanded(tmp_path, name, subtype):
    samples, warnings = read_audio(write_triggered(tmp_path / name, subtype=subtype))
    assert np.array_equal(samples * 32768, np.concatenate([AUDIO, np.zeros(125 * 256), AUDIO]))
    assert "2.0 s that it skipped" in warnings


def test_header_duration_includes_pauses(tmp_path):
    with Recording(write_triggered(tmp_path / "a.wav", comment=TRIGGER_COMMENT)) as recording:
        assert recording.header_duration_s == 4


def test_lossy_copy_of_triggered_file_is_rejected(tmp_path):
    path = write_triggered(tmp_path / "20260531_123000T.ogg", comment=TRIGGER_COMMENT)
    with pytest.raises(AudioError, match="no pause markers"):
        read_audio(path)


def test_impossibly_long_pause_is_rejected(tmp_path):
    with pytest.raises(AudioError, match="damaged"):
        read_audio(write_triggered(tmp_path / "a.wav", block_count=2**30))


@pytest.mark.parametrize("level", [1, -1])
def test_constant_offset_before_silence_is_not_marker(tmp_path, level):
    samples = np.repeat(np.array([level, 0], np.int16), 1000)
    assert len(read_audio(write_audio(tmp_path / "a.wav", samples))[0]) == 2000


@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(1, 9)), max_size=4), st.integers(20, 700)
)
def test_expansion_does_not_depend_on_block_size(parts, block_frames):
    stored, expected = [AUDIO[:1]], [AUDIO[:1]]
    for frame_count, block_count in parts:
        stored += [AUDIO[:frame_count], create_marker(block_count)]
        expected += [AUDIO[:frame_count], np.zeros(256 * block_count)]
    samples = np.concatenate(stored)
    blocks = np.split(samples, range(block_frames, len(samples), block_frames))
    expanded = np.concatenate(list(PauseExpander("a.wav").expand_blocks(blocks)))
    assert np.array_equal(expanded, np.concatenate(expected))
