"""Exceptions for conditions that the user can correct."""


class CudlogError(Exception):
    """Base class. The message is one line: the cause, with its parameter and value, then a fix."""


class ConfigError(CudlogError):
    """An option, argument, config key or stored setting is invalid."""


class AudioError(CudlogError):
    """An audio file, stream or input device cannot be read."""


class ModelError(CudlogError):
    """A model bundle or bout model is missing, corrupt or incompatible."""


class FormatError(CudlogError):
    """A table, label track, parcel, date or time is malformed or ambiguous."""


class DataError(CudlogError):
    """The input is well formed, but is inconsistent or insufficient for the operation."""


class StoreError(CudlogError):
    """A device database or herd database cannot be opened, read or written."""


class OutputError(CudlogError):
    """An output file or push destination cannot be written, or must not be overwritten."""
