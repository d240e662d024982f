"""The cross-farm test: shifts between farms that could change the count of bites.

Training calls none of these functions. Each returns a clip at an arbitrary level.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from cudlog.formats.labels import Label
from cudlog.movements import BITING_KINDS, CHEW
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.simulation.signals import apply_gain_curve
from cudlog_trainer.simulation.splicing import FADE_S, splice_movements

type ClipTransform = Callable[[AudioClip, Generator], AudioClip]

CROSS_FARM_GROUP = "cross-farm"
TILTS_DB_PER_OCTAVE = (-6, 6)
TILT_RANGE_HZ = (125, 8000)  # the response is flat outside it
BITE_GAINS_DB = (-6, 6)
BITE_SHARES = (0.2, 0.5, 0.9)
CLIPPED_FRACTIONS = (0.02, 0.1)  # of all samples
SPLICED_COUNT, SPLICED_PERIOD_S = 80, 0.75  # one minute at the jaw rate of grazing


def build_cross_farm_shifts() -> dict[str, ClipTransform]:
    """Return each shift by its name in the results."""
    return {
        **{f"tilt {db:+} dB per octave": partial(apply_tilt, db) for db in TILTS_DB_PER_OCTAVE},
        **{f"bites {db:+} dB": partial(apply_bite_gain, db) for db in BITE_GAINS_DB},
        **{f"{share:.0%} bites": partial(splice_bite_share, share) for share in BITE_SHARES},
        **{f"{part:.0%} clipped": partial(clip_samples, part) for part in CLIPPED_FRACTIONS},
    }


def apply_tilt(db_per_octave: float, clip: AudioClip, _: Generator) -> AudioClip:
    """Apply a frequency response with a constant slope."""
    frequencies_hz = np.geomspace(*TILT_RANGE_HZ)
    gains_db = db_per_octave * np.log2(frequencies_hz / 1000)
    samples = apply_gain_curve(clip.samples, frequencies_hz, gains_db, clip.sample_rate)
    return replace(clip, samples=samples)


def apply_bite_gain(gain_db: float, clip: AudioClip, _: Generator) -> AudioClip:
    """Change the level of bites and chew-bites relative to chews."""
    gains = np.ones(len(clip.samples), np.float32)
    for start_s, end_s, kind in clip.labels:
        if kind in BITING_KINDS:
            target = gains[round(start_s * clip.sample_rate) : round(end_s * clip.sample_rate)]
            edge_distance = np.minimum(np.arange(len(target)), np.arange(len(target))[::-1])
            fade = np.minimum(edge_distance / (FADE_S * clip.sample_rate), 1)
            target[:] = 10 ** (gain_db / 20 * fade)
    return replace(clip, samples=clip.samples * gains)


def splice_bite_share(share: float, clip: AudioClip, rng: Generator) -> AudioClip:
    """Splice the clip's movements in random order, with `share` of them bites or chew-bites.

    The result is empty if the clip has no bite or no chew.
    """
    biting_kinds = [label.kind for label in clip.labels if label.kind in BITING_KINDS]
    if not biting_kinds or not any(label.kind == CHEW for label in clip.labels):
        return replace(clip, samples=clip.samples[:0], labels=[])
    bite_count = round(share * SPLICED_COUNT)
    kinds = [*rng.choice(biting_kinds, bite_count), *[CHEW] * (SPLICED_COUNT - bite_count)]
    labels = [
        Label(index * SPLICED_PERIOD_S, (index + 1) * SPLICED_PERIOD_S, kind)
        for index, kind in enumerate(rng.permutation(kinds).tolist())
    ]
    samples = splice_movements(clip, labels, labels[-1].end_s, rng)
    return replace(clip, samples=samples, labels=labels)


def clip_samples(fraction: float, clip: AudioClip, _: Generator) -> AudioClip:
    """Clip the largest `fraction` of the samples, as a recorder with excessive gain does."""
    limit = np.quantile(np.abs(clip.samples), 1 - fraction)
    return replace(clip, samples=clip.samples.clip(-limit, limit))
