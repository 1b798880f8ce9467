# Sourced by bin/pat, bin/test and .ci/run, which set $root to the checkout.
# `ensure_venv FILE` brings .venv up to date with that requirements file, printing only to stderr.

venv="$root/.venv"
python="$venv/bin/python"

ensure_venv() {
    stamp="$venv/$1.stamp"
    # The checkout's path counts too: the environment points at it.
    wanted=$({ echo "$root"; cat "$root/$1"; } | sha256sum)
    is_fresh && return
    mkdir -p "$venv" 2>/dev/null && [ -w "$venv" ] ||
        fail "Can't write to $venv. Run this from a clone of your own."
    {
        flock 9
        is_fresh || install_requirements "$1" 9>&-
    } 9>"$venv/lock" >&2 </dev/null
}

is_fresh() {
    [ -x "$python" ] && [ -f "$stamp" ] && read -r found <"$stamp" && [ "$found" = "$wanted" ]
}

install_requirements() {
    echo "Installing the packages of $1 into $venv (once)"
    [ -x "$python" ] || create_venv
    install_with_uv -r "$root/$1" || install_with_pip -r "$root/$1" ||
        fail "Could not install the packages. Check the network and the free disk, and run this again."
    site=$("$python" -I -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    printf '%s\n' "$root" >"$site/pat.pth"
    printf '%s\n' "$wanted" >"$stamp"
}

create_venv() {
    rm -rf "$venv/bin" "$venv/lib" "$venv"/*.stamp
    for base in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do
        if "$base" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$base" -I -m venv --without-pip "$venv"
            return
        fi
    done
    fail "pat needs Python 3.11 or newer, and none is on PATH."
}

install_with_uv() {
    uv=$(command -v uv) || uv="$venv/bin/uv"
    [ -x "$uv" ] || install_with_pip --quiet uv || return
    UV_SYSTEM_CERTS=1 "$uv" pip install --python "$python" --compile-bytecode --quiet \
        ${PIP_INDEX_URL:+--default-index "$PIP_INDEX_URL"} "$@"
}

install_with_pip() {
    if [ -e "$venv/bin/pip3" ] || "$python" -I -m ensurepip >/dev/null 2>&1; then
        "$python" -I -m pip --disable-pip-version-check install "$@"
    elif pip3 --python "$python" --version >/dev/null 2>&1; then
        # Debian and Ubuntu ship Python without ensurepip.
        pip3 --python "$python" --disable-pip-version-check install "$@"
    else
        fail "This Python has no pip. Install uv, or run: sudo apt install python3-venv"
    fi
}

fail() {
    echo "$1" >&2
    exit 1
}
