"""Model bundles. A bundle is a directory of model files and the manifest that describes them."""

import hashlib
import json
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from cudlog.errors import ModelError
from cudlog.features.config import FeatureConfig, JsonNumber
from cudlog_models import BUNDLES_DIRECTORY

# Format 2 adds the decimation filter and a network that keeps its state, and format 3 the ramp.
FORMAT_VERSION = 3
MANIFEST_FILE_NAME = "manifest.json"
DETECTOR_FILE_NAME = "detector.tflite"


class ClassifierMethod(StrEnum):
    """The published classifiers that a bundle can contain."""

    BILSTM = auto()
    CONV1D = auto()
    CONV2D = auto()
    SVM = auto()
    TEXTURE = auto()

    @property
    def is_neural(self) -> bool:
        return self not in (ClassifierMethod.SVM, ClassifierMethod.TEXTURE)

    @property
    def file_name(self) -> str:
        return "classifier.tflite" if self.is_neural else "classifier.npz"


class ThresholdRamp(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A threshold that falls gradually, as the activity rises to `chewing_activity`."""

    start_activity: JsonNumber
    """Up to it, `isolated_threshold` applies. A stream starts with it: the cow may be chewing."""
    height_exponent: JsonNumber
    """Applied to each peak in the activity, so that many doubtful peaks add little."""


class DecodingConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the network's output becomes movements. The field names enter the bundle checksum."""

    context_blocks: tuple[int, int]
    """Past and future blocks that can influence a block's movements."""
    threshold: JsonNumber
    """The minimum peak of the centre output, 0 to 1, for a movement during chewing."""
    isolated_threshold: JsonNumber = msgspec.field(name="lone_threshold")
    """The minimum peak when there has been no recent chewing."""
    spacing_steps: int
    """Of two peaks within this distance, only the higher is a movement."""
    temperature: JsonNumber
    """Divides the kind logits, to calibrate confidence."""
    delay_steps: int | msgspec.UnsetType = msgspec.UNSET
    """By which the output of a stateful network lags its input. Unset in format 1."""
    chewing_activity: JsonNumber | msgspec.UnsetType = msgspec.UNSET
    """The sum of recent peaks above which `threshold` applies. Unset in format 1."""
    ramp: ThresholdRamp | msgspec.UnsetType = msgspec.UNSET
    """Unset before format 3, where the threshold falls in one step."""

    @property
    def format_version(self) -> int:
        """The oldest bundle format that has these settings."""
        return 3 if self.ramp else 2 if self.delay_steps else 1


@dataclass(frozen=True)
class Classifier:
    """A model that assigns the kind of each detected movement, in place of the detector."""

    method: ClassifierMethod
    weights: bytes = field(repr=False)


@dataclass(frozen=True)
class Bundle:
    """The content of a bundle directory."""

    name: str
    kinds: tuple[str, ...]
    feature_config: FeatureConfig
    decoding: DecodingConfig
    network: bytes = field(repr=False)
    """The detector, as int8 TFLite."""
    training: dict[str, Any] = field(default_factory=dict, repr=False)
    """The recipe, and fingerprints of the training audio."""
    scores: dict[str, Any] = field(default_factory=dict)
    directory: Path = Path()
    classifier: Classifier | None = None

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of exactly the files and settings that determine the recognition results."""
        settings = json.dumps(_encode_settings(self), sort_keys=True)
        return hashlib.sha256(b"".join(self.files.values()) + settings.encode()).hexdigest()

    @property
    def files(self) -> dict[str, bytes]:
        """The content of each model file, by file name."""
        files = {DETECTOR_FILE_NAME: self.network}
        if self.classifier:
            files[self.classifier.method.file_name] = self.classifier.weights
        return files

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.checksum[:8]}"


class _ManifestHeader(msgspec.Struct):
    """The keys that show whether this release can read the rest of a manifest."""

    format: int
    classifier: str | None = None


class _Manifest(msgspec.Struct):
    name: str
    checksum: str
    kinds: tuple[str, ...]
    feature_config: FeatureConfig = msgspec.field(name="front_end")
    decoding: DecodingConfig
    scores: dict[str, Any]
    training: dict[str, Any]
    classifier: ClassifierMethod | None = None


def list_shipped_bundles() -> list[str]:
    """Return the names of the bundles in `cudlog_models`, sorted."""
    return sorted(path.parent.name for path in BUNDLES_DIRECTORY.glob(f"*/{MANIFEST_FILE_NAME}"))


def load_bundle(model: str | Path) -> Bundle:
    """Read and verify a bundle. `model` is the name of a shipped bundle, or a directory.

    Raises ModelError if the bundle is missing, corrupt, or from a newer release.
    """
    shipped_names = list_shipped_bundles()
    directory = BUNDLES_DIRECTORY / model if model in shipped_names else Path(model)
    if not (directory / MANIFEST_FILE_NAME).is_file():
        raise ModelError(
            f"There is no model {str(model)!r}. Give a directory that contains "
            f"{MANIFEST_FILE_NAME}, or one of: {', '.join(shipped_names)}."
        )
    try:
        return _read_bundle(directory)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise ModelError(
            f"The model in {directory} is damaged ({error}). Copy it again from its source."
        ) from error


def save_bundle(bundle: Bundle, directory: Path) -> None:
    """Write `bundle` to `directory`, overwriting the files of any bundle there."""
    manifest = {
        "format": bundle.decoding.format_version,
        "name": bundle.name,
        "checksum": bundle.checksum,
        **_encode_settings(bundle),
        "scores": bundle.scores,
        "training": bundle.training,
    }
    manifest_text = json.dumps(manifest, indent=1) + "\n"
    directory.mkdir(parents=True, exist_ok=True)
    for method in ClassifierMethod:
        (directory / method.file_name).unlink(missing_ok=True)
    for file_name, content in bundle.files.items():
        (directory / file_name).write_bytes(content)
    (directory / MANIFEST_FILE_NAME).write_text(manifest_text, encoding="utf-8")


def _encode_settings(bundle: Bundle) -> dict[str, Any]:
    return {
        "kinds": bundle.kinds,
        "front_end": msgspec.to_builtins(bundle.feature_config),
        "decoding": msgspec.to_builtins(bundle.decoding),
        **({"classifier": bundle.classifier.method} if bundle.classifier else {}),
    }


def _read_bundle(directory: Path) -> Bundle:
    # Not msgspec.json, which rejects the NaN that a score can be.
    document = json.loads((directory / MANIFEST_FILE_NAME).read_bytes())
    header = msgspec.convert(document, _ManifestHeader)
    if header.format > FORMAT_VERSION or header.classifier not in (None, *ClassifierMethod):
        raise ModelError(
            f"The model in {directory} is from a newer cudlog (format {header.format}, "
            f"classifier {header.classifier!r}). Upgrade cudlog."
        )
    manifest = msgspec.convert(document, _Manifest)
    method = manifest.classifier
    bundle = Bundle(
        name=manifest.name,
        kinds=manifest.kinds,
        feature_config=manifest.feature_config,
        decoding=manifest.decoding,
        network=(directory / DETECTOR_FILE_NAME).read_bytes(),
        training=manifest.training,
        scores=manifest.scores,
        directory=directory,
        classifier=Classifier(method, (directory / method.file_name).read_bytes())
        if method
        else None,
    )
    if bundle.checksum != manifest.checksum:
        raise ValueError(f"its checksum is {bundle.checksum[:8]}, not {manifest.checksum[:8]}")
    return bundle
