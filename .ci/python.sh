# Sourced by the checks: activates the virtual environment that they share.
# `need PACKAGE...` installs into it.
[ -x target/ci/venv/bin/pip ] || python3 -m venv target/ci/venv
source target/ci/venv/bin/activate
need() { pip install --quiet --disable-pip-version-check "$@"; }
