"""The device's commands. Each module defines one, as the attribute `command`."""
