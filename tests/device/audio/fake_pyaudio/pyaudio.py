"""Replaces PyAudio, to simulate cards that the virtual microphone cannot.

Every card supports only 44.1 kHz stereo. A stream delivers 240 packets at once, with an overflow
in packet 5. The left channel holds the packet index, and the right channel a square wave.
"""

import struct
import threading
import time

paInt32, paInt16, paContinue, paInputOverflow = 2, 8, 0, 2

_BURST_PACKET_COUNT = 240
_BUFFER_FRAMES = {"Stereo card": 1_000_000, "Small buffer": 16_384, "Tiny buffer": 1024}


class PyAudio:
    def get_device_count(self):
        return len(_BUFFER_FRAMES)

    def get_device_info_by_index(self, index):
        name = f"{list(_BUFFER_FRAMES)[index]} (hw:99,{index})"
        return {"index": index, "name": name, "maxInputChannels": 2, "defaultSampleRate": 44100.0}

    def open(
        self, rate, channels, format, input_device_index, frames_per_buffer, stream_callback, **_
    ):
        if (rate, channels) != (44100, 2):
            raise OSError(-9997, "Invalid sample rate")
        buffer_frames = list(_BUFFER_FRAMES.values())[input_device_index]
        return _Stream(format, frames_per_buffer, buffer_frames, stream_callback)


class _Stream:
    def __init__(self, sample_format, period_frames, buffer_frames, callback):
        # The int32 value is the int16 value after two zero bytes.
        self._frame = struct.Struct("<2xh2xh" if sample_format == paInt32 else "<hh")
        self._period_frames = period_frames
        self._buffer_frames = min(buffer_frames, 4 * period_frames)
        self._callback = callback

    def get_input_latency(self):
        return max(self._buffer_frames - self._period_frames, 0) / 44100

    def close(self):
        pass

    def start_stream(self):
        for packet_index in range(_BURST_PACKET_COUNT):
            self._deliver_packet(packet_index)
        threading.Thread(target=self._deliver_forever, daemon=True).start()

    def _deliver_packet(self, packet_index):
        two_frames = self._frame.pack(packet_index, 1000) + self._frame.pack(packet_index, -1000)
        samples = (two_frames * self._period_frames)[: self._frame.size * self._period_frames]
        flags = paInputOverflow if packet_index == 5 else 0
        self._callback(samples, self._period_frames, {}, flags)

    def _deliver_forever(self):
        while True:
            time.sleep(0.05)
            self._deliver_packet(_BURST_PACKET_COUNT)
