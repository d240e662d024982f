"""Signing each device's deployment, and writing it to that device's directory in the inbox."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cudlog.errors import ConfigError, OutputError
from cudlog.formats.text import format_name_list
from cudlog_herd.fleet.deployment import (
    Deployment,
    check_deployable_keys,
    format_deployment_name,
    parse_deployment_name,
    sign_deployment,
)
from cudlog_herd.fleet.directory import FleetDirectory
from cudlog_herd.fleet.settings import SettingValue
from cudlog_herd.formats.inbox import OWNER_FILE_NAME, format_directory_name
from cudlog_herd.sync.destinations import Destination

_HISTORY_FILE_NAME = "deployments.json"


class _Change(msgspec.Struct, frozen=True):
    """One run of `cudlog deploy`."""

    serial: int
    names: list[str]
    """Empty for every device, including those that are provisioned later."""
    settings: dict[str, str | int | bool | None]
    """None restores the card's own value."""
    model: str | None
    """A directory in the fleet directory."""


@dataclass(frozen=True)
class Publication:
    name: str
    serial: int
    model: str | None
    settings: dict[str, SettingValue]
    error: str | None


def publish_deployments(
    fleet_path: Path,
    inbox: Destination,
    names: Sequence[str],
    settings: Mapping[str, SettingValue | None],
    model: str | None,
) -> list[Publication]:
    """Record the change, and write the deployment of each of `names`, or else of every device.

    Without `settings` and `model`, the latest deployments are written again.
    """
    fleet = FleetDirectory.open(fleet_path)
    check_deployable_keys(settings)
    active_names = [name for name in fleet.list_names() if fleet.read_device_key(name)]
    for name in names:
        if name not in active_names:
            raise ConfigError(f"--name is {name!r}. Give one of: {format_name_list(active_names)}.")
    history = _read_history(fleet)
    if settings or model:
        # The time keeps serial numbers rising if the fleet directory is restored from a backup.
        serial = max(int(time.time()), history[-1].serial + 1 if history else 0)
        history.append(_Change(serial, list(names), dict(settings), _store_model(fleet, model)))
    publications = []
    previous_umask = os.umask(0o022)  # each device reads its file under another account
    try:
        for name in dict.fromkeys(names or active_names):
            if changes := _select_changes(history, name):
                publications.append(_publish_changes(fleet, inbox, name, changes))
    finally:
        os.umask(previous_umask)
        if any(not publication.error for publication in publications):
            fleet.write_json(_HISTORY_FILE_NAME, history)
    if not publications:
        raise ConfigError("There is nothing to deploy, or no device. Give --model or --set.")
    return publications


def read_last_superseded_serial(fleet: FleetDirectory, name: str) -> int:
    """Return a serial number that is just below that of the device's latest deployment, or 0."""
    changes = _select_changes(_read_history(fleet), name)
    return changes[-1].serial - 1 if changes else 0


def _read_history(fleet: FleetDirectory) -> list[_Change]:
    return fleet.read_json(_HISTORY_FILE_NAME, list[_Change]) or []


def _select_changes(history: Sequence[_Change], name: str) -> list[_Change]:
    return [change for change in history if not change.names or name in change.names]


def _store_model(fleet: FleetDirectory, model: str | None) -> str | None:
    """Verify a bundle and copy it, so that later deployments do not depend on the original."""
    if not model:
        return None
    # Imported on use: they load NumPy, which `cudlog provision` does not need.
    from cudlog.recognition.bundle import save_bundle
    from cudlog.recognition.installation import verify_bundle

    bundle = verify_bundle(model)
    save_bundle(bundle, fleet.path / (directory := f"models/{bundle.checksum[:8]}"))
    return directory


def _publish_changes(
    fleet: FleetDirectory, inbox: Destination, name: str, changes: Sequence[_Change]
) -> Publication:
    values = {key: value for change in changes for key, value in change.settings.items()}
    settings = {key: value for key, value in values.items() if value is not None}
    serial, identity, model_files = changes[-1].serial, None, {}
    if model := next((change.model for change in reversed(changes) if change.model), None):
        from cudlog.recognition.bundle import MANIFEST_FILE_NAME, load_bundle

        bundle = load_bundle(fleet.path / model)
        manifest = (bundle.directory / MANIFEST_FILE_NAME).read_bytes()
        identity, model_files = bundle.identity, bundle.files | {MANIFEST_FILE_NAME: manifest}
    deployment = Deployment(name, serial, settings, model_files)
    files = {format_deployment_name(serial): sign_deployment(deployment, fleet.signing_key_path)}
    try:
        directory = format_directory_name(name)
        if OWNER_FILE_NAME in (existing := inbox.list_files(directory)):
            existing = inbox.list_files(directory := f"{directory}/{directory}")
        obsolete_names = filter(parse_deployment_name, existing.keys() - files.keys())
        inbox.write_files(directory, files, obsolete_names)
    except (OutputError, OSError) as error:
        return Publication(name, serial, identity, settings, str(error))
    return Publication(name, serial, identity, settings, None)
