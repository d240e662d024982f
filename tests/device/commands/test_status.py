import json
import subprocess
import sys

import pytest

from cudlog.config import Config
from support.cli import assert_cli_error, run_cli
from support.device import generate_chunks, log_events


@pytest.fixture
def path(tmp_path):
    log_events(Config(db=tmp_path / "cow.db"), generate_chunks(10))
    return tmp_path / "cow.db"


def test_json_has_released_keys(path):
    status = json.loads(run_cli("status", "--db", path, "--json").stdout)
    assert " ".join(status).startswith(
        "state device database free_mb undervoltage last_audio_age_s clock model channels warnings"
    )
    expected = "channel animal state level_db listened_min movements gaps_min"
    assert " ".join(status["channels"][0]).startswith(expected)


def test_stopped_device_exits_3(path):
    result = run_cli("status", "--db", path)
    assert (result.returncode, result.stdout.split()[:2]) == (3, ["State", "stopped."])


def test_missing_database_is_error(tmp_path):
    assert_cli_error(run_cli("status", "--db", tmp_path / "a.db"), "no database")


@pytest.mark.slow
def test_status_does_not_import_numpy(path):
    command = [sys.executable, "-X", "importtime", "-m", "cudlog", "status", "--db", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 3
    assert "numpy" not in result.stderr
