"""Selection of the bundle that a device runs, and its replacement by a verified one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from cudlog.config import Config
from cudlog.errors import ConfigError, ModelError
from cudlog.recognition.bundle import Bundle, load_bundle, save_bundle
from cudlog.recognition.recogniser import recognise

_VERIFICATION_TIMEOUT_S = 120


def load_active_bundle(config: Config) -> Bundle:
    """Load the bundle that the config names, or else the installed one, or else the default."""
    link_path = _get_link_path(config)
    return load_bundle(config.model or (link_path if link_path.is_symlink() else "default"))


def prepare_active_bundle(config: Config) -> Bundle:
    """Load the active bundle and run it once, so that a daemon fails before it reports READY."""
    bundle = load_active_bundle(config)
    _run_bundle(bundle)
    return bundle


def verify_bundle(model: str | Path) -> Bundle:
    """Load a bundle and run it once. Raises ModelError.

    It runs in a child process, because an invalid network can crash LiteRT.
    """
    bundle = load_bundle(model)
    try:
        subprocess.run(
            [sys.executable, "-m", __name__, str(bundle.directory.resolve())],
            capture_output=True,
            text=True,
            check=True,
            timeout=_VERIFICATION_TIMEOUT_S,
            cwd="/",  # -m would import from the working directory first
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        cause = str(error.stdout or "it crashed or timed out").strip().splitlines()[-1].rstrip(".")
        raise ModelError(f"The model {model} does not run here: {cause}.") from error
    return bundle


def install_bundle(config: Config, model: str | Path) -> Bundle:
    """Verify a bundle, copy it beside the database, and activate it. Earlier copies are kept."""
    if config.model:
        raise ConfigError(f"The config sets model = {config.model!r}. Remove that line first.")
    bundle, link_path = verify_bundle(model), _get_link_path(config)
    link_path.parent.mkdir(parents=True, exist_ok=True)
    directory = link_path.with_name(f"{bundle.checksum[:8]}-{os.urandom(4).hex()}")
    directory.mkdir()
    try:
        directory.chmod(0o755)
        save_bundle(bundle, directory)
        for file in directory.iterdir():
            file.chmod(0o644)  # the service's user must read it, whatever the umask
        load_bundle(directory)
    except BaseException:
        shutil.rmtree(directory)
        raise
    _replace_link(link_path, directory.name)
    return bundle


def get_installed_directory_name(config: Config) -> str | None:
    """Return the argument for `restore_installed_bundle`; None if no bundle is installed."""
    link_path = _get_link_path(config)
    return str(link_path.readlink()) if link_path.is_symlink() else None


def restore_installed_bundle(config: Config, directory_name: str | None) -> None:
    """Activate an earlier copy, or with None the default bundle."""
    if directory_name:
        _replace_link(_get_link_path(config), directory_name)
    else:
        _get_link_path(config).unlink(missing_ok=True)
        os.sync()


def _replace_link(link_path: Path, directory_name: str) -> None:
    new_link_path = link_path.with_name("next")
    new_link_path.unlink(missing_ok=True)
    new_link_path.symlink_to(directory_name)
    os.sync()  # the files must reach the SD card before the link to them
    new_link_path.replace(link_path)
    os.sync()


def _get_link_path(config: Config) -> Path:
    """Return the symbolic link to the installed bundle. A link can be replaced atomically."""
    return config.get_directory("models") / "current"


def _run_bundle(bundle: Bundle) -> None:
    """Recognise 3 s of noise bursts, which open the gate, so that every stage runs."""
    sample_rate = bundle.feature_config.sample_rate
    indices = np.arange(3 * sample_rate, dtype=np.float32)
    noise = np.sin(indices * indices)  # a fast sweep, which avoids the memory of numpy.random
    envelope = np.where(indices % sample_rate < sample_rate / 5, 0.3, 0.003).astype(np.float32)
    recognise(noise * envelope, sample_rate, bundle)


if __name__ == "__main__":
    try:
        _run_bundle(load_bundle(sys.argv[1]))
    except Exception as error:
        print(error)
        sys.exit(1)
