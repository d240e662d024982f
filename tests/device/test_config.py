from pathlib import Path

import pytest

from cudlog.config import load_config
from cudlog.errors import ConfigError
from support.cli import run_cli
from support.device import generate_chunks, log_events


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8", **overrides):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "c.toml", **overrides)

    return load_text


def test_options_override_file(load_text):
    config = load_text('db = "/a.db"\n[channels]\n2 = "b"', db=Path("b.db"), animal="07")
    assert (config.db, config.animals) == (Path("b.db"), {1: "07"})


@pytest.mark.parametrize(
    ("text", "attribute", "expected"),
    [
        ('rate = "44100"', "sample_rate", 44_100),
        ("animal = 42", "animal", "42"),
        ('animal = " null "', "animal", "null"),
        ('device = ""', "device", None),
        ('push_to = ""', "push_to", None),
        ('model = "default"', "model", "default"),
    ],
)
def test_alternative_spelling_is_accepted(load_text, text, attribute, expected):
    assert getattr(load_text(text), attribute) == expected


@pytest.mark.parametrize("key", ["db", "model", "push_to"])
def test_relative_path_resolves_against_config_directory(load_text, tmp_path, key):
    assert str(getattr(load_text(f'{key} = "a/b:c"'), key)) == str(tmp_path / "a/b:c")


@pytest.mark.parametrize(
    "destination",
    ["/media/usb", "farm:inbox", "pi@farm:in/box", "[::1]:inbox", "sftp://pi@farm:22/inbox"],
)
def test_absolute_or_remote_destination_is_unchanged(load_text, destination):
    assert load_text(f'push_to = "{destination}"').push_to == destination


@pytest.mark.parametrize(("arguments", "expected"), [((), "config"), (("inbox",), "work")])
def test_push_resolves_destination_against_its_origin(tmp_path, arguments, expected):
    for name in ("config", "work"):
        (tmp_path / name / "inbox").mkdir(parents=True)
    (tmp_path / "config/c.toml").write_text('db = "cow.db"\npush_to = "inbox"')
    log_events(load_config(tmp_path / "config/c.toml"), generate_chunks(10))
    run_cli("push", *arguments, "--config", "../config/c.toml", cwd=tmp_path / "work", check=True)
    [parcel_path] = tmp_path.rglob("*.parcel")
    assert parcel_path.is_relative_to(tmp_path / expected)


def test_destination_expands_home_directory(load_text):
    assert load_text('push_to = "~/inbox"').push_to == str(Path.home() / "inbox")


def test_notepad_file_is_accepted(load_text):
    config = load_text('[channels]\r\n3 = 17\r\n1 = "0042"\r\n2 = ""\r\n', "utf-8-sig")
    assert list(config.animals.items()) == [(1, "0042"), (2, None), (3, "17")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('anmial = "7"', "Unknown key 'anmial'. Did you mean 'animal'"),
        ('database = "a.db"', "Did you mean 'db'"),
        ("sample_rate = 8000", "Unknown key 'sample_rate'"),
        ("[zzz]", "The keys are: db, animal"),
        ("animal = 0042", 'line 1.*animal = "0042"'),
        ("animal = 4.20", "animal is 4.2.*in quotes"),
        ("animal = true", "in quotes"),
        ('animal = "a\\nb"', "one line"),
        ("rate = 48", "rate is 48.*whole number from 8000"),
        ("clips_mb = true", "whole number"),
        ("channels = 8", "must be a table"),
        ('[channels]\n0 = "7"', "not a channel from 1"),
        ('[channels]\n1 = "7"\nled = "ACT"', r"go above \[channels\]"),
        ('[channels]\n1 = "7"\n2 = "7"', "on two channels"),
        ('animal = "7"\n[channels]\n1 = "8"', "both animal and"),
        pytest.param("#" * 200_000, "too large", id="huge"),
    ],
)
def test_error_names_config_file(load_text, text, message):
    with pytest.raises(ConfigError, match=f"c.toml.*{message}"):
        load_text(text)


def test_undecodable_option_is_rejected(load_text):
    with pytest.raises(ConfigError, match="one line of text"):
        load_text("", animal="\udcff")


def test_utf16_file_is_rejected(load_text):
    with pytest.raises(ConfigError, match="not UTF-8"):
        load_text('animal = "7"', "utf-16")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"audio_mb": 7, "rate": 8000, "animal": "9"}', (7, 16_000, "1")),
        (b'{"audio_mb": -7}', (2, 16_000, "1")),
        (b'{"audio_mb": 7', (2, 16_000, "1")),
        (b"[\xff]", (2, 16_000, "1")),
    ],
)
def test_valid_deployed_settings_override_file_but_not_options(tmp_path, content, expected):
    (tmp_path / "a.toml").write_text('db = "cow.db"\nanimal = "1"\naudio_mb = 2')
    (tmp_path / "cow-deployment").mkdir()
    (tmp_path / "cow-deployment/settings.json").write_bytes(content)
    config = load_config(tmp_path / "a.toml", rate=16_000)
    assert (config.audio_mb, config.sample_rate, config.animal) == expected


def test_flag_must_be_boolean(tmp_path):
    (tmp_path / "a.toml").write_text('push_clips = "false"')
    with pytest.raises(ConfigError, match="push_clips is 'false'"):
        load_config(tmp_path / "a.toml")
