"""Parameters of feature extraction, and the time units derived from them.

A *frame* is one spectrum. A *step*, the time unit of the network's output, is four frames.
A *block* is eight steps. Every stage processes whole blocks, so results do not depend on how the
caller divides the audio.
"""

from msgspec import UNSET, Struct, UnsetType, field

STEP_FRAMES = 4
BLOCK_STEPS = 8
BLOCK_FRAMES = STEP_FRAMES * BLOCK_STEPS

type JsonNumber = int | float
"""Unlike `float`, it is not converted on decoding: 3 and 3.0 give different bundle checksums."""


class FeatureConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """Stored in each bundle, so that a model always receives the features it was trained on.

    The encoded field names are manifest keys and enter the bundle checksum. The defaults are those
    of bundle format 1.
    """

    sample_rate: int = field(default=22050, name="rate")
    window_samples: int = field(default=512, name="window")
    hop_samples: int = field(default=384, name="hop")
    """The FFT is the largest cost, but with a longer hop faint chews are missed in noise."""
    band_count: int = field(default=40, name="bands")
    max_frequency_hz: JsonNumber = field(default=7500.0, name="top_hz")
    stop_band_hz: tuple[JsonNumber, JsonNumber] = field(default=(3600.0, 4500.0), name="stop_hz")
    """Removed, because recorders beep in this range."""
    reference_blocks: tuple[int, int] = (12, 1)
    """Past and future blocks that set each band's reference level. Future blocks add latency."""
    gate_db: JsonNumber = 3.0
    """The network is skipped where the level stays within this range of its local minimum."""
    filter_samples: int | UnsetType = field(default=UNSET, name="filter")
    """The length of the decimation filter, at `sample_rate`. If it is unset, soxr resamples."""

    @property
    def block_samples(self) -> int:
        return BLOCK_FRAMES * self.hop_samples

    @property
    def frame_s(self) -> float:
        return self.hop_samples / self.sample_rate

    @property
    def step_s(self) -> float:
        return STEP_FRAMES * self.frame_s

    @property
    def block_s(self) -> float:
        return BLOCK_FRAMES * self.frame_s
