"""Decoders of audio file formats."""
