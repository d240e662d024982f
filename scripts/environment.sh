# shellcheck shell=sh disable=SC2154
# Functions for the other scripts, which set `checkout` to the repository's root directory first.

python_version=$(cat "$checkout/.python-version")

exit_with_error() {
    echo "Error: $*" >&2
    exit 1
}

# probe_python COMMAND
# Prints the real path of COMMAND if it is a 64-bit Python of the required version that can create
# a virtual environment. It is run, because a version manager's shim can exist and still fail.
probe_python() {
    PYENV_VERSION=$python_version "$1" -I -c '
import ensurepip, os, sys
if "%d.%d" % sys.version_info[:2] != sys.argv[1] or sys.maxsize < 2**32 or "t" in sys.abiflags:
    sys.exit(1)
print(os.path.realpath(sys.executable))' "$python_version" 2>/dev/null
}

# Prints the real path of $PYTHON, or exits if it is unsuitable.
require_given_python() {
    probe_python "$PYTHON" || exit_with_error "PYTHON=$PYTHON is not a 64-bit Python" \
        "$python_version with the venv module. Correct it, or unset it."
}

# Prints the path of a suitable Python: $PYTHON, or else one on PATH, or else one from uv.
obtain_python() (
    if [ -n "${PYTHON:-}" ]; then
        require_given_python
        return
    fi
    IFS=:
    for directory in $PATH; do
        probe_python "$directory/python$python_version" && return
    done
    unset IFS
    probe_python python3 || obtain_managed_python
)

# Prints the path of uv's managed Python, which uv downloads to UV_PYTHON_INSTALL_DIR if necessary.
# Without uv on PATH, a temporary copy is installed. Neither step needs root.
obtain_managed_python() (
    uv=uv
    if ! uv --version >/dev/null 2>&1; then
        uv_venv=$(mktemp -d)
        trap 'rm -rf "$uv_venv"' EXIT
        uv=$uv_venv/bin/uv
        { python3 -m venv "$uv_venv" && run_pip "$uv_venv" install uv; } >&2 ||
            exit_with_error "python3 cannot install uv, which downloads Python $python_version." \
                "Install uv or, on Debian, python3-venv."
    fi
    UV_PYTHON_INSTALL_BIN=0 "$uv" python install "$python_version" >&2 &&
        probe_python "$("$uv" python find --system --managed-python "$python_version")" && return
    exit_with_error "uv cannot download Python $python_version. Check the network, or install" \
        "that version and set PYTHON to its path."
)

# run_pip VENV COMMAND [ARGUMENT...]
run_pip() (
    python=$1/bin/python
    shift
    "$python" -m pip --quiet --disable-pip-version-check "$@"
)

# activate_venv DIRECTORY EXTRAS [OPTIONAL_EXTRA...]
# Installs cudlog in a virtual environment, unless that is up to date, and puts it first on PATH.
activate_venv() {
    venv=$checkout/$1
    requirement=.${2:+[$2]}
    shift 2
    expected_checksum=$(echo "$venv $requirement $*" |
        cat - "$checkout/pyproject.toml" "$checkout/constraints.txt" | cksum)
    if [ ! -x "$venv/bin/python" ] || [ "$(cat "$venv/.ready" 2>/dev/null)" != "$expected_checksum" ]; then
        create_venv "$@" >&2
        echo "$expected_checksum" >"$venv/.ready"
    fi
    PATH=$venv/bin:$PATH
}

# create_venv [OPTIONAL_EXTRA...]
create_venv() {
    echo "Setting up $venv. This happens once."
    # pip's script fails if the checkout has moved, or an earlier set-up was interrupted.
    if ! probe_python "$venv/bin/python" >/dev/null || ! "$venv/bin/pip" --version >/dev/null 2>&1; then
        rm -rf "$venv"
        python=$(obtain_python)
        "$python" -m venv "$venv"
    fi
    install_editable "$requirement" || exit_with_error "pip cannot install cudlog. See its output."
    for extra in "$@"; do
        echo "Installing the $extra extra."
        install_editable ".[$extra]" >"$venv/$extra.log" 2>&1 ||
            echo "The $extra extra cannot be installed (see $venv/$extra.log), so its tests will" \
                "be skipped. Remove $venv to try again."
    done
}

install_editable() (
    cd "$checkout" && run_pip "$venv" install --constraint constraints.txt --editable "$1"
)
