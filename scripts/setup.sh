# shellcheck shell=bash
# Sourced by the scripts beside it. `set_up [EXTRA]` leaves clcluster installed in .venv, with an OpenCL
# device that computes. Whatever is in place already is left alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
python=$venv/bin/python
in_parallel=(--numprocesses auto --maxprocesses 4 --dist worksteal)  # for pytest
# Packages are installed without bytecode, and Python keeps that of the few modules in use.
unset PYTHONDONTWRITEBYTECODE

say() { printf '%s\n' "$*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# Fails where there is no apt, or no way to become root. sudo may ask for a password only on a terminal.
apt_install() {
    local as_root=()
    have apt-get || return 1
    if [ "$(id -u)" -ne 0 ]; then
        have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; } || return 1
        as_root=(sudo)
    fi
    say "Installing $* with apt-get"
    # One unreachable source fails the update, though the others may hold the package.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            printf '%s\n' "$name"
            return
        fi
    done
    fail "clcluster needs Python 3.11 or later. Install it, or name it in the variable PYTHON."
}

make_venv() {
    "$python" -c 'import pip' 2>/dev/null && return
    local base package
    base=$(find_python) || exit
    package=$("$base" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
    say "Making $venv"
    # Debian and Ubuntu ship the part of venv that installs pip in a package of its own.
    if "$base" -c 'import ensurepip' 2>/dev/null; then
        "$base" -m venv --clear "$venv"
    elif "$base" -c 'import pip' 2>/dev/null; then
        "$base" -m venv --clear --without-pip "$venv"
        "$base" -m pip --python "$python" install --quiet pip
    elif apt_install "$package"; then
        "$base" -m venv --clear "$venv"
    else
        fail "$base has neither pip nor ensurepip. Have $package installed, or name another Python in the variable PYTHON."
    fi
}

# The install is editable, so only a change to pyproject.toml calls for another.
install_package() {
    local record=$venv/installed${1:+-$1}.toml
    cmp -s "$root/pyproject.toml" "$record" && return
    say "Installing clcluster${1:+[$1]} and its dependencies"
    "$python" -m pip install --quiet --disable-pip-version-check --no-compile --editable "$root${1:+[$1]}" >&2 || return
    cp "$root/pyproject.toml" "$record"
}

# Runs a kernel on the named device, or else the best one, and leaves any complaint in `complaint`.
# The caches are empty, because a stored kernel would hide a missing compiler.
probe() {
    local empty status=0
    empty=$(mktemp -d)
    complaint=$(env -u CLCLUSTER_DEVICE -u PYOPENCL_CTX POCL_CACHE_DIR="$empty" CLCLUSTER_CACHE_DIR="$empty" \
        "$python" -m clcluster.runtime "$@" 2>&1) || status=$?
    rm -rf "$empty"
    return "$status"
}

have_device() {
    probe && return
    local of_best=$complaint
    if ! probe cpu; then
        complaint=$of_best
        return 1
    fi
    say "The best OpenCL device does not work, so the CPU takes its place. $of_best"
    export CLCLUSTER_DEVICE=${CLCLUSTER_DEVICE:-cpu}
}

ensure_device() {
    have_device && return
    say "No OpenCL device works here. Getting PoCL, which runs kernels on the CPU."
    apt_install pocl-opencl-icd && have_device && return
    [ "$(uname -m)" = x86_64 ] && have gcc && install_package cpu && have_device && return
    say "$complaint"
    fail "Could not set up PoCL: its system package needs root, and its wheel needs x86-64, gcc and libc6-dev. See docs/install.md."
}

set_up() {
    make_venv
    install_package "${1:-}"
    ensure_device
}
