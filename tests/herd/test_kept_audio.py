"""A device's live rows and the analysis of its kept audio, in one herd database."""

import numpy as np
import pytest

from cudlog.config import Config
from cudlog.store.identity import resolve_device_name
from support.cli import parse_csv_output, run_cli
from support.device import log_samples, simulate_grazing

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Channels 2 and 4 have the same audio and no animal."""
    directory = tmp_path_factory.mktemp("device")
    channels = {1: "0042", 2: None, 3: "0107", 4: None}
    config = Config(db=directory / "live.db", channels=channels, audio_mb=30, min_free_mb=0)
    log_samples(config, np.column_stack([simulate_grazing(90, seed) for seed in (0, 1, 2, 1)]))
    result = run_cli("analyze", directory / "live-audio", "--db", directory / "analysed.db")
    assert (result.returncode, result.stderr) == (0, "")
    return directory


@pytest.mark.parametrize("assigned_animal", [None, "0500"])
def test_time_counts_once_for_same_animals(directory, tmp_path, assigned_animal):
    def summarise_sources(*names):
        herd_path = tmp_path / f"{'-'.join(names)}.db"
        for name in names:
            run_cli("sync", directory / f"{name}.db", "--herd", herd_path, check=True)
        if assigned_animal:
            device = "--device", resolve_device_name(directory / "live.db"), "--channel", 3
            animal = "--animal", assigned_animal, "--from", "2026-05-01T00:00Z"
            run_cli("assign", "--herd", herd_path, *device, *animal, check=True)
        options = "--tz", "UTC", "--min-coverage", 0, "--format", "csv"
        rows = parse_csv_output(run_cli("summary", herd_path, *options))
        return [(row["animal"], row["listened_min"], row["jaw_movements"]) for row in rows]

    expected = summarise_sources("live")
    assert [float(row[1]) for row in expected] == [1.5] * 4
    assert summarise_sources("analysed") == summarise_sources("analysed", "live") == expected
