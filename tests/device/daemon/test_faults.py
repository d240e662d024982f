from cudlog.audio.microphone import ABSENT, BACKLOG, CRASHED, FROZEN, OVERFLOW
from cudlog.daemon.faults import FAULT_MESSAGES, read_fault, write_fault


def test_every_microphone_fault_has_message():
    assert {ABSENT, BACKLOG, CRASHED, FROZEN, OVERFLOW} <= FAULT_MESSAGES.keys()


def test_fault_is_read_only_for_its_state(tmp_path):
    write_fault(tmp_path / "cow.db", ABSENT, "No input.")
    assert read_fault(tmp_path / "cow.db", ABSENT) == "No input."
    assert read_fault(tmp_path / "cow.db", FROZEN) == ""
