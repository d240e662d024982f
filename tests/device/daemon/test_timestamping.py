import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cudlog.audio.microphone import Packet
from cudlog.daemon.timestamping import AudioGap, PacketTimestamper

SAMPLE_RATE = 64  # timing does not depend on the content of a packet


def timestamp_packets(arrivals_s, loss_reasons=None, packet_s=0.25):
    timestamper = PacketTimestamper("mic", SAMPLE_RATE, 1)
    samples = bytes(round(2 * SAMPLE_RATE * packet_s))
    for index, arrival_s in enumerate(arrivals_s):
        packet = Packet(samples, arrival_s, loss_reasons and loss_reasons.get(index))
        yield from timestamper.add_packet(packet)
    yield from timestamper.flush()


def get_exact_arrivals(start_s, end_s, packet_s=0.25):
    return [start_s + packet_s * n for n in range(1, round((end_s - start_s) / packet_s) + 1)]


def summarise_events(events):
    """Return each segment as (start, end), and each gap as its reason."""
    items, segment_s = [], 0
    for event in events:
        if isinstance(event, AudioGap):
            items.append(event.reason)
            segment_s = 0
            continue
        if segment_s:
            items.pop()
        segment_s += event.duration_s
        items.append((event.offset_s, event.offset_s + segment_s))
    return items


@pytest.mark.slow
@pytest.mark.parametrize("drift_ppm", [200, -200])
def test_offset_follows_drift_for_one_week(drift_ppm):
    generator, scale = random.Random(0), 1 + drift_ppm / 1e6
    arrivals_s = (
        100 + time_s * scale + generator.expovariate(50) for time_s in range(2, 7 * 86_400 + 1, 2)
    )
    audio_s = max_error_s = 0
    for chunk in timestamp_packets(arrivals_s, packet_s=2):
        audio_s += chunk.duration_s
        max_error_s = max(max_error_s, abs(audio_s + chunk.offset_s - 100 - audio_s * scale))
    assert audio_s > 7 * 86_400 - 1
    assert max_error_s < 0.1


@given(st.floats(0.01, 0.5), st.sampled_from([1 / 4, 1 / 8, 1 / 64]), st.floats(0, 0.2))
@example(0.5, 1 / 4, 0.2)
@example(0.499, 1 / 4, 0.2)
@example(0.5, 1 / 64, 0.2)
def test_alsa_period_bursts_cause_no_gap(period_s, packet_s, max_jitter_s):
    def get_arrival_s(end_s):
        period_index = math.ceil(end_s / period_s)
        return period_s * period_index + max_jitter_s * (period_index * 0.618 % 1)

    arrivals_s = map(get_arrival_s, get_exact_arrivals(0, 30, packet_s))
    [(start_s, end_s)] = summarise_events(timestamp_packets(arrivals_s, packet_s=packet_s))
    assert end_s - start_s >= 29.5  # packets that are queued at the end are dropped


def test_stop_during_burst_keeps_offset():
    arrivals_s = [math.ceil(2 * end_s) / 2 for end_s in get_exact_arrivals(0, 15.25)]
    assert summarise_events(timestamp_packets(arrivals_s)) == [(0, 15.25)]


@given(st.integers(1, 40), st.integers(1, 15))
def test_delayed_packets_cause_no_gap(start_s, delay_s):
    end_s = start_s + delay_s
    arrivals_s = [end_s if start_s < s < end_s else s for s in get_exact_arrivals(0, 60)]
    assert summarise_events(timestamp_packets(arrivals_s)) == [(0, 60)]


@given(st.integers(2, 40), st.integers(1, 1000))
def test_unreported_loss_becomes_gap(start_s, lost_s):
    end_s = start_s + lost_s
    arrivals_s = get_exact_arrivals(0, start_s) + get_exact_arrivals(end_s, end_s + 30)
    expected = [(0, start_s), "overflow", (end_s + 0.25, end_s + 30)]
    assert summarise_events(timestamp_packets(arrivals_s)) == expected


@pytest.mark.parametrize("reason", ["overflow", "backlog"])
def test_short_segments_between_losses_are_dropped(reason):
    events = timestamp_packets(get_exact_arrivals(0, 30), dict.fromkeys(range(40, 81, 4), reason))
    assert summarise_events(events) == [(0, 10), *[reason] * 11, (20.25, 30)]
