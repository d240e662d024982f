"""The shipped model bundles: one directory each, with a manifest and a model card."""

from pathlib import Path

BUNDLES_DIRECTORY = Path(__file__).parent
