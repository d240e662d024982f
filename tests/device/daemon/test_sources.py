import os

from cudlog.daemon.sources import read_pipe


def test_stop_drains_pipe_beyond_end_of_chunk():
    read_descriptor, write_descriptor = os.pipe()
    answers = iter([False] * 10 + [True])  # a chunk at 8 kHz is 160,000 bytes

    def should_stop():
        os.write(write_descriptor, bytes(15_000))
        return next(answers)

    chunks = list(read_pipe(read_descriptor, 8000, 1, should_stop))
    os.close(read_descriptor)
    os.close(write_descriptor)
    assert sum(len(chunk.samples) for chunk in chunks) == 165_000
