"""Push destinations: a local directory, or a directory on an OpenSSH server.

A file is written under a temporary name, flushed and then renamed, so a parcel that has its final
name is complete. The temporary name is predictable, so that a later push can delete it.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from cudlog.errors import ConfigError, OutputError
from cudlog.system.atomic_write import flush_directory

PARTIAL_SUFFIX = ".part"

# A host name has at least two characters, because C: is a Windows drive.
_SERVER_PATTERN = r"(?P<server>(?:\w[\w.-]*@)?(?:\w[\w.-]+|\[[\w:.%]+\]))"
_REMOTE_PATTERNS = (
    re.compile(rf"(?:sftp|ssh)://{_SERVER_PATTERN}(?::(?P<port>\d+))?(?P<path>/.*|)"),
    re.compile(rf"{_SERVER_PATTERN}:(?!//)(?P<path>.*)"),
)
_SSH_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    # A cow can leave Wi-Fi range during a transfer, and a waiting radio drains the battery.
    "ConnectTimeout=15",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=3",
)
# A regular file: mode, link count, user, group, size, three fields of time, and name.
_LISTING_PATTERN = re.compile(r"^-(?:\S+ +){4}(\d+) +(?:\S+ +){3}(\S+)$", re.MULTILINE)
_SFTP_TIMEOUT_S = 900  # about the interval of cudlog-push.timer
_ADVICE_BY_MESSAGE = {
    "Host key verification failed": "Check the server's host key, and add it to known_hosts.",
    "Permission denied (": "Add this device's key to the server, unless it was revoked.",
    "No such file": "Create the directory on the server.",
}


class Destination(Protocol):
    verified_bytes: ClassVar[int]
    """How much of its old parcels one push may read back."""

    def list_files(self, subdirectory: str) -> dict[str, int]:
        """Return the size of each file in `subdirectory`, which is created if necessary."""

    def fetch_files(self, subdirectory: str, names: Sequence[str]) -> Iterator[Path]:
        """Yield a local path with the name and content of each file that can be read."""

    def write_files(
        self, subdirectory: str, files: Mapping[str, bytes], obsolete_names: Iterable[str]
    ) -> None:
        """Write `files` to `subdirectory`. Delete `obsolete_names` only after all are complete."""


def parse_destination(text: str, ssh_config: Path | None = None) -> Destination:
    """Parse a path, `user@host:directory` or `sftp://user@host:port/directory`.

    Raises ConfigError for any other URL, and for blank text or control characters.
    """
    if text.isprintable() and text.strip():
        for pattern in _REMOTE_PATTERNS:
            if match := pattern.fullmatch(text):
                options = ["-F", str(ssh_config.resolve())] if ssh_config else []
                if port := match.groupdict().get("port"):
                    options += ["-P", port]
                # SFTP starts in the home directory, and does not expand a tilde.
                path = re.sub(r"^/?~(/|$)", "", match["path"]) or "."
                return SftpDestination(match["server"], path, options)
        if "://" not in text:
            return DirectoryDestination(Path(text).expanduser())
    raise ConfigError(
        f"The destination {text!r} is invalid. Give a directory, or user@host:directory."
    )


@dataclass(frozen=True)
class DirectoryDestination:
    verified_bytes: ClassVar[int] = 20_000_000  # about a second of a USB 2 stick
    path: Path

    def list_files(self, subdirectory: str) -> dict[str, int]:
        if not self.path.is_dir():
            raise OutputError(f"There is no directory {self.path}. Mount its disk, or create it.")
        (self.path / subdirectory).mkdir(exist_ok=True)
        with os.scandir(self.path / subdirectory) as entries:
            return {entry.name: entry.stat().st_size for entry in entries if entry.is_file()}

    def fetch_files(self, subdirectory: str, names: Sequence[str]) -> Iterator[Path]:
        return (self.path / subdirectory / name for name in names)

    def write_files(
        self, subdirectory: str, files: Mapping[str, bytes], obsolete_names: Iterable[str]
    ) -> None:
        directory = self.path / subdirectory
        for name, content in files.items():
            temporary_path = directory / (name + PARTIAL_SUFFIX)
            try:
                with temporary_path.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                temporary_path.replace(directory / name)
            finally:
                temporary_path.unlink(missing_ok=True)
        flush_directory(directory)
        for name in obsolete_names:
            (directory / name).unlink(missing_ok=True)
        flush_directory(directory)


@dataclass(frozen=True)
class SftpDestination:
    """Uses only SFTP, so the account needs no shell."""

    verified_bytes: ClassVar[int] = 1_000_000  # three full days; the radio drains the battery
    server: str
    path: str
    sftp_options: Sequence[str]

    def list_files(self, subdirectory: str) -> dict[str, int]:
        # With -n the client formats the lines, so they do not depend on the server.
        listing = self._run_sftp([f"-mkdir {subdirectory}", f"cd {subdirectory}", "ls -ln"])
        return {name: int(size) for size, name in _LISTING_PATTERN.findall(listing)}

    def fetch_files(self, subdirectory: str, names: Sequence[str]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="cudlog-") as local_directory:
            commands = [f"cd {subdirectory}", *(f"-get {name}" for name in names)]
            self._run_sftp(commands, local_directory)
            yield from Path(local_directory).iterdir()  # a server may forbid reading

    def write_files(
        self, subdirectory: str, files: Mapping[str, bytes], obsolete_names: Iterable[str]
    ) -> None:
        commands = [f"cd {subdirectory}"]
        with tempfile.TemporaryDirectory(prefix="cudlog-") as local_directory:
            for name, content in files.items():
                Path(local_directory, name).write_bytes(content)
                temporary_name = name + PARTIAL_SUFFIX
                commands.append(f"put -f {name} {temporary_name}")
                # Only OpenSSH's server renames over an existing file, here a damaged parcel.
                commands += [f"-rm {name}", f"rename {temporary_name} {name}"]
            commands += [f"-rm {name}" for name in obsolete_names]
            self._run_sftp(commands, local_directory)

    def read_server_utc(self, subdirectory: str) -> float | None:
        """Return the server's time, as that of a new file. None if the server forbids reading."""
        name = f"clock{PARTIAL_SUFFIX}"
        with tempfile.TemporaryDirectory(prefix="cudlog-") as local_directory:
            Path(local_directory, name).write_bytes(b"\n")
            # A listing shows only minutes. With -p, the download has the time to the second.
            commands = [f"-rm {name}", f"put {name}", f"-get -p {name} copy", f"-rm {name}"]
            self._run_sftp([f"cd {subdirectory}", *commands], local_directory)
            copy_path = Path(local_directory, "copy")
            return copy_path.stat().st_mtime + 0.5 if copy_path.exists() else None

    def _run_sftp(self, commands: list[str], cwd: str | None = None) -> str:
        # Only the user's path needs escaping: subdirectory and parcel names have safe characters.
        path = re.sub(r"""([\\"'\s#])""", r"\\\1", self.path)
        commands = [f"cd {path if path.startswith('/') else './' + path}", *commands]
        ssh_arguments = [argument for option in _SSH_OPTIONS for argument in ("-o", option)]
        try:
            result = subprocess.run(
                ["sftp", "-b", "-", *ssh_arguments, *self.sftp_options, "--", self.server],
                input="".join(f"@{command}\n" for command in commands),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=cwd,
                timeout=_SFTP_TIMEOUT_S,
            )
        except FileNotFoundError as error:
            raise OutputError("The program sftp is missing. Install the OpenSSH client.") from error
        except subprocess.TimeoutExpired as error:
            raise OutputError(
                f"The transfer to {self.server} timed out after {_SFTP_TIMEOUT_S} s. "
                "The next push continues it."
            ) from error
        if result.returncode:
            lines = [line.rstrip(". ") for line in result.stderr.splitlines() if line.strip()]
            cause = next(
                (line for line in lines[::-1] if line != "Connection closed"), "no response"
            )
            advice = next(
                (advice for message, advice in _ADVICE_BY_MESSAGE.items() if message in cause),
                "No data is lost: the next push tries again.",
            )
            raise OutputError(f"Cannot push to {self.server}:{self.path}: {cause}. {advice}")
        return result.stdout
