"""The deployment file: an OpenSSH signature, followed by the JSON that it signs.

A deployment has all that was ever deployed to one device, so a device that missed one needs only
the latest. It names its device and has a rising serial number, so it cannot be replayed.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from cudlog.config import DEPLOYABLE_KEYS, parse_settings
from cudlog.errors import ConfigError, FormatError
from cudlog_herd.fleet import openssh
from cudlog_herd.formats.inbox import DEPLOYMENT_SUFFIX

MAX_DEPLOYMENT_BYTES = 16_000_000  # the largest shipped bundle needs under 1 MB
_SIGNATURE_END = b"-----END SSH SIGNATURE-----\n"
_MAX_SIGNATURE_BYTES = 10_000
_NAME_PATTERN = re.compile(rf"([0-9]{{1,18}}){re.escape(DEPLOYMENT_SUFFIX)}")
_MODEL_FILE_PATTERN = re.compile(r"[a-z]+\.(json|npz|tflite)")


class Deployment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    device: str
    serial: int
    settings: dict[str, str | int | bool]
    model_files: dict[str, bytes]
    """The files of a bundle, by name. If there are none, the device keeps its model."""


def format_deployment_name(serial: int) -> str:
    return f"{serial}{DEPLOYMENT_SUFFIX}"


def parse_deployment_name(name: str) -> int | None:
    """Return the serial number, or None if `name` is not from `format_deployment_name`."""
    return int(match[1]) if (match := _NAME_PATTERN.fullmatch(name)) else None


def check_deployable_keys(settings: Mapping[str, object]) -> None:
    for key in settings:
        if key not in DEPLOYABLE_KEYS:
            raise ConfigError(
                f"The key {key!r} cannot be deployed. Use cudlog provision for it, or give one "
                f"of: {', '.join(DEPLOYABLE_KEYS)}."
            )


def sign_deployment(deployment: Deployment, key_path: Path) -> bytes:
    """Return the content of the file. Raises ConfigError if it is too large for a device."""
    content = msgspec.json.encode(deployment)
    if len(content) > MAX_DEPLOYMENT_BYTES - _MAX_SIGNATURE_BYTES:
        raise ConfigError(
            f"The deployment has {len(content) / 1e6:.0f} MB, and devices accept "
            f"{MAX_DEPLOYMENT_BYTES // 10**6} MB. Use a smaller model."
        )
    return openssh.sign_content(content, key_path) + content


def read_deployment(
    path: Path, allowed_signers_path: Path, device: str, last_serial: int
) -> Deployment:
    """Raises FormatError unless the file is authentic, valid, for `device` and newer."""
    with path.open("rb") as file:
        signature, end, content = file.read(MAX_DEPLOYMENT_BYTES).partition(_SIGNATURE_END)
    try:
        openssh.verify_signature(content, signature + end, allowed_signers_path)
    except openssh.OpenSshError as error:
        raise FormatError("It is incomplete, or the fleet's key did not sign it.") from error
    try:
        deployment = msgspec.json.decode(content, type=Deployment)
        check_deployable_keys(parse_settings(deployment.settings))
    except (ConfigError, ValueError, msgspec.DecodeError) as error:
        raise FormatError(f"This version of cudlog cannot apply it: {error}") from error
    if deployment.device != device:
        raise FormatError(f"It was signed for {deployment.device}.")
    if deployment.serial <= last_serial:
        raise FormatError(f"It is a copy of the earlier deployment {deployment.serial}.")
    if not all(map(_MODEL_FILE_PATTERN.fullmatch, deployment.model_files)):
        raise FormatError("Its model has an invalid file name.")
    return deployment
