"""Usage: join_recordings.py DIRECTORY OUTPUT_WAV. Concatenate recordings, for aplay."""

import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

SAMPLE_RATE = 48_000  # the daemon's first choice, so that either end of the loop can open first
DURATION_S = 480  # playback must continue until the power cut

if __name__ == "__main__":
    directory, output_path = sys.argv[1:]
    recordings = (
        soundfile.read(path, dtype="int16") for path in sorted(Path(directory).glob("*.wav"))
    )
    samples = np.concatenate([soxr.resample(*recording, SAMPLE_RATE) for recording in recordings])
    soundfile.write(output_path, samples[: DURATION_S * SAMPLE_RATE], SAMPLE_RATE)
