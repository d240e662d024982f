"""cudlog models"""

from pathlib import Path

import click

from cudlog.commands import options
from cudlog.commands.common_options import format_option
from cudlog.commands.console import emit_message
from cudlog.config import load_config
from cudlog.diagnostics.benchmark import measure_recognition_ms_per_s
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import Bundle, list_shipped_bundles, load_bundle
from cudlog.recognition.installation import install_bundle, load_active_bundle, verify_bundle


@click.command("models")
@click.option(
    "--verify", "model_to_verify", metavar="NAME|PATH", help="Check a bundle and run it once."
)
@click.option(
    "--install",
    "model_to_install",
    metavar="NAME|PATH",
    help="Verify a bundle, then put it into service.",
)
@options.config_option
@options.db_option
@format_option()
def command(
    model_to_verify: str | None,
    model_to_install: str | None,
    config_path: Path | None,
    db: Path | None,
    output_format: str,
) -> None:
    """List the model bundles, or put one into service for cudlog run.

    The list gives each bundle's size, its recorded event F1, and its cost on this machine, in CPU
    milliseconds per second of audio with continuous chewing.

    --install copies a bundle beside the database, and activates it only after it has run once.
    """
    config = load_config(config_path, db=db)
    if model_to_verify:
        emit_message(f"{verify_bundle(model_to_verify).identity} is intact, and runs here.")
    if model_to_install:
        identity = install_bundle(config, model_to_install).identity
        emit_message(f"{identity} is installed. To start it: sudo systemctl restart cudlog")
    if model_to_verify or model_to_install:
        return
    active_bundle = load_active_bundle(config)
    bundles = (*map(load_bundle, list_shipped_bundles()), active_bundle)
    unique_bundles = {bundle.identity: bundle for bundle in bundles}.values()
    rows = [_describe_bundle(bundle, bundle is active_bundle) for bundle in unique_bundles]
    write_table(rows, list(rows[0]), output_format)


def _describe_bundle(bundle: Bundle, is_active: bool) -> dict[str, object]:
    event_f1 = bundle.scores.get("event_f1")
    return {
        "name": bundle.name,
        "identity": bundle.identity,
        "in_service": is_active,
        "kinds": " ".join(bundle.kinds),
        "kb": round(sum(map(len, bundle.files.values())) / 1000),
        "event_f1": event_f1 and round(event_f1, 3),
        "cpu_ms_per_s": round(measure_recognition_ms_per_s(bundle), 2),
    }
