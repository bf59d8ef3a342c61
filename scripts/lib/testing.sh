# shellcheck shell=bash
# The programs that the end-to-end tests run against. Sourced by the other scripts.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

venv=$cache/venv

# Unpacked, not installed: the package would start a Prometheus that listens on every interface.
need_prometheus() {
    have prometheus && have promtool && return
    local folder=$cache/prometheus packages=(prometheus)
    if apt_offers promtool; then packages+=(promtool); fi
    say "Unpacking into $folder: ${packages[*]}"
    mkdir -p "$folder"
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download "${packages[@]}" >&2)
    find "$folder" -maxdepth 1 -name '*.deb' -exec dpkg-deb -x {} "$folder" \; -delete
    ln -sf "$folder"/usr/bin/{prometheus,promtool} "$cache/bin"
}

# conda_tool COMMAND PACKAGE: Debian lacks these, or has them too old. Without one, its tests are skipped.
conda_tool() {
    have "$1" && return
    if need_conda "$2" "$2"; then
        ln -sf "$cache/$2/bin/$1" "$cache/bin"
    else
        say "No $1 without micromamba or conda; the tests that need it will be skipped"
    fi
}

# conda-forge's Go lags behind, but it can fetch the toolchain that go.mod names.
need_go() {
    local module=$root/tests/grafana toolchain
    at_least "$(go env GOVERSION 2>/dev/null)" "go$(sed -n 's/^go //p' "$module/go.mod")" && return
    if need_conda go-nocgo go-nocgo; then
        say "Fetching the Go toolchain that tests/grafana/go.mod names"
        toolchain=$(GOTOOLCHAIN=auto "$cache/go-nocgo/bin/go" -C "$module" env GOROOT) || die "could not fetch Go"
        ln -sf "$toolchain/bin/go" "$cache/bin"
        hash -r
    else
        say "No recent Go without micromamba or conda; the test of the dashboards' schema needs one"
        return 1
    fi
}

need_node() {
    local version
    version=$(sed -n 's/.*"node": ">=\(.*\)".*/\1/p' "$root/tests/grafana/package.json")
    have npm && at_least "$(node --version 2>/dev/null)" "v$version" && return
    if need_conda "nodejs-$version" "nodejs=$version"; then
        ln -sf "$cache/nodejs-$version"/bin/{node,npm} "$cache/bin"
        hash -r
    else
        say "No recent Node.js without micromamba or conda; the tests of the dashboards and the page need one"
        return 1
    fi
}

# need_npm_packages SOURCE FOLDER: installed anew when the lock file changes.
need_npm_packages() {
    local source=$root/$1 folder=$cache/$2
    cmp -s "$source/package-lock.json" "$folder/made-from" && return
    say "Installing the npm packages of $1/package-lock.json into $folder"
    mkdir -p "$folder"
    rm -f "$folder/made-from"
    cp "$source"/package{,-lock}.json "$folder"
    (cd "$folder" && npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
    cp "$source/package-lock.json" "$folder/made-from"
}

need_broker_and_clients() {
    need_venv "$venv" "$root/tests/e2e/requirements.txt"
    "$root/scripts/kafka" classpath >/dev/null
}

need_test_tools() {
    need_broker_and_clients
    need_command kcat
    need_command openssl
    need_command curl
    need_packages iproute2
    need_command chromium
    need_command systemd-analyze systemd
    need_prometheus
    need_redis
    conda_tool weed seaweedfs
    conda_tool kustomize kustomize
    conda_tool docker-compose docker-compose
    # Fills Go's caches while cargo is busy, so that the test of the dashboards need not.
    if need_go; then go -C "$root/tests/grafana" vet ./...; fi
    if need_node; then
        locked npm need_npm_packages tests/grafana grafana-data
        locked npm need_npm_packages tests/page page-tools
    fi
}
