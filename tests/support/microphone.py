"""A virtual microphone that the real PortAudio can open."""

import importlib.util
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

HAS_VIRTUAL_MICROPHONE = all(
    (shutil.which("pulseaudio"), shutil.which("paplay"), importlib.util.find_spec("pyaudio"))
)
# PortAudio aborts if the ALSA configuration defines no hardware device.
ALSA_PLACEHOLDER_CARD = "pcm.placeholder { type hw card 99 }\n"

_START_TIMEOUT_S = 60
# ALSA's channel order, so that PulseAudio passes each channel through unmixed.
_CHANNEL_POSITIONS = (
    *("front-left", "front-right", "rear-left", "rear-right"),
    *("front-center", "lfe", "side-left", "side-right"),
)


class VirtualMicrophone:
    """A private PulseAudio server. Under `env`, PortAudio reads it bit-exactly as "vmic"."""

    SAMPLE_RATE = 48_000

    def __init__(self, channel_count=1):
        self.channel_count = channel_count
        self.directory = Path(tempfile.mkdtemp(prefix="vmic"))  # a socket path must be short
        self.server = self.player = None
        self._socket_path = self.directory / "s"
        self._channel_map = ",".join(_CHANNEL_POSITIONS[:channel_count])
        self.env = os.environ | {
            "HOME": str(self.directory),
            "XDG_RUNTIME_DIR": str(self.directory),
            "PULSE_SERVER": f"unix:{self._socket_path}",
            "ALSA_CONFIG_PATH": f"{self.directory}/asound.conf",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.directory}/none",
            "JACK_NO_START_SERVER": "1",
        }
        self.define_inputs(vmic="mic")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()
        shutil.rmtree(self.directory)

    def define_inputs(self, **sinks_by_name):
        """Define the ALSA inputs. The sink "mic" carries the played audio; "other" is silent."""
        definitions = "".join(
            f'pcm.{name} {{ type pulse device "{sink}.monitor" }}\n'
            for name, sink in sinks_by_name.items()
        )
        (self.directory / "asound.conf").write_text(definitions + ALSA_PLACEHOLDER_CARD)

    def plug_in(self):
        self._socket_path.unlink(missing_ok=True)
        layout = f"rate={self.SAMPLE_RATE} channels={self.channel_count} format=s16le norewinds=1"
        if self.channel_count > 1:
            layout += f" channel_map={self._channel_map}"
        self.server = self._start_process(
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1"),
            *("--use-pid-file=no", "--disable-shm=yes"),
            f"-Lmodule-null-sink sink_name=mic {layout}",
            f"-Lmodule-null-sink sink_name=other {layout}",
            f"-Lmodule-native-protocol-unix socket={self._socket_path} auth-anonymous=1",
        )
        deadline_s = time.monotonic() + _START_TIMEOUT_S
        while not self._socket_path.exists():
            assert time.monotonic() < deadline_s, "PulseAudio did not create its socket"
            time.sleep(0.05)

    def play_audio(self, samples, sample_rate=22_050):
        """Start playing int16 samples, with one column for each channel."""
        _kill_process(self.player)
        path = self.directory / "audio.wav"
        resampled = soxr.resample(np.asarray(samples), sample_rate, self.SAMPLE_RATE)
        soundfile.write(path, resampled, self.SAMPLE_RATE)
        options = [f"--channel-map={self._channel_map}"] if self.channel_count > 1 else []
        self.player = self._start_process("paplay", "-d", "mic", *options, path)

    def suspend_server(self):
        self.server.send_signal(signal.SIGSTOP)

    def resume_server(self):
        self.server.send_signal(signal.SIGCONT)

    def unplug(self):
        _kill_process(self.server)
        _kill_process(self.player)

    def _start_process(self, *command):
        return subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL)


def _kill_process(process):
    if process:
        process.kill()
        process.wait()
