"""Interfaces to the operating system, the file system and the hardware."""
