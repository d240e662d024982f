"""Outputs that a later run may replace, because a checksum shows that they were not edited."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import xxhash

from cudlog.system.output_files import open_output_file


@dataclass(frozen=True)
class GeneratedFiles:
    checksums_name: str
    """The file, beside the outputs, that lists their checksums."""
    known_checksums: bytes = b""
    """Of outputs from a release that saved none."""

    def is_unedited(self, path: Path) -> bool:
        checksums_path = path.with_name(self.checksums_name)
        saved_checksums = checksums_path.read_bytes() if checksums_path.is_file() else b""
        return _compute_checksum(path) in self.known_checksums + saved_checksums

    @contextmanager
    def open_output(self, path: Path, *, replace: bool) -> Iterator[Path]:
        """Like `open_output_file`, and save the checksum of what is written."""
        with open_output_file(path, replace=replace, is_generated=self.is_unedited) as new_path:
            yield new_path
            if not self.is_unedited(new_path):
                with path.with_name(self.checksums_name).open("ab") as file:
                    file.write(_compute_checksum(new_path) + b"\n")


def _compute_checksum(path: Path) -> bytes:
    return xxhash.xxh64_hexdigest(path.read_bytes()).encode()
