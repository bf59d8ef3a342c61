//! Links RocksDB and the C++ runtime into a release binary, which then needs nothing from its compiler or the build's
//! folders. Any other build loads a prebuilt RocksDB from where it is, since that links faster.
//!
//! Other crates and `std` ask for these libraries as shared ones, and a build script cannot take that back. But the
//! linker looks in this package's folder first, so a linker script there stands in for each library.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    // The binary holds these files, and Cargo would miss a new one.
    println!("cargo::rerun-if-changed=src/http/page/assets");
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=CXX");
    let prebuilt = env::var_os("ROCKSDB_LIB_DIR").map(PathBuf::from);
    let native_gnu = variable("HOST") == variable("TARGET") && variable("TARGET").ends_with("-linux-gnu");
    if native_gnu && variable("PROFILE") == "release" {
        match link_statically(prebuilt.as_deref()) {
            Ok(()) => return,
            Err(missing) => {
                println!("cargo::warning=no {missing}, so the binary will need this machine's shared libraries");
                // Cargo runs this again at each build while a file that it watches does not exist.
                println!("cargo::rerun-if-changed={missing}");
            }
        }
    }
    if let Some(folder) = prebuilt {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
}

/// Fails, having changed nothing, with the name of an archive that is missing.
fn link_statically(prebuilt: Option<&Path>) -> Result<(), String> {
    let mut libraries = vec![
        ("stdc++", vec![compilers("libstdc++.a")?]),
        ("gcc_s", vec![compilers("libgcc_eh.a")?, compilers("libgcc.a")?]),
    ];
    if let Some(folder) = prebuilt {
        // conda-forge's also calls LZ4, zstd and zlib, which other crates bring.
        libraries.push(("rocksdb", vec![existing(folder.join("librocksdb.a"))?, compilers("libsnappy.a")?]));
        // Puts it ahead of those crates, as GNU ld reads each archive only once.
        println!("cargo::rustc-link-lib=static:-bundle=rocksdb");
    }
    let folder = variable("OUT_DIR");
    // One that an earlier run left would hide the RocksDB that is compiled from source.
    let _ = fs::remove_file(format!("{folder}/librocksdb.a"));
    for (name, archives) in libraries {
        let quoted: Vec<_> = archives.iter().map(|archive| format!("\"{}\"", archive.display())).collect();
        fs::write(format!("{folder}/lib{name}.a"), format!("GROUP({})\n", quoted.join(" "))).expect("to write OUT_DIR");
    }
    println!("cargo::rustc-link-search=native={folder}");
    Ok(())
}

/// The archive of this name that the C++ compiler would link.
fn compilers(name: &str) -> Result<PathBuf, String> {
    let compiler = env::var("CXX").unwrap_or_else(|_| "c++".into());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or("c++"));
    let printed = command.args(words).arg(format!("-print-file-name={name}")).output().map_err(|_| name)?.stdout;
    existing(String::from_utf8_lossy(&printed).trim().into())
}

fn existing(path: PathBuf) -> Result<PathBuf, String> {
    if path.is_file() { Ok(path) } else { Err(path.display().to_string()) }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}
