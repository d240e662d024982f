import json
import sys
from dataclasses import replace

import pytest

from cudlog import load_bundle
from cudlog.config import Config
from cudlog.errors import ModelError
from cudlog.recognition.bundle import save_bundle
from cudlog.recognition.installation import load_active_bundle
from support.cli import assert_cli_error, run_cli
from support.device import log_samples, query_database, simulate_grazing
from support.environment import require

require(sys.platform != "win32", "needs Linux or macOS")


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db")


@pytest.fixture
def broken_bundle(tmp_path):
    """Its checksum is valid, but its network is truncated."""
    bundle = load_bundle("default")
    save_bundle(replace(bundle, network=bundle.network[:5000]), tmp_path / "broken")
    return tmp_path / "broken"


@pytest.fixture(scope="module")
def installed_config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("device")
    save_bundle(replace(load_bundle("default"), name="custom"), directory / "usb")
    run_cli("models", "--db", directory / "cow.db", "--install", directory / "usb", check=True)
    (directory / "usb" / "detector.tflite").unlink()
    return Config(db=directory / "cow.db")


@pytest.mark.slow
def test_daemon_runs_installed_bundle(installed_config):
    log_samples(installed_config, simulate_grazing(10))
    [(model,)] = query_database(installed_config.db, "SELECT model FROM streams")
    assert model.startswith("custom@")


@pytest.mark.slow
def test_list_marks_installed_bundle(installed_config):
    result = run_cli("models", "--db", installed_config.db, "--format", "JSON", check=True)
    rows = json.loads(result.stdout)
    assert [row["name"] for row in rows if row["in_service"]] == ["custom"]
    assert " ".join(rows[0]) == "name identity in_service kinds kb event_f1 cpu_ms_per_s"


@pytest.mark.slow
def test_failed_install_keeps_active_bundle(installed_config, broken_bundle):
    result = run_cli("models", "--db", installed_config.db, "--install", broken_bundle)
    assert_cli_error(result, "does not run")
    assert load_active_bundle(installed_config).name == "custom"


def test_install_rejects_wrong_checksum(config, broken_bundle):
    (broken_bundle / "detector.tflite").write_bytes(b"changed")
    assert_cli_error(run_cli("models", "--db", config.db, "--install", broken_bundle), "checksum")
    assert load_active_bundle(config).name == "default"


def test_broken_bundle_fails_before_database_is_created(config, broken_bundle):
    with pytest.raises(ModelError):
        log_samples(Config(db=config.db, model=str(broken_bundle)), simulate_grazing(10))
    assert not config.db.exists()


def test_install_is_rejected_while_config_names_model(tmp_path):
    (tmp_path / "c.toml").write_text('model = "default"')
    result = run_cli("models", "--config", "c.toml", "--install", "default", cwd=tmp_path)
    assert_cli_error(result, "Remove that line")
