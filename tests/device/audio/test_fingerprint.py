import pytest
import xxhash

from cudlog.audio.recording import Recording
from support.audio import AUDIOMOTH_COMMENT, SAMPLE_RATE, generate_samples, write_audio


def compute_fingerprint(path):
    with Recording(path) as recording:
        return recording.compute_fingerprint()


def test_fingerprint_matches_first_release(shared_data):
    expected = {
        "opensoundscape_audiomoth_gps.wav": "0a0b8e5a637c6f26be5e5c7f29432d9b",
        "wavinfo_A101_3.WAV": "fa7689bf08262a5591adc179496cfa98",
        "flac-test-files_23_-_8_bit_per_sample.flac": "4a8d3b89fd6e00da54abe98f9ec6e38f",
    }
    directory = shared_data / "audio-formats"
    assert {name: compute_fingerprint(directory / name) for name in expected} == expected


@pytest.mark.parametrize(("container", "subtype"), [("FLAC", "PCM_16"), ("OGG", "OPUS")])
def test_fingerprint_of_compressed_file_keeps_stored_definition(tmp_path, container, subtype):
    samples = generate_samples()[:SAMPLE_RATE]
    options = {"comment": AUDIOMOTH_COMMENT, "format": container, "subtype": subtype}
    path = write_audio(tmp_path / "a", samples, **options)
    content = b"16000 1 2026-05-31 12:30:00+00:00" + path.read_bytes()
    assert compute_fingerprint(path) == xxhash.xxh3_128_hexdigest(content)


def test_fingerprint_ignores_wav_tags(tmp_path):
    plain, tagged = write_audio(tmp_path / "a.wav"), tmp_path / "b.wav"
    tagged.write_bytes(plain.read_bytes() + b"LIST\4\0\0\0INFO")
    assert compute_fingerprint(tagged) == compute_fingerprint(plain)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_fingerprint_from_read_blocks_matches_hash_file(tmp_path, subtype):
    path = write_audio(tmp_path / "a.wav", subtype=subtype)
    path.write_bytes(path.read_bytes()[:-1])  # ends in a partial sample
    with Recording(path) as recording:
        list(recording.read_blocks(hash_content=True))
        assert recording.compute_fingerprint() == compute_fingerprint(path)


def test_fingerprint_depends_on_single_sample(tmp_path):
    samples = generate_samples().copy()
    samples[333_333] += 0.01
    original, changed = write_audio(tmp_path / "a.wav"), write_audio(tmp_path / "b.wav", samples)
    assert compute_fingerprint(original) != compute_fingerprint(changed)
