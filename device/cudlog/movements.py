"""Recognition results. Times are seconds from the first sample of a stream."""

from dataclasses import dataclass, field

BITE = "bite"
CHEW = "chew"
CHEW_BITE = "chew-bite"
UNKNOWN = "unknown"
# Both kinds sever forage, so both count in bite rate and intake.
BITING_KINDS = frozenset({BITE, CHEW_BITE})

# Span states. Every state except LISTENING is a reason for unobserved time.
LISTENING = "listening"
SILENT = "silent"
SATURATED = "saturated"


@dataclass(frozen=True, slots=True)
class JawMovement:
    """One cycle of the jaw."""

    start_s: float
    duration_s: float
    kind: str
    confidence: float
    """The probability that this is a movement of this kind, 0 to 1."""
    energy_db: float
    """10 log10 of the time integral of the squared signal (full scale is 1), in seconds."""
    spectral_ratio_db: float | None = None
    """Power at 300 to 1,200 Hz over power at 2 to 3.5 kHz. None if it was not measured."""

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s


@dataclass(frozen=True, slots=True)
class Span:
    """An interval of a stream that has one state."""

    start_s: float
    end_s: float
    state: str
    level_db: float | None = None
    """Mean power in dB of full scale; None for digital silence or missing audio."""


@dataclass(frozen=True, slots=True)
class Heard:
    """The movements and spans finalised by one recogniser call, in time order.

    The spans of successive calls cover the stream without gaps or overlaps.
    """

    movements: list[JawMovement] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    def extend(self, later: Heard) -> None:
        """Append the results of a later call."""
        self.movements.extend(later.movements)
        self.spans.extend(later.spans)
