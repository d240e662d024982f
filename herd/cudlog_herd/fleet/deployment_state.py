"""A device's record of its deployments, in the directory of the deployed settings."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cudlog.config import Config
from cudlog.errors import StoreError
from cudlog.system.atomic_write import write_durably
from cudlog_herd.formats.device_report import DeploymentResult

ALLOWED_SIGNERS_FILE_NAME = "allowed_signers"
"""Beside the config file, where only root can write."""


class RestorePoint(msgspec.Struct, frozen=True):
    settings_json: bytes | None
    model_directory_name: str | None


class DeploymentState(msgspec.Struct, frozen=True):
    last_serial: int
    """The highest serial number that has a final result."""
    result: DeploymentResult | None = None
    restore_point: RestorePoint | None = None
    """Set while a deployment is being tried."""
    attempt_count: int = 0
    """The attempts at the pending deployment that have not finished."""


def get_pending_path(config: Config) -> Path:
    """Return the path of the verified file whose presence starts cudlog-deploy.service."""
    return config.deployed_settings_path.with_name("pending")


def read_deployment_state(config: Config) -> DeploymentState | None:
    """Return None on a device that was not provisioned. Raises StoreError for a corrupt file."""
    path = _get_state_path(config)
    try:
        with suppress(FileNotFoundError):
            return msgspec.json.decode(path.read_bytes(), type=DeploymentState)
    except (ValueError, msgspec.DecodeError) as error:
        raise StoreError(f"{path} is damaged ({error}). Provision the card again.") from error
    return None


def write_deployment_state(config: Config, state: DeploymentState) -> None:
    write_durably(_get_state_path(config), msgspec.json.encode(state))


def reset_deployments(config: Config, last_serial: int) -> None:
    """Discard the deployed settings of an earlier identity, which would override the new ones."""
    config.deployed_settings_path.parent.mkdir(exist_ok=True)
    config.deployed_settings_path.unlink(missing_ok=True)
    get_pending_path(config).unlink(missing_ok=True)
    write_deployment_state(config, DeploymentState(last_serial))


def _get_state_path(config: Config) -> Path:
    return config.deployed_settings_path.with_name("state.json")
