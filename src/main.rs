//! The `tallyfold` command.

/// Also replaces `malloc` for the Kafka client and RocksDB, which allocate for every record and key.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Huge pages spare the dictionary a TLB miss for each event. Few arenas keep their slack small, and a background
/// thread returns memory while the server idles. A commit's large buffers are kept for the next, as small ones are.
// SAFETY: jemalloc reads this symbol as a pointer to a C string, and nothing else defines it strongly.
#[unsafe(export_name = "malloc_conf")]
static ALLOCATOR_OPTIONS: &u8 =
    &b"thp:always,narenas:4,background_thread:true,dirty_decay_ms:4000,oversize_threshold:0\0"[0];

fn main() -> std::process::ExitCode {
    tallyfold::cli::main()
}
