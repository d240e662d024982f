import shutil
import subprocess
import sys

import pytest
import soundfile

from cudlog.formats.labels import read_track
from cudlog_herd.audio_catalogue.registration import refresh_catalogue
from cudlog_herd.audio_catalogue.segments import read_audio
from cudlog_herd.farm import read_farm
from cudlog_herd.store.database import open_herd
from cudlog_trainer.farm_check.excerpts import skip_excerpt
from cudlog_trainer.farm_check.sampling import draw_excerpt
from cudlog_trainer.simulation import demo
from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from support.cli import assert_cli_error, run_cli
from support.herd import DeviceSimulator

OUTPUT_NAMES = ["found-movements.txt", "report.html", "simulated-cow.wav", "simulated-herd.db"]
DEMO_WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["keras", "matplotlib", "scipy", "sklearn", "tensorflow"]))
from cudlog.cli import main
main(["demo"])
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The output directory and standard output of a demo without the `train` extra."""
    directory = tmp_path_factory.mktemp("demo")
    command = sys.executable, "-c", DEMO_WITHOUT_EXTRAS
    result = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return directory / "cudlog-demo", result.stdout


@pytest.fixture(scope="module")
def second_run(first_run, tmp_path_factory):
    """As `first_run`, after `cudlog summary` and a demo of a 30 s recording in a copy of it."""
    directory = tmp_path_factory.mktemp("demo")
    output = shutil.copytree(first_run[0], directory / "output")
    run_cli("summary", output / "simulated-herd.db", check=True)
    soundfile.write(directory / "cow.flac", simulate_cow(30)[0], SAMPLE_RATE)
    return output, run_cli("demo", directory / "cow.flac", "-o", output, check=True).stdout


@pytest.fixture
def output_copy(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "output")


@pytest.mark.slow
@pytest.mark.parametrize(
    "expected",
    [
        "SIMULATED audio",
        "Eating from",
        "Rumination from",
        f"Cow {demo.SICK_ANIMAL}: Rumination down",
        f"Cow {demo.FAILED_MICROPHONE_ANIMAL}: Microphone not hearing",
        f"Cow {demo.LOST_HALTER_ANIMAL}: Check halter and cow",
    ],
)
def test_demo_reports_simulated_event(first_run, expected):
    assert expected in first_run[1]


@pytest.mark.slow
def test_demo_reports_failed_microphone_once(first_run):
    assert first_run[1].count(f"Cow {demo.FAILED_MICROPHONE_ANIMAL}:") == 1


@pytest.mark.slow
def test_demo_labels_report_as_simulated(first_run):
    assert "Simulated herd" in (first_run[0] / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_demo_analyses_input_recording(second_run):
    output, stdout = second_run
    movement_count = len(read_track(output / "found-movements.txt"))
    assert movement_count == pytest.approx(len(simulate_cow(30)[1]), abs=4)
    assert f"{movement_count} jaw movements in 0.5 min" in stdout
    assert "SIMULATED audio" not in stdout


@pytest.mark.slow
def test_repeated_demo_creates_no_backups(second_run):
    names = sorted(path.name for path in second_run[0].iterdir())
    assert names == [".cudlog-demo-checksums", *OUTPUT_NAMES]


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_demo_rejects_user_file_before_any_work(tmp_path, name):
    (tmp_path / name).write_text("a user's file")
    result = run_cli("demo", "-o", tmp_path)
    assert_cli_error(result, name, "--replace")
    assert result.stdout == ""
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a user's file"]


@pytest.mark.slow
def test_demo_rejects_edited_track(output_copy):
    with (output_copy / "found-movements.txt").open("a") as file:
        file.write("900\t901\tbite\n")
    assert_cli_error(run_cli("demo", "-o", output_copy), "found-movements.txt", "--replace")


@pytest.mark.slow
def test_demo_rejects_herd_with_synced_data(output_copy, tmp_path):
    device = DeviceSimulator(tmp_path / "device.db").log_activity(60, "grazing")
    run_cli("sync", device.path, "--herd", output_copy / "simulated-herd.db", check=True)
    assert_cli_error(run_cli("demo", "-o", output_copy), "simulated-herd.db", "--replace")


@pytest.mark.slow
def test_demo_herd_has_audio_to_validate_and_then_is_kept(output_copy):
    with open_herd(output_copy / "simulated-herd.db") as herd:
        refresh_catalogue(herd)
        excerpt = draw_excerpt(herd, read_farm(herd))
        assert read_audio(herd, excerpt.animal, excerpt.start_s, excerpt.end_s).any()
        skip_excerpt(herd, excerpt.id, "technician", 0)
    assert_cli_error(run_cli("demo", "-o", output_copy), "simulated-herd.db", "--replace")


def test_demo_with_missing_recording_writes_nothing(tmp_path):
    assert_cli_error(run_cli("demo", "missing.wav", cwd=tmp_path), "missing.wav")
    assert not list(tmp_path.iterdir())
