import soundfile

from cudlog_trainer.simulation.audio import simulate_cow
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.workflows.demo import TRACK_NAME, run_recognition_demo


def test_recognition_demo_backs_up_replaced_track(tmp_path):
    soundfile.write(tmp_path / "cow.wav", simulate_cow(5)[0], SAMPLE_RATE)
    (tmp_path / TRACK_NAME).write_text("a user's labels")
    run_recognition_demo(tmp_path, tmp_path / "cow.wav", replace=True)
    assert (tmp_path / f"{TRACK_NAME}.bak").read_text() == "a user's labels"
