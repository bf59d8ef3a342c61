//! Lets a binary that links a prebuilt RocksDB find it again at run time.

fn main() {
    // The binary holds these files, and Cargo would miss a new one.
    println!("cargo::rerun-if-changed=src/http/page/assets");
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    if let Ok(folder) = std::env::var("ROCKSDB_LIB_DIR") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
