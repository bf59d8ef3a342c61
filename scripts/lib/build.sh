# shellcheck shell=bash
# Everything that cargo needs to build Tallyfold. Sourced by the other scripts.

# shellcheck source=scripts/lib/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/install.sh"

target=${CARGO_TARGET_DIR:-$root/target}
rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
gcc_version=16

rust_fits() { at_least "$(rustc --version 2>/dev/null | cut -d' ' -f2)" "$rust_version"; }

use_conda_rust() {
    need_conda "rust-$rust_version" "rust=$rust_version" || return
    # Only Rust's own programs: the C compiler that the package brings along does not see the system's headers.
    local folder=$cache/rust-$rust_version
    mkdir -p "$folder/only-rust"
    ln -sf "$folder"/bin/{cargo,cargo-clippy,cargo-fmt,clippy-driver,rustc,rustdoc,rustfmt} "$folder/only-rust"
    PATH=$folder/only-rust:$PATH
}

need_rust() {
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    rust_fits && return
    if ! have rustup; then
        use_conda_rust && return
        need_packages curl ca-certificates
        say "Installing rustup into ${CARGO_HOME:-$HOME/.cargo}"
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -q -y --no-modify-path --default-toolchain none >&2
    fi
    if ! rustup which --toolchain "$rust_version" cargo &>/dev/null; then
        say "Installing Rust $rust_version with rustup; your default toolchain stays as it is"
        rustup toolchain install "$rust_version" --profile minimal -c clippy -c rustfmt >&2
    fi
    PATH=$(dirname "$(rustup which --toolchain "$rust_version" cargo)"):$PATH
}

# For the C and C++ inside some crates: librdkafka, jemalloc, and RocksDB when no prebuilt one is at hand.
need_gcc() {
    at_least "$(c++ -dumpversion)" "$gcc_version" && return
    local gcc gxx folder=$cache/gcc-$gcc_version
    if apt_offers "g++-$gcc_version"; then
        need_packages "g++-$gcc_version"
        gcc=gcc-$gcc_version gxx=g++-$gcc_version
    elif need_conda "gcc-$gcc_version" "gxx=$gcc_version"; then
        # Left to itself, it sees only conda's headers and libraries.
        gcc="'$folder/bin/gcc' --sysroot=/" gxx="'$folder/bin/g++' --sysroot=/"
    else
        say "No GCC $gcc_version without micromamba or conda; trying this machine's compiler, which is not tested"
        return
    fi
    printf '#!/bin/sh\nexec %s "$@"\n' "$gcc" >"$cache/bin/cc"
    printf '#!/bin/sh\nexec %s "$@"\n' "$gxx" >"$cache/bin/c++"
    chmod +x "$cache"/bin/{cc,c++}
    hash -r
}

# The bindings are generated from the bundled headers, so a library of any other version would corrupt memory.
need_rocksdb() {
    local version
    version=$(sed -n '/^name = "librocksdb-sys"/{n;s/.*+\(.*\)"/\1/p}' "$root/Cargo.lock")
    if [[ -z ${ROCKSDB_LIB_DIR:-} ]]; then
        if ! need_conda "rocksdb-$version" "rocksdb=$version"; then
            say "No prebuilt RocksDB $version without micromamba or conda; the first build compiles it (15 minutes more)"
            return
        fi
        export ROCKSDB_LIB_DIR=$cache/rocksdb-$version/lib
    fi
    [[ -e $ROCKSDB_LIB_DIR/librocksdb.so.$version ]] ||
        die "Cargo.lock needs RocksDB $version, and $ROCKSDB_LIB_DIR has no librocksdb.so.$version"
}

need_build_tools() {
    need_packages build-essential pkg-config libclang-dev libcurl4-openssl-dev libsnappy-dev libssl-dev zlib1g-dev
    need_gcc
    need_rust
    need_rocksdb
}

# Sets TALLY_BIN to an optimised build, unless it names a binary already.
need_release_binary() {
    [[ -n ${TALLY_BIN:-} ]] && return
    need_build_tools
    cargo build --manifest-path "$root/Cargo.toml" --locked --release
    export TALLY_BIN=$target/release/tallyfold
}
