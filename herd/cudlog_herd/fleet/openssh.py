"""Keys and signatures, made by OpenSSH's ssh-keygen, which Windows and macOS also include."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from cudlog.errors import ConfigError

_TIMEOUT_S = 120
# A signature is valid only in its namespace, so the key can sign nothing else that devices accept.
_NAMESPACE = "cudlog-deployment"
_SIGNER = "cudlog-fleet"


class OpenSshError(ConfigError):
    """ssh-keygen ran, and rejected its input."""


class KeyPair(NamedTuple):
    private_key: bytes
    public_key: str
    """The key type and the key, without a comment."""


def create_key_file(path: Path) -> str:
    """Write a private key with the permissions that OpenSSH requires. Return its public key."""
    run_keygen("-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
    return read_public_key(path.with_name(f"{path.name}.pub"))


def generate_key_pair() -> KeyPair:
    with tempfile.TemporaryDirectory(prefix="cudlog-") as directory:
        public_key = create_key_file(path := Path(directory, "key"))
        return KeyPair(path.read_bytes(), public_key)


def read_public_key(path: Path) -> str:
    """Return the type and the key of a .pub file. Raises ConfigError for any other file."""
    with path.open("rb") as file:
        content = file.read(10_000)
    # PowerShell 5 redirects output as UTF-16.
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    key = " ".join(content.decode(encoding, "replace").split()[:2])
    try:
        run_keygen("-l", "-f", "-", content=f"{key}\n".encode())
    except OpenSshError as error:
        raise ConfigError(f"{path} is not an SSH public key. Give a .pub file.") from error
    return key


def format_allowed_signers(public_key: str) -> str:
    return f'{_SIGNER} namespaces="{_NAMESPACE}" {public_key}\n'


def sign_content(content: bytes, key_path: Path) -> bytes:
    signature = run_keygen("-Y", "sign", "-n", _NAMESPACE, "-f", key_path, content=content)
    return signature.replace(b"\r\n", b"\n")


def verify_signature(content: bytes, signature: bytes, allowed_signers_path: Path) -> None:
    """Raise OpenSshError unless a key in `allowed_signers_path` signed `content`."""
    with tempfile.TemporaryDirectory(prefix="cudlog-") as directory:
        (signature_path := Path(directory, "signature")).write_bytes(signature)
        options = ("-n", _NAMESPACE, "-I", _SIGNER, "-f", allowed_signers_path)
        run_keygen("-Y", "verify", *options, "-s", signature_path, content=content)


def run_keygen(*arguments: str | Path, content: bytes = b"") -> bytes:
    """Return the standard output. Raises OpenSshError if the exit status is not 0."""
    try:
        result = subprocess.run(
            ["ssh-keygen", *arguments], input=content, capture_output=True, timeout=_TIMEOUT_S
        )
    except FileNotFoundError as error:
        raise ConfigError("ssh-keygen is missing. Install the OpenSSH client.") from error
    except subprocess.TimeoutExpired as error:
        raise ConfigError(f"ssh-keygen timed out after {_TIMEOUT_S} s. Try again.") from error
    if result.returncode:
        lines = result.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
        raise OpenSshError(f"ssh-keygen failed: {lines[-1].rstrip('.')}.")
    return result.stdout
