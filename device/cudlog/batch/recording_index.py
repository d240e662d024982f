"""Finds the stored recording that a file is another analysis of.

The index is in memory, because a device database has no index on a stream's clock or name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from cudlog.batch.options import BatchOptions
from cudlog.batch.start_times import RecordingInfo
from cudlog.errors import DataError
from cudlog.store.excerpts import (
    DURATION_TOLERANCE_MS,
    MAX_CANDIDATE_COUNT,
    MAX_NAMESAKE_COUNT,
    get_stem,
)
from cudlog.store.recordings import RecordingKey, StoredRecording, get_stream_name

_WORD_END = re.compile(r"(?<=[^\W_])[\W_]")


class RecordingIndex:
    """The recordings of one database, as seen by a batch with `options`."""

    def __init__(self, recordings: Iterable[StoredRecording], options: BatchOptions) -> None:
        self._options = options
        self._recordings = defaultdict[tuple[object, ...], dict[str, StoredRecording]](dict)
        self.skippable_fingerprints: set[str] = set()
        """The hashes that `find_recording` matches whatever the file's name and start."""
        for recording in recordings:
            self.add_recording(recording)

    def add_recording(
        self, recording: StoredRecording, previous: StoredRecording | None = None
    ) -> None:
        """Add `recording`, in place of its `previous` version."""
        for index_key in _list_index_keys(previous) if previous else ():
            self._recordings[index_key].pop(recording.clock.uid, None)
        for index_key in _list_index_keys(recording):
            self._recordings[index_key][recording.clock.uid] = recording
        if recording.has_signal and self._options.channel in (None, recording.key.channel):
            self.skippable_fingerprints.add(recording.key.fingerprint)

    def find_recording(self, fingerprint: str, info: RecordingInfo) -> StoredRecording | None:
        """Return the stored analysis of this audio, on the given channel or for the given animal.

        Raises DataError if several channels are stored and the options select none of them.
        """
        options = self._options
        candidates = [*self._get_recordings(fingerprint), *self._find_silent(fingerprint, info)]
        same_animal = [stored for stored in candidates if stored.stream.animal == options.animal]
        if options.channel is not None:
            matches = [stored for stored in candidates if stored.key.channel == options.channel]
            # Without animals, channels that were chosen by number are different recordings.
            matches += [
                stored
                for stored in same_animal
                if options.animal or stored.stream.channel == options.channel
            ]
            if options.replace and not options.animal and len(candidates) == 1:
                matches += [stored for stored in candidates if stored.stream.animal]
            return matches[0] if matches else None
        matches = same_animal or candidates
        is_ambiguous = len({stored.key for stored in matches}) > 1
        if is_ambiguous and (options.replace or options.animal):
            raise DataError(f"Several channels of {info.path} are stored. Give --channel.")
        return matches[0] if matches else None

    def list_possible_originals(
        self, key: RecordingKey, name: str, duration_ms: int
    ) -> list[StoredRecording]:
        """Return the recordings that the file `name` is most likely to be a trimmed copy of.

        They have its stem. With `--replace` they may have only the first words of it, as `cow` has
        of `cow_trimmed`, and may be the same audio in another format.
        """
        options, stem = self._options, get_stem(name)
        word_ends = _WORD_END.finditer(stem) if options.replace else ()
        candidates = [
            stored
            for prefix in (stem, *(stem[: match.start()] for match in word_ends))
            for stored in islice(self._get_recordings("stem", prefix), MAX_NAMESAKE_COUNT)
            if not stored.is_withdrawn
            and stored.key.fingerprint != key.fingerprint
            and (
                abs(stored.duration_ms - duration_ms) > DURATION_TOLERANCE_MS
                or (options.replace and stored.stream.name != name)
            )
        ]
        candidates.sort(key=lambda stored: stored.stream.animal != options.animal)
        return candidates[:MAX_CANDIDATE_COUNT]

    def _find_silent(self, fingerprint: str, info: RecordingInfo) -> list[StoredRecording]:
        """Equal files of silence are one recording only if their start or their name shows it."""
        options, name = self._options, get_stream_name(info.path)
        start_utc = info.start and round(info.start.timestamp(), 3)
        same_name = list(self._get_recordings(fingerprint, name))
        same_start = list(self._get_recordings(fingerprint, start_utc)) if info.start else []
        if options.replace:
            same_both = [stored for stored in same_start if stored.stream.name == name]
            return same_both or same_name or same_start
        undated = [stored for stored in same_name if None in (start_utc, stored.clock.origin_utc)]
        return [
            stored
            for stored in same_start + undated
            if options.animal is None or stored.stream.animal in (options.animal, None)
        ]

    def _get_recordings(self, *index_key: object) -> Iterable[StoredRecording]:
        """The latest come first."""
        return reversed(self._recordings.get(index_key, {}).values())


def _list_index_keys(recording: StoredRecording) -> list[tuple[object, ...]]:
    fingerprint, name = recording.key.fingerprint, recording.stream.name
    if recording.has_signal:
        return [(fingerprint,), ("stem", get_stem(name))]
    start_utc = recording.clock.origin_utc
    return [(fingerprint, name), (fingerprint, start_utc and round(start_utc, 3))]
