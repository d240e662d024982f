"""The trainer commands. Each module defines one, named `command`."""
