"""Selection of the channel that has the cow on it, by the jaw movements in each.

Channels are never mixed: an inverted one would cancel the signal, and a faulty one would mask it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from cudlog.movements import LISTENING, Heard
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.recogniser import Recogniser

_FULL_COMPARISON_S = 300  # after this, channels are compared on excerpts, to bound the cost
_EXCERPT_S, _EXCERPT_PERIOD_S = 15, 150  # any bout of a few minutes contains an excerpt
_MAX_CYCLE_S = 1.6  # twice the usual jaw cycle
_ISOLATED_WEIGHT = 0.05  # false detections in ambient noise are rarely in series
_MIN_LEADER_RATIO = 0.98  # a smaller loss is sampling error, and not worth a second pass
_MIN_REPORTED_RATIO = 0.25  # of the selected channel's score


class ChannelComparison:
    """Compares the channels of a recording while it recognises the most promising one."""

    def __init__(self, recording: Recording, bundle: Bundle) -> None:
        self._recording, self._bundle = recording, bundle
        channels = range(1, recording.channel_count + 1)
        self._scores = dict.fromkeys(channels, 0.0)
        self._listened_s = dict.fromkeys(channels, 0.0)
        self._frame_count = 0
        self.leader = 1
        """The best channel at the start of the recording. Another may be selected at its end."""

    def recognise_leader(self, hash_content: bool = False) -> Iterator[Heard]:
        """Yield the results of `leader`, and finally set the channel of the recording."""
        sample_rate = self._recording.sample_rate
        blocks = self._recording.read_multichannel_blocks(hash_content=hash_content)
        recognisers = self._create_recognisers()
        initial_results = {channel: Heard() for channel in recognisers}
        for block in blocks:
            for channel, result in self._feed_block(recognisers, block):
                initial_results[channel].extend(result)
            self._frame_count += len(block)
            if self._frame_count >= _FULL_COMPARISON_S * sample_rate:
                break
        else:
            for channel in self._scores:
                initial_results[channel].extend(recognisers[channel].finish())
            recognisers = {}
        for channel in self._scores:
            self._add_score(channel, initial_results[channel], 1)
        self.leader = self._find_best_channel()
        yield initial_results[self.leader]
        if recognisers:
            yield from self._compare_excerpts(blocks, recognisers[self.leader])
        self._set_channel()

    def _compare_excerpts(
        self, blocks: Iterator[NDArray[Any]], leader_recogniser: Recogniser
    ) -> Iterator[Heard]:
        sample_rate, recognisers = self._recording.sample_rate, self._create_recognisers()
        weight = _EXCERPT_PERIOD_S / _EXCERPT_S
        for block in blocks:
            for _, result in self._feed_block({self.leader: leader_recogniser}, block):
                yield result
            if self._frame_count / sample_rate % _EXCERPT_PERIOD_S < _EXCERPT_S:
                for channel, result in self._feed_block(recognisers, block):
                    self._add_score(channel, result, weight)
            self._frame_count += len(block)
        for channel in self._scores:
            self._add_score(channel, recognisers[channel].finish(), weight)
        yield leader_recogniser.finish()

    def _create_recognisers(self) -> dict[int, Recogniser]:
        sample_rate = self._recording.sample_rate
        return {item: Recogniser(sample_rate, self._bundle, patient=True) for item in self._scores}

    def _feed_block(
        self, recognisers: dict[int, Recogniser], block: NDArray[Any]
    ) -> Iterator[tuple[int, Heard]]:
        """Yield the results of each channel. One with invalid samples leaves the comparison."""
        for channel in sorted(recognisers.keys() & self._scores):
            try:
                samples = self._recording.extract_channel(block, channel, self._frame_count)
            except AudioError:
                del self._scores[channel]
                if not self._scores:
                    raise
            else:
                yield channel, recognisers[channel].feed(samples)

    def _add_score(self, channel: int, result: Heard, weight: float) -> None:
        """Add the confidence of each movement, which counts little unless it has two neighbours."""
        movements = result.movements
        intervals_s = np.diff([-np.inf, *(item.start_s for item in movements), np.inf])
        is_in_series = np.maximum(intervals_s[:-1], intervals_s[1:]) < _MAX_CYCLE_S
        weights = weight * np.where(is_in_series, 1, _ISOLATED_WEIGHT)
        self._scores[channel] += float(weights @ [item.confidence for item in movements])
        self._listened_s[channel] += weight * sum(
            span.end_s - span.start_s for span in result.spans if span.state == LISTENING
        )

    def _find_best_channel(self) -> int:
        return max(self._scores, key=lambda item: (self._scores[item], self._listened_s[item]))

    def _set_channel(self) -> None:
        recording, scores, channel = self._recording, self._scores, self._find_best_channel()
        if scores.get(self.leader, 0) > _MIN_LEADER_RATIO * scores[channel]:
            channel = self.leader
        reason = (
            "which has the most jaw movements"
            if scores[channel]
            else "though no channel has jaw movements"
        )
        hint = "--channel selects another."
        for other, score in sorted(scores.items(), key=lambda pair: pair[1]):
            if other != channel and score > _MIN_REPORTED_RATIO * scores[channel]:
                hint = f"Channel {other} has them too: if that is another animal, give --channel."
        recording.channel = channel
        recording.add_warning(
            f"{recording.path} has {recording.channel_count} channels. "
            f"Used channel {channel}, {reason}. {hint}"
        )
