import pytest

from cudlog.audio.inputs import AudioInput, describe_input, get_unique_name, select_input
from cudlog.errors import AudioError


def create_input(name, address=""):
    return AudioInput(name, 2, 48_000, bool(address), address)


ALIAS = create_input("default")
USB = create_input("USB Audio: -", "usb-3f980000.usb-1.2,0")
SECOND_USB = create_input("USB Audio: -", "usb-3f980000.usb-1.3,0")
I2S = create_input("voicehat: HiFi", "voicehat,0")
JETSON_INPUTS = [create_input("NVIDIA Jetson Orin Nano APE: -", f"APE,{i}") for i in range(20)]


def create_sysfs_card(sysfs_directory, card_number, device_path, card_id):
    card_directory = sysfs_directory / device_path / "sound" / f"card{card_number}"
    card_directory.mkdir(parents=True)
    (card_directory / "id").write_text(f"{card_id}\n")
    (sysfs_directory / card_directory.name).symlink_to(card_directory)


@pytest.mark.parametrize(
    ("device_path", "expected_address"),
    [
        ("soc/3f980000.usb/usb1/1-1/1-1.2/1-1.2:1.0", "usb-3f980000.usb-1.2,4"),
        ("pci0000:00/0000:01:00.0/usb12/12-3/12-3:1.0", "usb-0000:01:00.0-3,4"),
        ("platform/sound", "Device,4"),
    ],
)
def test_describe_input_reads_address(tmp_path, device_path, expected_address):
    create_sysfs_card(tmp_path, 3, device_path, "Device")
    audio_input = describe_input("Card: - (hw:3,4)", 2, 48_000.0, tmp_path)
    assert audio_input == ("Card: -", 2, 48_000, True, expected_address)


def test_describe_input_gives_alias_no_address():
    assert describe_input("default", 2, 48_000.0) == ALIAS


@pytest.mark.parametrize("device", ["usb audio", "USB Audio: - (hw:7,0)", "USB"])
def test_select_input_matches_name(device):
    assert select_input([ALIAS, I2S, USB], device) == USB


def test_select_input_prefers_complete_name():
    assert select_input([create_input("left mic"), create_input("mic")], "mic").name == "mic"


@pytest.mark.parametrize(
    ("device", "expected"), [("usb-3f980000.usb-1.3,0", SECOND_USB), ("ape,1", JETSON_INPUTS[1])]
)
def test_select_input_matches_address(device, expected):
    assert select_input([*JETSON_INPUTS, USB, SECOND_USB], device) == expected


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        pytest.param([*JETSON_INPUTS, USB, ALIAS], USB, id="USB input of a Jetson"),
        pytest.param([ALIAS, I2S], I2S, id="only sound card"),
        pytest.param([ALIAS], ALIAS, id="only input"),
    ],
)
def test_select_input_default(inputs, expected):
    assert select_input(inputs, None) == expected


@pytest.mark.parametrize(
    ("inputs", "device", "message"),
    [
        ([], "USB", "No audio input is available for device 'USB'"),
        ([ALIAS, create_input("mic2")], "mic", "No audio input matches device 'mic'.*'mic2'"),
        ([ALIAS, USB], "hw:1,0", "one of: 'default', 'USB Audio: -'"),
        ([USB, SECOND_USB], "usb", r"Several.*'usb'.*\[usb-3f980000.usb-1.3,0\]"),
        ([USB, SECOND_USB], None, "several audio inputs"),
        (JETSON_INPUTS, None, r"\[APE,7\]' and 12 more"),
    ],
)
def test_select_input_rejects_missing_or_ambiguous_device(inputs, device, message):
    with pytest.raises(AudioError, match=message):
        select_input(inputs, device)


def test_select_input_exact_rejects_partial_name():
    with pytest.raises(AudioError, match="No audio input matches"):
        select_input([USB], "USB", exact=True)


def test_select_input_rejects_missing_channel():
    with pytest.raises(AudioError, match="no channel 3, only 2"):
        select_input([USB], "USB", 3)


def test_unique_name_finds_input_in_another_port():
    name = get_unique_name([ALIAS, USB], USB)
    assert select_input([SECOND_USB], name, exact=True) == SECOND_USB


def test_unique_name_distinguishes_identical_adapters():
    name = get_unique_name([USB, SECOND_USB], SECOND_USB)
    assert select_input([USB, SECOND_USB], name, exact=True) == SECOND_USB


def test_unique_name_of_addressed_input_rejects_identical_adapter():
    name = get_unique_name([USB], USB, USB.address)  # the other adapter is in use, so not listed
    with pytest.raises(AudioError, match="No audio input matches"):
        select_input([SECOND_USB], name, exact=True)
