"""Usage: measure_drivers.py WAV. In the guest, capture from each kernel driver and print JSON."""

import json
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile

from cudlog.audio.microphone import Microphone

DRIVER_CAPTURE_S = 20
I2S_CAPTURE_S = 3
# name: (address, channel count). snd-dummy's buffer is 64 kB, so stereo needs a shorter period.
DRIVER_INPUTS = {
    "snd-aloop": ("Loopback,1", None),
    "snd-dummy": ("Dummy,0", 1),
    "snd-dummy, stereo": ("Dummy,0", 2),
    "snd-hda-intel": ("Intel,0", None),
}


def read_packets(microphone, duration_s):
    packets = [microphone.read_packet()]
    while packets[-1].uptime_s - packets[0].uptime_s < duration_s:
        packets.append(microphone.read_packet())
    return packets


def measure_overruns(address, channel_count):
    card, device = address.split(",")
    with closing(Microphone(address, channel_count=channel_count)) as microphone:
        packets = read_packets(microphone, DRIVER_CAPTURE_S)
        text = Path(f"/proc/asound/{card}/pcm{device}c/sub0/hw_params").read_text()
    parameters = dict(line.split(": ") for line in text.splitlines())
    return {
        "overrun_count": sum(packet.loss_reason is not None for packet in packets),
        "period_frames": int(parameters["period_size"]),
        "period_count": int(parameters["buffer_size"]) / int(parameters["period_size"]),
    }


def measure_i2s_error(samples, channel_index):
    """Return the largest error, in 16-bit steps, of audio that is on one channel of S32 stereo.

    While aplay runs, snd-aloop's input offers only aplay's format, as an I2S card does.
    """
    stereo = np.zeros((len(samples), 2), "<i4")
    stereo[:, channel_index] = samples.astype("<i4") << 16
    stereo.tofile("/var/tmp/i2s.raw")
    options = "-q -D hw:Loopback,0 -t raw -f S32_LE -c 2 -r 48000 -B 2000000 /var/tmp/i2s.raw"
    with subprocess.Popen(["aplay", *options.split()]) as player:
        while "RUNNING" not in Path("/proc/asound/Loopback/pcm0p/sub0/status").read_text():
            assert player.poll() is None, "aplay failed"
            time.sleep(0.1)
        with closing(Microphone("Loopback,1")) as microphone:
            packets = read_packets(microphone, I2S_CAPTURE_S)
        player.kill()
    captured = np.frombuffer(b"".join(packet.samples for packet in packets[1:]), "<i2").astype(int)
    # Narrow the possible start indices, one sample at a time.
    starts = np.arange(len(samples) - len(captured))
    for index in range(0, len(captured), 1000):
        errors = abs(samples[starts + index] - captured[index])
        starts = starts[errors == errors.min()]
    return int(abs(samples[starts[0] :][: len(captured)] - captured).max())


if __name__ == "__main__":
    audio, _ = soundfile.read(sys.argv[1], frames=40 * 48_000, dtype="int16")
    results = {
        "drivers": {name: measure_overruns(*request) for name, request in DRIVER_INPUTS.items()},
        "i2s_errors": {"left": measure_i2s_error(audio, 0), "right": measure_i2s_error(audio, 1)},
    }
    print(json.dumps(results))
