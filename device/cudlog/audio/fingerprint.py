"""Content hashes that identify recordings.

Databases store these hashes, so their definition is a stored format: if any input changes, a
recording that is already stored is counted a second time.
"""

from io import BufferedReader

import xxhash

from cudlog.audio.decoders.header import AudioHeader
from cudlog.audio.device_tags import FINGERPRINT_PREFIX, IMMUTABLE_OFFSET
from cudlog.audio.metadata import parse_metadata_start

_CHUNK_BYTES = 2**18  # stays in the CPU cache between reading and hashing


def create_digest(header: AudioHeader) -> xxhash.xxh3_128:
    """Return a digest of the header fields, to be updated with the bytes of `content_range`."""
    start = parse_metadata_start(header.tag_text, header.bext_chunk)
    return xxhash.xxh3_128(f"{header.sample_rate} {header.channel_count} {start}".encode())


def hash_file(file: BufferedReader, header: AudioHeader, *, has_device_tags: bool = False) -> str:
    """Return the fingerprint of `file`, in hexadecimal.

    That of the daemon's own file has a prefix, and omits the date, which may still be corrected.
    """
    content_range = header.content_range[IMMUTABLE_OFFSET if has_device_tags else 0 :]
    digest, remaining_bytes = create_digest(header), len(content_range)
    buffer = memoryview(bytearray(_CHUNK_BYTES))
    file.seek(content_range.start)
    while byte_count := file.readinto(buffer[:remaining_bytes]):
        digest.update(buffer[:byte_count])
        remaining_bytes -= byte_count
    return (FINGERPRINT_PREFIX if has_device_tags else "") + digest.hexdigest()
