"""What sync accepts from a directory that the server confines to one device."""

import shutil

import pytest

from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_clips, push_database
from cudlog_herd.sync.sources import merge_sources
from support.fleet import create_report, simulate_boot, write_report
from support.herd import MAY_1, sync_sources


@pytest.fixture
def directory(tmp_path):
    """The directory to which cow01 can write."""
    (path := tmp_path / "inbox/cudlog-cow01/cudlog-cow01").mkdir(parents=True)
    path.with_name("cudlog-device.txt").write_text("cow01\n")
    return path


def push_boot(directory, path, device, **clock_fields):
    simulator = simulate_boot(path, 60, MAY_1, device=device, **clock_fields)
    push_database(path, DirectoryDestination(directory))
    return simulator


def list_devices(herd):
    return herd.execute(
        "SELECT device FROM clocks UNION SELECT device FROM device_reports"
    ).fetchall()


def test_own_files_are_merged_without_warning(herd, directory, tmp_path):
    push_boot(directory.parent, tmp_path / "a.db", "cow01")
    write_report(directory, create_report(MAY_1, device="cow01"))
    (directory / "1.deployment").touch()
    (clip_path := tmp_path / "000001-0042-sample.flac").touch()
    push_clips([clip_path], DirectoryDestination(directory.parent), "cow01")
    result = merge_sources(herd, [tmp_path / "inbox"])
    assert (result.errors, result.warnings, list_devices(herd)) == ([], [], [("cow01",)])


@pytest.mark.parametrize("claim", ["parcel", "owner file", "status record", "database"])
@pytest.mark.parametrize("depth", [0, 2])
def test_claim_to_other_name_is_refused(herd, directory, tmp_path, claim, depth):
    push_boot(
        tmp_path if claim in ("status record", "database") else directory,
        tmp_path / "a.db",
        "cow02",
    )
    if claim == "owner file":
        (directory / "cudlog-cow02/cudlog-device.txt").write_text("cow02\n")
    elif claim == "status record":
        write_report(directory, create_report(MAY_1, device="cow02"))
    elif claim == "database":
        shutil.copy(tmp_path / "a.db", directory)
    result = merge_sources(herd, [directory.parents[1] if depth else directory])
    assert (len(result.errors), list_devices(herd)) == (1, [])


def test_clock_of_other_device_cannot_be_taken(herd, directory, tmp_path):
    other = simulate_boot(tmp_path / "b.db", 60, MAY_1, device="cow02")
    sync_sources(herd, other.path)
    push_boot(directory, tmp_path / "a.db", "cow01", uid=other.clock.uid, revision=9)
    result = merge_sources(herd, [directory])
    assert (len(result.errors), list_devices(herd)) == (1, [("cow02",)])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"}]", b""),
        (b"3600.0", b"-1"),
        (b"9000", b"9" * 30),
        (b'"1"', b'"\xff"'),
        (b'"1"', b'"%s"' % (b"1" * 300_000)),
    ],
    ids=["truncated", "uptime", "integer", "encoding", "size"],
)
def test_damaged_status_record_is_named(herd, directory, old, new):
    path = write_report(directory, create_report(MAY_1, device="cow01"))
    path.write_bytes(path.read_bytes().replace(old, new))
    [error] = merge_sources(herd, [directory]).errors
    assert f"{path} is damaged" in error


def test_deep_directory_tree_does_not_stop_sync(herd, directory, tmp_path):
    push_boot(directory.parent, tmp_path / "a.db", "cow01")
    directory.joinpath(*"a" * 101).mkdir(parents=True)
    result = merge_sources(herd, [tmp_path / "inbox"])
    assert (len(result.errors), list_devices(herd)) == (1, [("cow01",)])
