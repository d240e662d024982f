import os
import subprocess
import sys

import click
import pytest

from cudlog.cli import COMMANDS, main
from support.cli import assert_cli_error, run_cli
from support.environment import require

PRINT_MODULES_AFTER_HELP = """
import sys
from cudlog.cli import main
for name in sys.argv[1:]:
    main([name, "--help"], standalone_mode=False)
print(*sys.modules)
"""


def list_modules_after_help(*commands):
    command = [sys.executable, "-c", PRINT_MODULES_AFTER_HELP, *commands]
    return set(subprocess.check_output(command, encoding="utf-8").splitlines()[-1].split())


def iter_options(command):
    yield from command.params
    for subcommand in getattr(command, "commands", {}).values():
        yield from iter_options(subcommand)


def test_status_help_does_not_import_numpy():
    assert "numpy" not in list_modules_after_help("--version", "status")


@pytest.mark.slow
def test_help_imports_no_library_of_an_extra():
    libraries = {"dask", "matplotlib", "pandas", "pyaudio", "scipy", "sklearn", "tensorflow"}
    assert not libraries & list_modules_after_help(*COMMANDS)


def test_command_loads_numpy_with_one_blas_thread():
    code = f"{PRINT_MODULES_AFTER_HELP}import os; print(len(os.listdir('/proc/self/task')))"
    require(sys.platform == "linux", "needs /proc")
    environment = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    output = subprocess.check_output([sys.executable, "-c", code, "summary"], env=environment)
    assert output.splitlines()[-1] == b"1"


def test_format_option_ignores_case_in_every_command():
    commands = [main.get_command(click.Context(main), name) for name in COMMANDS]
    options = [option for command in commands for option in iter_options(command)]
    assert {option.type.case_sensitive for option in options if "--format" in option.opts} == {
        False
    }


@pytest.mark.parametrize("arguments", [["--title", "K\udce4the"], ["--title=K\udce4the"]])
def test_argument_that_is_not_utf8_is_rejected(arguments):
    assert_cli_error(run_cli("report", "herd.db", *arguments), "K?the")


def test_existing_path_need_not_be_utf8(tmp_path):
    require(sys.platform == "linux", "needs a file system that allows any bytes in a name")
    (directory := tmp_path / "K\udce4the").mkdir()
    assert run_cli("farm", "--herd", directory / "herd.db", "--tz", "UTC").returncode == 0
