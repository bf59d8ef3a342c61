//! The fixed limits, each set well above real use. `docs/operations.md` lists them.

pub const RECORD_BYTES: usize = 1 << 20;
pub const BODY_BYTES: usize = 32 << 20;
/// Compressed bytes may expand to so many times their size, and so much more.
pub const EXPANSION: i64 = 500;
pub const FREE_EXPANSION_BYTES: i64 = 256 << 20;
/// The mapped values of an envelope, which each of its records takes.
pub const SHARED_BYTES: usize = 8 << 10;
pub const ARCHIVE_FILES: usize = 100_000;
/// Ids, event names, flags and dimension values.
pub const NAME_BYTES: usize = 256;
pub const PAGE_BYTES: usize = 2048;
pub const DIMENSIONS: usize = 16;
pub const TRAITS: usize = 16;
/// A user with so many ids that follow it, or a guest that has changed hands so often, is counted in a metric.
pub const CROWD: u32 = 1000;
pub const MAKE_UP_DAYS: u16 = 366;
pub const FUNNEL_STEPS: usize = 16;
/// From a funnel's first day of entry to the end of its last attempt.
pub const FUNNEL_DAYS: usize = 3000;
pub const CURRENCY_BYTES: usize = 16;
/// So many have gauges and history.
pub const LISTED_CURRENCIES: usize = 200;
pub const SEGMENT_BYTES: usize = 4096;
pub const SEGMENT_NESTING: usize = 32;
pub const WINDOWS: usize = 10_000;
pub const CELLS: usize = 200_000;
/// Each cell of a `uniques` answer holds a sketch of up to 16 KiB until the end.
pub const SKETCH_CELLS: usize = 20_000;
pub const RANKED_ROWS: usize = 1000;
pub const ROLLING_DAYS: usize = 366;
pub const REJECTED_RECORDS: usize = 1000;
pub const REJECTED_RECORD_BYTES: usize = 1024;
/// What one question may hold beyond the cache, and what all of them may.
pub const QUESTION_BYTES: usize = 256 << 20;
pub const ALL_QUESTIONS_BYTES: usize = 512 << 20;
