# shellcheck shell=sh disable=SC2034
# Shared by the scripts `guest` and `server`.
share=/mnt/share
checkout=$share/checkout
python=/opt/cudlog/current/bin/python

# check DESCRIPTION COMMAND...
# Records the exit status for check_results.py, and continues after a failure.
check() {
    description=$1 status=0
    shift
    "$@" || status=$?
    echo "$status $description" >>"$share/checks"
}

run_as_farm() {
    runuser -u farm -- env XDG_RUNTIME_DIR="/run/user/$(id -u farm)" "$@"
}
