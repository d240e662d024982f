import click

from cudlog.audio.microphone import list_inputs
from cudlog.commands.common_options import format_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table

_COLUMNS = ("name", "channels", "rate", "hardware", "address")  # one for each AudioInput field


@click.command("devices")
@format_option()
def command(output_format: str) -> None:
    """List the audio inputs. As --device, give a name, words from a name, or an address.

    The address distinguishes inputs that have the same name. A sound card that is in use, also by
    a running cudlog, is not listed.
    """
    rows = [dict(zip(_COLUMNS, audio_input, strict=True)) for audio_input in list_inputs()]
    if not rows:
        emit_warning("No audio input is available. Plug one in, or stop the program that uses it.")
    if rows or output_format != "table":
        write_table(rows, _COLUMNS, output_format)
