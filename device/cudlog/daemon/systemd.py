"""The sd_notify protocol."""

import os
import socket
from contextlib import suppress


def get_notify_address() -> str | None:
    """Return the address of systemd's socket, or None if systemd did not start this process."""
    return os.environ.get("NOTIFY_SOCKET") or None


def notify_systemd(message: str) -> None:
    """Send a message such as "READY=1", if systemd started this process. It never blocks."""
    if address := get_notify_address():
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            is_abstract = address.startswith("@")
            connection.sendto(message.encode(), f"\0{address[1:]}" if is_abstract else address)
