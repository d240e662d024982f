"""Recognition of one of the daemon's files as a part of the stream that it was cut from.

A result depends on the audio around it, and on the phase of the recogniser's blocks. With both
restored, the movements are those that the daemon logged.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from cudlog.arrays import SampleArray
from cudlog.audio.adjacent_audio import read_following_samples, read_preceding_samples
from cudlog.audio.device_tags import DeviceTags
from cudlog.movements import Heard
from cudlog.recognition.recogniser import Recogniser

_PRECEDING_S = 60  # six time constants of the detector's activity, its longest memory
_FOLLOWING_S = 6  # above the recogniser's latency, plus the duration of a movement
_MAX_PHASE_BLOCKS = 150  # at the usual rates, a block starts on a whole sample this often


def recognise_continuation(
    path: Path, tags: DeviceTags, blocks: Iterable[SampleArray], recogniser: Recogniser
) -> Iterator[Heard]:
    """Yield the results within the file at `path`, whose samples are `blocks`."""
    sample_rate, frame_count = recogniser.rate, 0
    preceding_count = tags.first_frame - _find_block_start(tags.first_frame, recogniser)

    def clip_result(result: Heard) -> Heard:
        start_s, duration_s = preceding_count / sample_rate, frame_count / sample_rate
        movements = [replace(item, start_s=item.start_s - start_s) for item in result.movements]
        spans = [
            replace(
                span,
                start_s=max(span.start_s - start_s, 0),
                end_s=min(span.end_s - start_s, duration_s),
            )
            for span in result.spans
        ]
        return Heard(
            [movement for movement in movements if 0 <= movement.start_s < duration_s],
            [span for span in spans if span.start_s < span.end_s],
        )

    recogniser.feed(read_preceding_samples(path, tags, preceding_count))
    for samples in blocks:
        frame_count += len(samples)
        yield clip_result(recogniser.feed(samples))
    following = read_following_samples(path, tags, frame_count, _FOLLOWING_S * sample_rate)
    yield clip_result(recogniser.feed(following))
    yield clip_result(recogniser.finish())


def _find_block_start(frame: int, recogniser: Recogniser) -> int:
    """Return a frame at which a live block started: 0, or at least _PRECEDING_S before `frame`."""
    block_s = Fraction(recogniser.bundle.feature_config.block_s).limit_denominator()
    block_frames = block_s * recogniser.rate
    last_index = max((frame - _PRECEDING_S * recogniser.rate) // block_frames, 0)
    indices = range(last_index, max(last_index - _MAX_PHASE_BLOCKS, -1), -1)
    # The recogniser rounds times to milliseconds, so the start should also be a whole one.
    units = (block_frames, 1000 * block_s)
    index = min(indices, key=lambda i: [abs(i * unit - round(i * unit)) for unit in units])
    return round(index * block_frames)
