"""Trying a pending deployment on the device, and rolling it back unless the daemon listens.

Usage: python -m cudlog_herd.fleet.activation CONFIG

cudlog-deploy.service runs it as the service's user, so nothing in a deployment reaches root. The
restore point is stored before any change and the pending file is deleted last, so the next boot
completes a run that a power cut interrupted.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from cudlog.config import Config, load_config
from cudlog.daemon.faults import NO_CHEWING, NOISE_ONLY
from cudlog.diagnostics.status import STOPPED
from cudlog.diagnostics.status_record import build_status_record
from cudlog.errors import CudlogError, FormatError
from cudlog.movements import LISTENING
from cudlog.recognition.bundle import load_bundle
from cudlog.recognition.installation import (
    get_installed_directory_name,
    install_bundle,
    load_active_bundle,
    restore_installed_bundle,
)
from cudlog.store.identity import resolve_device_name
from cudlog.store.rows import STARTING
from cudlog.system.atomic_write import write_durably
from cudlog_herd.fleet.deployment import Deployment, read_deployment
from cudlog_herd.fleet.deployment_state import (
    ALLOWED_SIGNERS_FILE_NAME,
    DeploymentState,
    RestorePoint,
    get_pending_path,
    read_deployment_state,
    write_deployment_state,
)
from cudlog_herd.formats.device_report import DeploymentOutcome, DeploymentResult

_START_TIMEOUT_S = 180  # start-up reads the whole database
_STABLE_S = 30  # three commits
_MAX_FAULT_S = 60  # several attempts to open the microphone; a longer trial only loses data
_POLL_S = 5
_MAX_ATTEMPT_COUNT = 2  # a battery change can interrupt one; a second suggests that the board hangs
_LISTENING_STATES = (LISTENING, NOISE_ONLY, NO_CHEWING)


class DaemonService:
    """The daemon under systemd. Its own user can end it, and systemd then starts it again."""

    def __init__(self, config: Config, sleep: Callable[[float], None] = time.sleep) -> None:
        self._config, self._sleep = config, sleep

    def read_state(self) -> str:
        return build_status_record(self._config).state

    def read_process_id(self) -> int:
        """Return 0 if the daemon is not running."""
        command = ["systemctl", "show", "--property=MainPID", "--value", "cudlog.service"]
        return int(subprocess.run(command, capture_output=True).stdout.strip() or 0)

    def restart(self) -> int:
        """End the daemon, and return the process ID that it had."""
        if process_id := self.read_process_id():
            with suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGTERM)
        return process_id

    def find_restart_fault(self) -> str | None:
        """Restart the daemon. Return None once one new process has listened for _STABLE_S."""
        old_id, stable_id, stable_s, fault_s, state = self.restart(), 0, 0, 0, ""
        for _ in range(0, _START_TIMEOUT_S + _STABLE_S, _POLL_S):
            self._sleep(_POLL_S)
            process_id, state = self.read_process_id(), self.read_state()
            if process_id in (0, old_id) or state in (STOPPED, STARTING):
                stable_id = 0
            elif state not in _LISTENING_STATES:
                stable_id, fault_s = 0, fault_s + _POLL_S
                if fault_s >= _MAX_FAULT_S:
                    break
            elif process_id != stable_id:
                stable_id, stable_s = process_id, 0
            elif (stable_s := stable_s + _POLL_S) >= _STABLE_S:
                return None
        return f"The daemon did not listen for {_STABLE_S} s. Its last state was {state!r}."


def activate_pending_deployment(
    config_path: Path, service: DaemonService | None = None
) -> DeploymentResult | None:
    """Return None if no deployment is pending."""
    config = load_config(config_path)
    pending_path, state = get_pending_path(config), read_deployment_state(config)
    if state is None or not pending_path.exists():
        return None
    service = service or DaemonService(config)
    if state.restore_point:
        _apply_restore_point(config, state.restore_point, service)
    signers_path = config_path.with_name(ALLOWED_SIGNERS_FILE_NAME)
    name, last_serial = resolve_device_name(config.db), state.last_serial
    try:
        deployment = read_deployment(pending_path, signers_path, name, last_serial)
    except FormatError:  # it already has a result, or the next push downloads it again
        result = state.result
    else:
        result = _try_deployment(config, deployment, state, service)
        if result.outcome != DeploymentOutcome.PENDING:
            last_serial = result.serial
    write_deployment_state(config, DeploymentState(last_serial, result))
    pending_path.unlink()
    return result


def _try_deployment(
    config: Config, deployment: Deployment, state: DeploymentState, service: DaemonService
) -> DeploymentResult:
    serial, settings_path = deployment.serial, config.deployed_settings_path
    if state.attempt_count >= _MAX_ATTEMPT_COUNT:
        message = f"The device restarted during each of {state.attempt_count} attempts."
        return DeploymentResult(serial, DeploymentOutcome.ROLLED_BACK, message)
    was_listening = service.read_state() in _LISTENING_STATES
    restore_point = RestorePoint(
        settings_path.read_bytes() if settings_path.exists() else None,
        get_installed_directory_name(config),
    )
    pending = DeploymentResult(serial, DeploymentOutcome.PENDING)
    write_deployment_state(
        config, DeploymentState(state.last_serial, pending, restore_point, state.attempt_count + 1)
    )
    try:
        _install_model(config, deployment)
        write_durably(settings_path, msgspec.json.encode(deployment.settings))
    except (CudlogError, OSError) as error:
        _apply_restore_point(config, restore_point, None)
        return DeploymentResult(serial, DeploymentOutcome.REFUSED, str(error))
    if not (fault := service.find_restart_fault()):
        return DeploymentResult(serial, DeploymentOutcome.APPLIED)
    _apply_restore_point(config, restore_point, service)
    if was_listening:
        return DeploymentResult(serial, DeploymentOutcome.ROLLED_BACK, fault)
    message = f"{fault} It was not listening before either, so the next push tries again."
    return DeploymentResult(serial, DeploymentOutcome.PENDING, message)


def _install_model(config: Config, deployment: Deployment) -> None:
    if not deployment.model_files:
        return
    with tempfile.TemporaryDirectory(prefix="cudlog-") as directory:
        for name, content in deployment.model_files.items():
            Path(directory, name).write_bytes(content)
        checksum = load_bundle(directory).checksum
        with suppress(CudlogError):  # a deployment can replace a damaged model
            if load_active_bundle(config).checksum == checksum:
                return
        install_bundle(config, directory)


def _apply_restore_point(
    config: Config, restore_point: RestorePoint, service: DaemonService | None
) -> None:
    if restore_point.settings_json is None:
        config.deployed_settings_path.unlink(missing_ok=True)
    else:
        write_durably(config.deployed_settings_path, restore_point.settings_json)
    restore_installed_bundle(config, restore_point.model_directory_name)
    if service:
        service.restart()


if __name__ == "__main__":
    try:
        print(activate_pending_deployment(Path(sys.argv[1])) or "No deployment is pending.")
    except (CudlogError, OSError) as error:
        sys.exit(str(error))
