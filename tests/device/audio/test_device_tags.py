import numpy as np
import pytest
import soundfile

from cudlog.audio.device_tags import DeviceTags, read_device_tags, write_start
from cudlog.audio.flac_writer import FlacWriter
from cudlog.audio.recording import Recording
from support.device import generate_noise

TAGS = DeviceTags("pi", 'Bl\u00e1th "7"', 3, "uid", 12.5, 0)


def write_file(path, chunks, tags=TAGS):
    """Write `chunks`, and leave the file unfinished."""
    writer = FlacWriter(48_000, tags)
    for chunk in chunks:
        writer.encode_samples(chunk)
        writer.write_pending(path)
    writer.finish_encoding()
    return path


@pytest.mark.parametrize("seed", range(5))
def test_unfinished_file_is_valid_and_lacks_at_most_one_block(tmp_path, seed):
    samples = generate_noise(10)[: 4096 * 10 + seed]
    cuts = np.sort(np.random.default_rng(seed).choice(np.arange(1, len(samples)), 3, False))
    path = write_file(tmp_path / "a.flac", np.split(samples, cuts))
    decoded = soundfile.read(path, dtype="int16")[0]
    assert len(decoded) >= len(samples) - 4096
    assert np.array_equal(decoded, samples[: len(decoded)])


def test_new_start_changes_neither_other_tags_nor_fingerprint(tmp_path):
    path = write_file(tmp_path / "a.flac", [generate_noise(10)])
    assert read_device_tags(path) == TAGS
    with Recording(path) as recording:
        expected = recording.compute_fingerprint()
    write_start(path, 1_780_207_200.25)
    with Recording(path) as recording:
        assert recording.compute_fingerprint() == expected
        assert (recording.device_tags.animal, recording.device_tags.start_utc) == (
            TAGS.animal,
            1_780_207_200.25,
        )


def test_damaged_tags_are_ignored_or_valid(tmp_path):
    path = write_file(tmp_path / "a.flac", [generate_noise(10)[:10]])
    content = path.read_bytes()
    for index in range(0, len(content), 7):
        path.write_bytes(content[:index])
        assert read_device_tags(path) in (None, TAGS)
        path.write_bytes(content[:index] + b"\xff" + content[index + 1 :])
        assert read_device_tags(path) in (None, TAGS)
