import json
from dataclasses import replace

import msgspec
import pytest

from cudlog.errors import FormatError
from cudlog_herd.sync.parcels import Parcel, format_parcel_name, is_complete_size, read_parcel
from support.environment import RELEASED_DATA

RELEASED_PARCELS = sorted((RELEASED_DATA / "0.1.0/inbox").rglob("*.parcel"))


def split_parcel(content):
    _, _, header, block_data = content.split(b"\n", 3)
    return json.loads(header), block_data


@pytest.mark.parametrize("path", RELEASED_PARCELS, ids=lambda path: path.name[:8])
def test_parcel_keeps_released_name_header_and_block(path):
    parcel = read_parcel(path)
    assert format_parcel_name(parcel.version) == path.name
    assert split_parcel(parcel.to_bytes()) == split_parcel(path.read_bytes())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"channel": 1', b'"channel": 2', "checksum"), (b"parcel 1", b"parcel 3", "newer cudlog")],
)
def test_read_parcel_rejects_modified_file(tmp_path, old, new, message):
    path = tmp_path / "modified.parcel"
    path.write_bytes(RELEASED_PARCELS[0].read_bytes().replace(old, new))
    with pytest.raises(FormatError, match=message):
        read_parcel(path)


def test_size_shows_truncation_at_any_disk_block():
    size_bytes = len(read_parcel(RELEASED_PARCELS[0]).to_bytes())
    assert is_complete_size(size_bytes)
    assert not any(map(is_complete_size, range(0, size_bytes, 512)))


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("movements", "kind", 3),
        ("movements", "start_ms", 2**30),
        ("movements", "duration_ms", -1),
        ("spans", "state", 200),
        ("spans", "end_ms", 0),
        ("stream", "kinds", '{"a": 1}'),
        ("stream", "kinds", "[]"),
        ("stream", "revision", 2**63),
        ("stream", "trust", "total"),
        ("block", "states", [["listening"]]),
        ("block", "states", None),
        ("parcel", "day", 10**30),
    ],
)
def test_read_parcel_rejects_invalid_value_with_valid_checksum(tmp_path, part, field, value):
    parcel = read_parcel(max(RELEASED_PARCELS, key=lambda path: path.stat().st_size))
    stream, day, block = parcel.stream, parcel.day, parcel.block
    if part == "stream":
        msgspec.structs.force_setattr(stream, field, value)
    elif part == "block":
        block = replace(block, states=value)
    elif part == "parcel":
        day = value
    else:
        getattr(block, part)[field][-1] = value
    (path := tmp_path / "a.parcel").write_bytes(Parcel.from_block(stream, day, block).to_bytes())
    with pytest.raises(FormatError, match="damaged"):
        read_parcel(path)
