"""The herd commands. Each command's module defines it as `command`."""
