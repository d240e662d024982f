"""cudlog review"""

import threading
import webbrowser
from pathlib import Path

import click

from cudlog.commands.common_options import PATH, tz_option
from cudlog.commands.console import emit_message, emit_warning


@click.command("review")
@click.argument("herd_path", metavar="HERD", type=PATH)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=0,
    help="The port on 127.0.0.1.  [default: a free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
@click.option(
    "--audio",
    "audio_directories",
    metavar="DIR",
    type=PATH,
    multiple=True,
    help="Also look here for recordings and clips, from now on; repeatable.",
)
@click.option("--author", metavar="NAME", help="Who makes the corrections.  [default: your login]")
@tz_option()
def command(
    herd_path: Path,
    port: int,
    no_browser: bool,
    audio_directories: tuple[Path, ...],
    author: str | None,
    tz: str | None,
) -> None:
    """See, hear and correct what was recognised, in a local page in the browser.

    The page also measures the model's accuracy on this farm, and adapts the model to it. The first
    line of output is the URL, which contains a token. Ctrl+C stops the server.
    """
    from cudlog_trainer.review.server import open_review_server  # --help does not need Flask

    with open_review_server(herd_path, port, author, audio_directories, {"tz": tz}) as server:
        emit_message(server.guard.url)
        emit_warning("Every change is saved at once. Press Ctrl+C to stop.")
        if not no_browser:  # in a thread, because some browsers do not return until they exit
            url = server.guard.create_launch_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.wsgi_server.run()
