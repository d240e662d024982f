"""One run of `cudlog push`: time, parcels, a new deployment, the status record, and then clips."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cudlog.config import Config
from cudlog.daemon.retention import list_clips_to_push
from cudlog.diagnostics.status_record import build_status_record
from cudlog.errors import CudlogError, DataError, StoreError
from cudlog.store.clock_correction import Boot, read_boots
from cudlog.store.identity import read_provisioned_name, resolve_device_name
from cudlog.store.locking import get_marker_path
from cudlog.store.rows import MICROPHONE
from cudlog.system.atomic_write import write_durably
from cudlog_herd.fleet import deployment, deployment_state, server_time
from cudlog_herd.formats import device_report
from cudlog_herd.formats.device_report import DeploymentOutcome, DeploymentResult
from cudlog_herd.formats.inbox import REPORT_FILE_NAME, format_directory_name
from cudlog_herd.sync.destinations import Destination, SftpDestination
from cudlog_herd.sync.push import PushResult, push_clips, push_database

_MAX_DOWNLOAD_COUNT = 3  # more than one, so that a forged file does not hide an authentic one


@dataclass
class DevicePush:
    parcels: PushResult = field(default_factory=PushResult)
    clip_file_count: int = 0
    is_clock_confirmed: bool = False
    clock_error: str | None = None
    deployment: DeploymentResult | None = None
    """Set if this push downloaded or refused one."""
    warnings: list[str] = field(default_factory=list)
    errors: list[CudlogError] = field(default_factory=list)
    """The faults of this device that did not stop the push."""


def push_device(config: Config, config_path: Path, destination: Destination) -> DevicePush:
    """Raises OutputError or OSError if `destination` fails."""
    result, name = DevicePush(), resolve_device_name(config.db)
    try:
        boots = read_boots(config.db)
    except StoreError:
        if not get_marker_path(config.db).exists():  # no daemon has used this path
            raise
        boots = []
    if boots and all(boot.clock.device != name for boot in boots) and not _is_provisioned(config):
        # The database is from another machine, whose state and uptime are not known here.
        result.parcels = push_database(config.db, destination)
        result.errors += result.parcels.errors
        return result

    directory, origin_utc, only_device = format_directory_name(name), None, ""
    sizes = destination.list_files(directory)
    if isinstance(destination, SftpDestination):  # a local file would have this machine's time
        only_device = read_provisioned_name(config.db)
        if origin_utc := server_time.measure_origin_utc(destination, directory):
            _confirm_clock(config, origin_utc, destination.server.rpartition("@")[2], result)
    try:
        result.parcels = push_database(config.db, destination, only_device)
        result.errors += result.parcels.errors
    except StoreError as error:
        result.errors.append(error)
    result.warnings += [
        f"What was logged as {device} is not pushed to the server. Sync it from the SD card."
        for device in sorted(result.parcels.omitted_devices)
    ]
    state = None
    try:
        state = deployment_state.read_deployment_state(config)
    except StoreError as error:
        result.warnings.append(str(error))
    if state and not deployment_state.get_pending_path(config).exists():
        signers_path = config_path.with_name(deployment_state.ALLOWED_SIGNERS_FILE_NAME)
        result.deployment = _fetch_deployment(
            config, destination, sizes, signers_path, state.last_serial
        )
    report = _create_report(config, result, origin_utc, state.result if state else None)
    destination.write_files(directory, {REPORT_FILE_NAME: msgspec.json.encode(report)}, ())
    result.clip_file_count = push_clips(list_clips_to_push(config), destination, name)
    return result


def _is_provisioned(config: Config) -> bool:
    return bool(read_provisioned_name(config.db))


def _confirm_clock(config: Config, origin_utc: float, server: str, result: DevicePush) -> None:
    try:
        result.is_clock_confirmed = server_time.confirm_current_boot(config.db, origin_utc, server)
    except DataError as error:
        result.clock_error = str(error)
    except (StoreError, OSError) as error:
        result.warnings.append(f"The server's time was not stored. {error}")


def _fetch_deployment(
    config: Config,
    destination: Destination,
    sizes: Mapping[str, int],
    signers_path: Path,
    last_serial: int,
) -> DeploymentResult | None:
    """Make the newest authentic deployment the pending one. Any other file changes nothing."""
    device, refusal = resolve_device_name(config.db), None
    serials = {name: deployment.parse_deployment_name(name) or 0 for name in sizes}
    names = sorted((name for name in sizes if serials[name] > last_serial), key=serials.__getitem__)
    for name in names[::-1][:_MAX_DOWNLOAD_COUNT]:
        message = f"It is larger than {deployment.MAX_DEPLOYMENT_BYTES // 10**6} MB."
        if sizes[name] <= deployment.MAX_DEPLOYMENT_BYTES:
            message = "The device cannot read it. Check its permissions."
            for path in destination.fetch_files(format_directory_name(device), [name]):
                try:
                    serial = deployment.read_deployment(
                        path, signers_path, device, last_serial
                    ).serial
                    write_durably(deployment_state.get_pending_path(config), path.read_bytes())
                except (CudlogError, OSError) as error:
                    message = str(error)
                else:
                    return DeploymentResult(serial, DeploymentOutcome.PENDING)
        refusal = refusal or DeploymentResult(serials[name], DeploymentOutcome.REFUSED, message)
    return refusal


def _create_report(
    config: Config, result: DevicePush, origin_utc: float | None, previous: DeploymentResult | None
) -> device_report.DeviceReport:
    status = build_status_record(config)
    boots: list[Boot] = []
    with suppress(StoreError):
        boots = [boot for boot in read_boots(config.db) if boot.clock.source == MICROPHONE]
    records = [
        device_report.create_boot_record(b) for b in boots if b.clock.device == status.device
    ]
    # A deployment that is tried again keeps the reason for that.
    is_repeated = previous and result.deployment == msgspec.structs.replace(previous, message="")
    return device_report.DeviceReport(
        msgspec.structs.replace(status, warnings=status.warnings + result.warnings),
        origin_utc and origin_utc + status.uptime_s,
        result.clock_error,
        previous if is_repeated else result.deployment or previous,
        records[-device_report.MAX_REPORTED_BOOTS :],
    )
