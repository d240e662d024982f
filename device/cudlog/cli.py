"""The root command. It imports a subcommand only when it is called, for a fast start-up."""

import importlib
import io
import os
import re
import sys
from typing import Any

import click

from cudlog.errors import CudlogError

# name: (package that has the `commands.<name>` module, summary for --help)
COMMANDS = {
    "demo": ("cudlog_trainer", "Try cudlog on a recording or on a simulated herd."),
    "analyze": ("cudlog", "Recognise the jaw movements in recordings."),
    "run": ("cudlog", "Listen to a microphone or a pipe, and log jaw movements."),
    "devices": ("cudlog", "List the audio inputs."),
    "check": ("cudlog", "Test a device before it goes on a cow."),
    "status": ("cudlog", "Show whether a device is logging."),
    "clock": ("cudlog_herd", "List a device's boots, and date those whose time is unconfirmed."),
    "models": ("cudlog", "List the model bundles, or put one into service."),
    "bench": ("cudlog", "Time the recogniser on this machine."),
    "provision": ("cudlog_herd", "Write a device's name, settings and key to its SD card."),
    "deploy": ("cudlog_herd", "Send a signed model or setting to the devices."),
    "push": ("cudlog_herd", "Send a device's new data to a server or a directory."),
    "sync": ("cudlog_herd", "Merge device data into the herd database."),
    "fleet": ("cudlog_herd", "Show each device's state, and which ones need a visit."),
    "recordings": ("cudlog_herd", "List the recordings in a database, or withdraw one."),
    "farm": ("cudlog_herd", "Show or set the farm's time zone and feeding timetable."),
    "assign": ("cudlog_herd", "Record which cow wore which device, and spans to exclude."),
    "roster": ("cudlog_herd", "Record each animal's group, and the day it left."),
    "bouts": ("cudlog_herd", "Find rumination and eating bouts in label tracks."),
    "summary": ("cudlog_herd", "Tabulate rumination, eating and intake by animal and day."),
    "calibrate": ("cudlog_herd", "Fit intake coefficients to weighed intakes."),
    "report": ("cudlog_herd", "Write the morning report as one HTML page."),
    "review": ("cudlog_trainer", "See, hear and correct what was recognised, in a browser."),
    "episodes": ("cudlog_herd", "List the episodes of reduced chewing, or close one."),
    "export": ("cudlog_herd", "Write events, summaries or alerts for other programs."),
    "train": ("cudlog_trainer", "Train a model on labelled recordings."),
    "evaluate": ("cudlog_trainer", "Score a model, a training recipe or bouts against labels."),
    "replicate": ("cudlog_trainer", "Repeat the experiments of the two published methods."),
    "plot": ("cudlog_trainer", "Draw a recording with the movements recognised in it."),
    "trial-stats": ("cudlog_trainer", "Compare the treatments of a feeding trial."),
    "simulate-trial": ("cudlog_trainer", "Write the device data of a simulated trial."),
    "forage-stats": ("cudlog_trainer", "Test how forage changes the sound of jaw movements."),
}

# import name: the extra that installs it
EXTRAS = {
    "pyaudio": "mic",
    **dict.fromkeys(("dask", "distributed"), "dask"),
    **dict.fromkeys(("keras", "sklearn", "tensorflow"), "train"),
    **dict.fromkeys(("matplotlib", "pandas", "scipy", "xlsxwriter"), "stats"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # The matrices are small, so extra BLAS threads would only busy-wait. NumPy reads this
        # variable when it is imported.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        package, _ = COMMANDS[cmd_name]
        module = importlib.import_module(f"{package}.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for argument in args:
            _check_encoding(argument)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CudlogError as error:
            raise click.ClickException(str(error)) from error
        except UnicodeEncodeError as error:  # a file name that would be stored or written as text
            raise _create_encoding_error(error.object) from error
        except BrokenPipeError:
            raise  # click exits without a message
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}.") from error
        except ModuleNotFoundError as error:
            extra = EXTRAS.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise click.ClickException(format_missing_extra(extra)) from error


def format_missing_extra(extra: str) -> str:
    return (
        f"The {extra} extra is not installed. In the cudlog checkout, run: "
        f"uv tool install --python 3.14 '.[{extra}]'"
    )


def _check_encoding(argument: str) -> None:
    """Reject bytes that are not UTF-8, except in the name of an existing file or directory."""
    # Python represents each such byte as a lone surrogate.
    match = re.match(r"(?:--[\w-]+=)?(.*[\udc80-\udcff][^/]*)", argument, re.DOTALL)
    if match and not os.path.lexists(match[1]):
        raise _create_encoding_error(argument)


def _create_encoding_error(text: str) -> click.ClickException:
    return click.ClickException(
        f"{text[:200].encode(errors='replace').decode()!r} is not UTF-8 text. "
        "Set the terminal to UTF-8, or rename the file."
    )


@click.group("cudlog", cls=_LazyGroup)
@click.version_option(package_name="cudlog")
def main() -> None:
    """Bites, chews, rumination time and intake from a cow's forehead microphone."""
    if sys.stderr is None:  # closed by the parent; no data file may reuse descriptor 2
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # animal IDs may be outside the locale's charset
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
