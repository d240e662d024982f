"""The cause and the fix of each fault, and the files in which the daemon reports it to `status`."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cudlog.movements import SATURATED, SILENT
from cudlog.store.files import append_suffix
from cudlog.store.rows import UNSTORED

# Faults of a channel whose spans are in the listening state.
NOISE_ONLY = "noise only"
NO_CHEWING = "no chewing"

# By span state or signal fault. Importing audio.microphone for its states would slow `status`.
FAULT_MESSAGES = {
    SILENT: "Check the microphone's plug, and that it is not muted in alsamixer.",
    SATURATED: "Lower the gain in alsamixer, and check for a wet or shorted cable.",
    NOISE_ONLY: "The input has only steady noise. Check the capsule's plug and its cable.",
    NO_CHEWING: "No chewing was heard for hours. Check the cow, the halter and the capsule.",
    "absent": "The input cannot be opened. Check its plug, and the config key device.",
    "frozen": "The input is open but delivers no audio. Check its cable and the power supply.",
    "crashed": "The capture process crashed. Replug the microphone; dmesg shows driver errors.",
    "overflow": "The capture buffer overran, so the driver dropped samples. "
    "Stop other programs that load the CPU or the USB bus.",
    "backlog": "The daemon fell over 20 s behind its input. "
    "Check the SD card's speed, and the model's CPU load with cudlog bench.",
    UNSTORED: "The database was not writable, and the buffer in memory filled. Free some space.",
}
LOSS_STATES = ("overflow", "backlog", UNSTORED)
"""The span states in which the microphone works, but its audio is lost."""
COMMIT_FAILED = "commit failed"
"""The `state` of a recorded fault in the database, which no span can describe."""

_FILE_SUFFIX = ".cudlog-fault"
_WARNINGS_FILE_SUFFIX = ".cudlog-warnings"


class DaemonWarnings(msgspec.Struct, frozen=True):
    """Faults that do not stop logging. Their file remains until the daemon starts again."""

    signal_faults: dict[int, str] = {}
    """NOISE_ONLY or NO_CHEWING, by channel."""
    audio_error: str = ""
    """The reason why `audio_mb` has no effect."""


def write_warnings(database_path: Path, warnings: DaemonWarnings) -> None:
    """Record `warnings` for `status`. It never fails."""
    path = append_suffix(database_path, _WARNINGS_FILE_SUFFIX)
    with suppress(OSError):
        path.unlink(missing_ok=True)
        if warnings != DaemonWarnings():
            path.write_bytes(msgspec.json.encode(warnings))


def read_warnings(database_path: Path) -> DaemonWarnings:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = append_suffix(database_path, _WARNINGS_FILE_SUFFIX).read_bytes()
        return msgspec.json.decode(content, type=DaemonWarnings)
    return DaemonWarnings()


def write_fault(database_path: Path, state: str, message: str) -> None:
    """Record the message of the current fault, or with "" that there is none. It never fails."""
    path = append_suffix(database_path, _FILE_SUFFIX)
    with suppress(OSError):
        path.unlink(missing_ok=True)
        if message:
            path.write_text(f"{state}\n{message}", encoding="utf-8", errors="replace")


def read_fault(database_path: Path, state: str) -> str:
    """Return the recorded message if it was recorded for `state`, and otherwise ""."""
    with suppress(OSError):
        text = append_suffix(database_path, _FILE_SUFFIX).read_text("utf-8", "replace")
        recorded_state, _, message = text.partition("\n")
        if recorded_state == state:
            return message
    return ""
