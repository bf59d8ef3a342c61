# shellcheck shell=bash
# Installs what a Debian or Ubuntu machine lacks, and says so first. Sourced by the other scripts.
# System packages come from apt; everything else goes under $cache and needs no root.

# shellcheck disable=SC2034  # for the scripts that source this one
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tallyfold
mkdir -p "$cache/bin"
# First, since a program is put there only when the machine's own is missing or too old.
PATH=$cache/bin:$PATH

say() { echo "==> $*" >&2; }

die() {
    echo "error: $*" >&2
    exit 2
}

have() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root or sudo: $*"
    fi
}

# locked NAME COMMAND...: installs run side by side, and two of them must not fill the same folder.
locked() {
    (
        flock 9
        "${@:2}"
    ) 9>"$cache/$1.lock"
}

apt_update() {
    have apt-get || die "this script installs with apt, which is not here; install by hand: $*"
    # Once an hour is enough for the several installs of one run.
    [[ -n $(find "$cache/apt-updated" -mmin -60 2>/dev/null) ]] && return
    as_root apt-get -qq update >&2
    touch "$cache/apt-updated"
}

apt_offers() {
    locked apt apt_update "$1"
    # apt reads an unknown name as a pattern, so that g++-16 would find clang-16.
    [[ $(LC_ALL=C apt-cache policy "?exact-name($1)") =~ Candidate:\ [0-9] ]]
}

need_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing with apt: ${missing[*]}"
    locked apt apt_update "${missing[@]}"
    locked apt as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -y -o DPkg::Lock::Timeout=600 --no-install-recommends install "${missing[@]}" >/dev/null
}

# need_command COMMAND [PACKAGE]: a copy that did not come from apt is as good.
need_command() { have "$1" || need_packages "${2:-$1}"; }

# The package redis-server would start a server. All it adds to redis-tools is this link: the program goes by its name.
need_redis() {
    have redis-server && have redis-cli && return
    need_packages redis-tools
    ln -sf /usr/bin/redis-check-rdb "$cache/bin/redis-server"
}

# Succeeds if conda-forge's packages can be installed. Only newer releases of Debian package a client.
have_conda() {
    have micromamba || have conda || { apt_offers micromamba && need_packages micromamba; }
}

# need_conda FOLDER PACKAGE...: makes $cache/FOLDER, and fails if that cannot be done.
need_conda() {
    [[ -s $cache/$1/conda-meta/history ]] || { have_conda && locked conda conda_create "$@"; }
}

conda_create() {
    local folder=$cache/$1 client=micromamba
    [[ -s $folder/conda-meta/history ]] && return
    have micromamba || client=conda
    say "Installing from conda-forge into $folder: ${*:2}"
    rm -rf "$folder"
    "$client" create -y -q -p "$folder" --override-channels -c conda-forge "${@:2}" >&2 && return
    rm -rf "$folder"
    return 1
}

# at_least VERSION MINIMUM
at_least() { printf '%s\n' "$2" "$1" | sort -C -V; }

# Sets $python to the release that .python-version names.
need_python() {
    local version
    version=$(<"$root/.python-version")
    python=python$version
    "$python" -c 'import ensurepip' 2>/dev/null && return
    if apt_offers "$python-venv"; then
        need_packages "$python-venv"
        python=/usr/bin/$python
    else
        need_conda "python-$version" "python=$version" || die "install Python $version, or micromamba to fetch it with"
        python=$cache/python-$version/bin/$python
    fi
}

# need_venv FOLDER REQUIREMENTS: made anew when the requirements or the version of Python change.
need_venv() {
    local python wanted
    wanted=$(cat "$root/.python-version" "$2")
    [[ -x $1/bin/python && $(cat "$1/made-from" 2>/dev/null) == "$wanted" ]] && return
    need_python
    say "Installing the Python packages of ${2#"$root"/} into $1"
    "$python" -m venv --clear "$1"
    "$1/bin/pip" install -q --disable-pip-version-check -r "$2" >&2
    echo "$wanted" >"$1/made-from"
}
