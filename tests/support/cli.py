"""Running the `cudlog` command, and asserting on its result."""

import csv
import io
import subprocess
import sys
from contextlib import chdir, nullcontext

from click.testing import CliRunner

from cudlog.cli import main


def run_cli(*arguments, input=None, check=False, cwd=None, env=None):
    """Run the command in this process, and return a CompletedProcess with text output.

    An exception that would print a traceback propagates. `check=True` asserts exit status 0.
    """
    arguments = list(map(str, arguments))
    with chdir(cwd) if cwd else nullcontext():
        result = CliRunner().invoke(main, arguments, input=input, env=env, catch_exceptions=False)
    assert not check or result.exit_code == 0, result.stderr
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def run_cli_process(*arguments, input=b"", check=False, timeout=300, **options):
    """Like `run_cli`, in a child process. Use it for signals, pipes and worker processes."""
    result = subprocess.run(
        [sys.executable, "-m", "cudlog", *map(str, arguments)],
        input=input.encode() if isinstance(input, str) else input,
        capture_output=True,
        timeout=timeout,
        **options,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert not check or result.returncode == 0, result.stderr
    return result


def parse_csv_output(result):
    """Return the standard output of a successful command as a list of dictionaries."""
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


def assert_cli_error(result, *expected_substrings):
    """Assert that a command failed with one error line that contains each substring."""
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    error_line = result.stderr.strip().splitlines()[-1]
    assert error_line.startswith("Error: "), result.stderr
    for substring in expected_substrings:
        assert substring in error_line, result.stderr
