"""Herd analysis on a workstation. docs/api.md describes `open_dataset`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cudlog_herd.dataset import HerdDataset, open_dataset

__all__ = ["HerdDataset", "open_dataset"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'cudlog_herd' has no attribute {name!r}")
    from cudlog_herd import dataset  # imported on use: a device has no pandas

    return getattr(dataset, name)
