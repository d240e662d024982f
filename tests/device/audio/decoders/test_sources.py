import socket
import struct

import numpy as np
import pytest
import soundfile

from cudlog.audio.discovery import find_recordings
from cudlog.errors import AudioError
from support.audio import SAMPLE_RATE, encode_audio, generate_samples, read_audio, write_audio


def compute_envelope(samples):
    return samples[: 3 * SAMPLE_RATE].reshape(-1, SAMPLE_RATE // 4).std(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *(("a.m4a", "aac"), ("a.m4a", "alac"), ("a.aac", "aac"), ("a.wma", "wmav2")),
        *(("a.mp4", "aac"), ("a.mts", "mp2"), ("a.mkv", "flac"), ("a.avi", "pcm_s16le")),
        *(("a.wv", "wavpack"), ("a.caf", "pcm_s24le"), ("a.wav", "pcm_s64le")),
    ],
)
def test_ffmpeg_format_is_read_under_any_name(tmp_path, name, codec):
    has_video = name.endswith(("mp4", "mts", "mkv", "avi"))
    path = encode_audio(tmp_path / name, codec, has_video=has_video).rename(tmp_path / "a.dat")
    assert find_recordings([tmp_path]) == [path]
    samples, warnings = read_audio(path)
    assert len(samples) / SAMPLE_RATE == pytest.approx(4, abs=0.15)
    assert np.corrcoef(compute_envelope(samples), compute_envelope(generate_samples()))[0, 1] > 0.8
    assert not warnings


@pytest.mark.parametrize(
    ("container", "subtype"),
    [("WAV", "NMS_ADPCM_16"), ("WAV", "G721_32"), ("MAT5", "PCM_16"), ("CAF", "ALAC_16")],
)
def test_libsndfile_format_matches_libsndfile(tmp_path, container, subtype):
    samples = generate_samples()[:SAMPLE_RATE]
    path = write_audio(tmp_path / "a", samples, format=container, subtype=subtype)
    assert np.array_equal(read_audio(path)[0], soundfile.read(path, 10**5, dtype="float32")[0])


@pytest.mark.parametrize("declared_bytes", [0, 2048, 2**31])
@pytest.mark.parametrize(
    "codec", ["ULAW", "IMA_ADPCM", "MS_ADPCM", "GSM610", "NMS_ADPCM_32", "mp3", "adpcm_yamaha"]
)
def test_compressed_wav_with_stale_header_is_read_to_end(tmp_path, codec, declared_bytes):
    path, samples = tmp_path / "a.wav", generate_samples()[:SAMPLE_RATE]
    if codec.islower():
        encode_audio(path, codec, samples)
    else:
        write_audio(path, samples, subtype=codec)
    expected, data = read_audio(path)[0], bytearray(path.read_bytes())
    for offset in (4, data.index(b"data") + 4):
        struct.pack_into("<I", data, offset, declared_bytes)
    struct.pack_into("<I", data, data.index(b"fact") + 8, 0)
    path.write_bytes(data)
    samples, warnings = read_audio(path)
    assert np.array_equal(samples[: len(expected)], expected)
    assert "not closed properly" in warnings


@pytest.mark.slow
def test_video_audio_after_damage_keeps_its_time(tmp_path):
    path = encode_audio(tmp_path / "a.mts", "mp2", generate_samples()[: 20 * SAMPLE_RATE])
    expected, data = read_audio(path)[0], path.read_bytes()
    path.write_bytes(data[: len(data) // 3] + data[len(data) // 2 :])
    samples, warnings = read_audio(path)
    np.testing.assert_allclose(samples[14 * SAMPLE_RATE :], expected[14 * SAMPLE_RATE :], atol=1e-3)
    assert "not listened" in warnings


def test_truncated_m4a_is_read_with_warning(tmp_path):
    path = encode_audio(tmp_path / "a.m4a", "alac", options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[:-30_000])
    assert "cut off" in read_audio(path)[1]


def test_playlist_cannot_open_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio("a.wav", generate_samples()[:SAMPLE_RATE])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(AudioError, match="not a recording"):
        read_audio(tmp_path / "list.mp4")


def test_playlist_cannot_open_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(playlist)
        with pytest.raises(AudioError, match="not a recording"):
            read_audio(tmp_path / "list.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
