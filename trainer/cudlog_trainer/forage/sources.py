"""Loads a study from a table of measures, or from a directory of labelled recordings."""

from collections.abc import Sequence
from pathlib import Path

from cudlog.errors import ConfigError
from cudlog_trainer.data.factors import WarningCallback
from cudlog_trainer.forage.study import ForageStudy, read_study


def load_study(
    source: Path,
    factors_path: Path | None,
    factor_names: Sequence[str],
    emit_warning: WarningCallback,
    threshold: float | None = None,
    channel: int | None = None,
) -> ForageStudy:
    """Measure the recordings of `source` if it has a factors table; otherwise read its measures."""
    if source.is_dir() and not factors_path:
        paths_by_name = {path.name.lower(): path for path in source.iterdir()}
        # factors.csv has priority, so that saved measures never hide newer recordings.
        if not (factors_path := paths_by_name.get("factors.csv")):
            if "features.csv" not in paths_by_name:
                raise ConfigError(
                    f"{source} contains neither features.csv nor factors.csv. Add a factors.csv "
                    "with a row for each recording, under a header such as: "
                    "recording,species,height"
                )
            source = paths_by_name["features.csv"]
    if factors_path and source.is_dir():
        from cudlog_trainer.forage.measurement import measure_study  # scipy.signal loads slowly

        return measure_study(source, factors_path, factor_names, emit_warning, threshold, channel)
    if factors_path or threshold or channel:
        raise ConfigError(
            f"--factors, --threshold and --channel apply to audio, and {source} is not a directory "
            "of recordings. Leave them out, or give such a directory and --factors."
        )
    return read_study(source, factor_names, emit_warning)
