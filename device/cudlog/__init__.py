"""Jaw movements from a cow's forehead microphone. docs/api.md describes the public names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cudlog.errors import CudlogError
    from cudlog.movements import Heard, JawMovement, Span
    from cudlog.recognition.bundle import load_bundle
    from cudlog.recognition.file_recognition import recognise_recording
    from cudlog.recognition.recogniser import Recogniser, recognise

__all__ = [
    "CudlogError",
    "Heard",
    "JawMovement",
    "Recogniser",
    "Span",
    "load_bundle",
    "recognise",
    "recognise_recording",
]

# Each module is imported on first access, so that `cudlog status` does not import NumPy.
_MODULE_BY_NAME = {
    "CudlogError": "errors",
    "Heard": "movements",
    "JawMovement": "movements",
    "Recogniser": "recognition.recogniser",
    "Span": "movements",
    "load_bundle": "recognition.bundle",
    "recognise": "recognition.recogniser",
    "recognise_recording": "recognition.file_recognition",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'cudlog' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cudlog.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
