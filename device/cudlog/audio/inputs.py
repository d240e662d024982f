"""Audio inputs, and selecting one by name or address.

ALSA card numbers can change at every boot, so neither a name nor an address contains one.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cudlog.errors import AudioError
from cudlog.formats.text import format_name_list

_SYSFS_SOUND_DIRECTORY = Path("/sys/class/sound")
_HARDWARE_SUFFIX = re.compile(r"\s*\(?(?:plug)?hw:(?P<card>\d+)(?:,(?P<device>\d+))?\)?\s*$")
# For example .../3f980000.usb/usb1/1-1/1-1.2/1-1.2:1.0. The bus number, 1, can change at boot.
_USB_PATH = re.compile(r"/(?P<controller>[^/]+)/usb\d+/.*\d+-(?P<port>[\d.]+):")
_USB_PREFIX = "usb-"


class AudioInput(NamedTuple):
    name: str
    max_channel_count: int
    default_sample_rate: int
    is_hardware: bool
    """True for a sound card, False for an ALSA alias such as `default`."""
    address: str
    """The USB port or ALSA card ID, a comma, and the PCM device number. Empty for an alias."""

    @property
    def is_usb(self) -> bool:
        return self.address.startswith(_USB_PREFIX)

    @property
    def qualified_name(self) -> str:
        return f"{self.name} [{self.address}]" if self.address else self.name


def describe_input(
    portaudio_name: str,
    max_channel_count: int,
    default_sample_rate: float,
    sysfs_directory: Path = _SYSFS_SOUND_DIRECTORY,
) -> AudioInput:
    """Convert PortAudio's description of a device, such as "USB Audio: - (hw:1,0)"."""
    address = ""
    if suffix := _HARDWARE_SUFFIX.search(portaudio_name):
        address = _read_address(sysfs_directory / f"card{suffix['card']}", suffix["device"] or "0")
    name = _HARDWARE_SUFFIX.sub("", portaudio_name)
    return AudioInput(name, max_channel_count, round(default_sample_rate), bool(suffix), address)


def _read_address(card_directory: Path, device_number: str) -> str:
    # Identical USB cards get their IDs in order of detection, so only the port identifies them.
    if usb_path := _USB_PATH.search(str(card_directory.resolve())):
        return f"{_USB_PREFIX}{usb_path['controller']}-{usb_path['port']},{device_number}"
    try:
        return f"{(card_directory / 'id').read_text().strip()},{device_number}"
    except OSError:
        return ""


def select_input(
    inputs: Sequence[AudioInput],
    device: str | None,
    channel_count: int | None = None,
    *,
    exact: bool = False,
) -> AudioInput:
    """Return the only input that matches `device`.

    `device` is a name, an address, a qualified name or, unless `exact`, whole words from a name.
    None matches the USB inputs, or else the sound cards, or else every input.
    Raises AudioError if not exactly one input matches, or it has under `channel_count` channels.
    """
    if not inputs:
        requested = f" for device {device!r}" if device else ""
        raise AudioError(
            f"No audio input is available{requested}. "
            "Plug the microphone in, and stop any program that uses it."
        )
    matches = _match_default(inputs) if device is None else _match_device(inputs, device, exact)
    names = format_name_list([repr(get_unique_name(inputs, item)) for item in matches or inputs])
    if not matches:
        raise AudioError(
            f"No audio input matches device {device!r}. Plug it in, or use one of: {names}."
        )
    if len(matches) > 1:
        cause = f"Several audio inputs match device {device!r}"
        raise AudioError(
            f"{cause if device else 'There are several audio inputs'}: {names}. "
            "Set --device to a name or address from `cudlog devices`."
        )
    [selected] = matches
    if (channel_count or 1) > selected.max_channel_count:
        raise AudioError(
            f"{selected.name!r} has no channel {channel_count}, only "
            f"{selected.max_channel_count}. Correct [channels] in the config."
        )
    return selected


def get_unique_name(
    inputs: Sequence[AudioInput], audio_input: AudioInput, device: str | None = None
) -> str:
    """Return the name, qualified if another input has it too or if `device` gave the address."""
    is_shared = sum(other.name == audio_input.name for other in inputs) > 1
    is_addressed = device is not None and _has_address(audio_input, device.casefold())
    return audio_input.qualified_name if is_shared or is_addressed else audio_input.name


def _match_default(inputs: Sequence[AudioInput]) -> Sequence[AudioInput]:
    # USB comes first: a Jetson lists about 20 internal inputs that have no microphone.
    usb_inputs = [item for item in inputs if item.is_usb]
    return usb_inputs or [item for item in inputs if item.is_hardware] or inputs


def _match_device(inputs: Sequence[AudioInput], device: str, exact: bool) -> list[AudioInput]:
    query = _HARDWARE_SUFFIX.sub("", device).casefold()
    if not query:
        return []
    matches = [
        item for item in inputs if query == item.name.casefold() or _has_address(item, query)
    ]
    if matches or exact:
        return matches
    whole_words = re.compile(rf"(?<!\w){re.escape(query)}(?!\w)")
    return [item for item in inputs if whole_words.search(item.name.casefold())]


def _has_address(audio_input: AudioInput, query: str) -> bool:
    return query in (audio_input.address.casefold(), audio_input.qualified_name.casefold())
