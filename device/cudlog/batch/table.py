"""The table of counts that `cudlog analyze` prints."""

from cudlog.batch.start_times import RecordingInfo
from cudlog.formats.text import escape_control_characters
from cudlog.movements import LISTENING
from cudlog.recognition.file_recognition import RecordingAnalysis
from cudlog.units import MINUTE_S

COLUMNS = ("recording", "start", "minutes", "listened_min", "jaw_movements", "per_min")
"""These are followed by one column for each kind of the model."""


def build_row(info: RecordingInfo, analysis: RecordingAnalysis) -> dict[str, object]:
    """Return the table row of one recording."""
    counts, listened_min = analysis.count_kinds(), analysis.sum_duration_s(LISTENING) / MINUTE_S
    return {
        **counts,
        "recording": escape_control_characters(str(info.path)),
        "start": info.start and info.start.isoformat(timespec="seconds"),
        "minutes": round(analysis.duration_s / MINUTE_S, 2),
        "listened_min": round(listened_min, 2),
        "jaw_movements": counts.total(),
        "per_min": round(counts.total() / listened_min, 1) if listened_min else None,
    }
