"""Messages from commands to the terminal."""

import click

from cudlog.formats.text import escape_control_characters


def emit_message(text: str) -> None:
    """Print one line to standard output. Control characters in users' text are replaced."""
    click.echo(escape_control_characters(text))


def emit_warning(text: str) -> None:
    """Print one line to standard error. Control characters in users' text are replaced."""
    click.echo(escape_control_characters(text), err=True)
