"""The FFT pass: a unit of CPU time that is comparable between machines."""

import time

import numpy as np
import scipy.fft

SAMPLE_RATE, FRAME_LENGTH, HOP_LENGTH = 22_050, 512, 220
DURATION_S = 60
BATCH_SIZES = (32, 56, 128, 256, 1024)
REPEAT_COUNT = 5


def measure_fft_pass_s():
    """Return CPU seconds per second of audio, at the batch size that is fastest on this machine."""
    samples = np.random.default_rng(0).standard_normal(DURATION_S * SAMPLE_RATE, np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME_LENGTH)[::HOP_LENGTH]
    window = np.hanning(FRAME_LENGTH).astype(np.float32)

    def measure_cpu_s(batch_size):
        start_s = time.process_time()
        for index in range(0, len(frames), batch_size):
            scipy.fft.rfft(frames[index : index + batch_size] * window)
        return time.process_time() - start_s

    return min(map(measure_cpu_s, BATCH_SIZES * REPEAT_COUNT)) / DURATION_S
