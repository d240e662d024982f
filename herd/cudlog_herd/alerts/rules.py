"""An animal's evaluation, and the drops of episodes, as plain records. Times are Unix seconds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from cudlog_herd.alerts import drops
from cudlog_herd.alerts.drops import ACTIVITIES as ACTIVITIES
from cudlog_herd.alerts.episodes import Episode
from cudlog_herd.alerts.tracking import LatestStatistics


@dataclass(frozen=True, slots=True)
class ActivityReading:
    """One activity of one animal, in 24 hours. NaN is unknown."""

    observed_min: float
    expected_min: float
    """The baseline for the observed hours."""
    baseline_min: float
    """The baseline for a complete day. It is frozen during an episode."""
    sd: float = math.nan
    """The standard deviation of the logarithm of the ratio."""

    @property
    def change(self) -> float:
        return self.observed_min / self.expected_min - 1


@dataclass(frozen=True)
class ActivityDrop:
    """One activity of an episode. The values describe the 24 hours before `measured_s`."""

    activity: str
    start_s: float
    end_s: float | None
    measured_s: float
    reading: ActivityReading
    listened_h: float
    group_change: float
    below_baseline_count: int = 0
    """For a group, as is `animal_count`."""
    animal_count: int = 0
    lowest_change: float | None = None
    """Over the whole episode."""


class DataShortage(Enum):
    """Why an animal cannot be assessed, so that the absence of an alert is not informative."""

    NO_RECENT_DATA = auto()
    LOW_COVERAGE = auto()
    SHORT_BASELINE = auto()
    LOW_BASELINE = auto()


@dataclass(frozen=True)
class AnimalEvaluation:
    """An animal's state in its last 24 hours of data."""

    shortage: DataShortage | None
    listened_h: float = 0.0
    """Excludes time with the halter off."""
    baseline_days: int = 0
    readings: dict[str, ActivityReading] = field(default_factory=dict)


def evaluate_animal(
    latest: LatestStatistics, index: int, episode: Episode | None
) -> AnimalEvaluation:
    """Evaluate the animal at `index`, whose open episode is `episode`."""
    listened_h, baseline_days = float(latest.listened_h[index]), int(latest.baseline_days[index])
    baselines_min = episode.baseline_min if episode else latest.baseline_min[:, index].tolist()
    columns = (values[:, index].tolist() for values in (latest.day_min, latest.fraction, latest.sd))
    readings = {
        activity: _create_reading(baseline_min, *values)
        for activity, baseline_min, *values in zip(
            ACTIVITIES, baselines_min, *columns, strict=False
        )
    }
    shortage = None
    if listened_h < drops.MIN_ASSESSED_LISTENED_H:
        shortage = DataShortage.LOW_COVERAGE
    elif baseline_days < drops.MIN_BASELINE_DAYS:
        shortage = DataShortage.SHORT_BASELINE
    elif any(math.isnan(reading.baseline_min) for reading in readings.values()):
        shortage = DataShortage.LOW_BASELINE
    return AnimalEvaluation(shortage, listened_h, baseline_days, readings)


def iter_drops(episode: Episode) -> Iterator[ActivityDrop]:
    """Yield each activity with its latest values or, if it has ended, with its first."""
    for index, drop in sorted(episode.drops.items()):
        hour = drop.latest if drop.end_s is None else drop.first
        yield ActivityDrop(
            ACTIVITIES[index],
            episode.start_s,
            drop.end_s,
            hour.time_s,
            _create_reading(hour.baseline_min[index], hour.day_min[index], hour.fraction[index]),
            hour.listened_h,
            hour.group_change[index],
            hour.below_baseline_count[index],
            hour.animal_count[index],
            drop.lowest_change,
        )


def _create_reading(
    baseline_min: float, day_min: float, fraction: float, sd: float = math.nan
) -> ActivityReading:
    return ActivityReading(day_min * fraction, baseline_min * fraction, baseline_min, sd)
