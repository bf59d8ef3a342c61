//! One shard in RocksDB.
//!
//! A commit is one synced, atomic write that holds the cells, the new ids and series, the counts and the sources'
//! positions. After any crash, the store is therefore at the end of some commit, and the sources go on from
//! exactly there. Readers get the snapshot that the last commit published.

mod acknowledged;
mod backlog;
mod backup;
mod cache;
mod commit;
mod coverage;
mod database;
mod day_summaries;
mod delta;
pub mod event_rows;
mod expiry;
mod folder_lock;
mod follow_table;
mod forget;
mod horizons;
mod key;
mod lru;
mod manifest;
mod metadata;
pub mod migration;
pub mod page_parts;
mod page_table;
mod redistribute;
mod relay;
mod resolve;
mod rules;
mod snapshot;
pub mod spaces;
mod tidy;
mod trait_values;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rocksdb::DB;

pub use crate::shape::ShardNumber;
pub use backup::{Checked, restore};
pub use cache::Cached;
pub use commit::Committer;
pub use coverage::Coverage;
pub use database::NewStore;
pub use day_summaries::name_of_series;
pub use delta::Delta;
pub use folder_lock::FolderLock;
pub use follow_table::FollowTable;
pub use forget::check_forgettable;
pub use horizons::{Horizons, part_of};
pub use manifest::{Expected, Manifest};
pub use metadata::{JourneyMetadata, Metadata, PeopleMetadata, Revisions};
pub use redistribute::{Redistribution, Routing};
pub use resolve::WindowCell;
pub use rules::RewardMetadata;
pub use snapshot::Snapshot;
pub use trait_values::PeopleByValue;
pub use writes::FILE_COMMIT_BYTES;

use crate::cell::{Traffic, Users};
use crate::error::Result;
use crate::numbering::{Dictionary, SeriesTable};
use cache::Cache;

/// What the writer and every snapshot share.
pub struct Store {
    db: Arc<DB>,
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub series: RwLock<SeriesTable>,
    /// Loaded on first use: most questions never need it.
    dictionary: OnceLock<Result<RwLock<Dictionary>>>,
    users: Cache<Users>,
    traffic: Cache<Traffic>,
    /// By the key of the users' cell.
    resolved: Mutex<lru::Lru<key::Key, resolve::Resolved>>,
    summaries: day_summaries::DaySummaries,
    traits: trait_values::TraitCache,
    backlog: backlog::Backlog,
    /// Held for a backup, which lists the files and then measures the log, and would miss a file added between.
    copying: Mutex<()>,
    /// Last, so that it is released after the database has closed.
    _lock: FolderLock,
}

/// Where the database is within a data folder. It appears there only once it is whole.
pub fn database_path(folder: &Path) -> PathBuf {
    folder.join("store")
}

impl Store {
    /// Opens the store in `folder`, or creates one where there is none.
    pub fn open(folder: &Path, expected: &Expected, cache_bytes: usize) -> Result<Arc<Self>> {
        let lock = FolderLock::take(folder)?;
        writes::remove_unfinished(folder)?;
        if !database_path(folder).exists() {
            NewStore::create(folder, &expected.manifest())?.finish()?;
        }
        let db = Arc::new(database::open(&database_path(folder), cache_bytes / 4)?);
        expected.check(&Manifest::read(&db)?)?;
        let has_migrated = migration::run(&db, folder)?;
        let manifest = Manifest::read(&db)?;
        acknowledged::check(&database_path(folder), database::stored_metadata(&db)?.commits)?;

        let mut series = spaces::series::load(&db)?;
        series.set_unused(spaces::unused::load(&db, series.count())?);
        let store = Arc::new(Self {
            db,
            folder: folder.into(),
            manifest,
            series: RwLock::new(series),
            dictionary: OnceLock::new(),
            users: Cache::new(cache_bytes / 2),
            traffic: Cache::new(cache_bytes / 4),
            resolved: Mutex::new(lru::Lru::new(cache_bytes / 4)),
            summaries: day_summaries::DaySummaries::new(),
            traits: Default::default(),
            backlog: Default::default(),
            copying: Mutex::default(),
            _lock: lock,
        });
        if has_migrated {
            store.tidy()?;
        }
        Ok(store)
    }

    pub fn dictionary(&self) -> Result<&RwLock<Dictionary>> {
        self.dictionary.get_or_init(|| self.load_dictionary().map(RwLock::new)).as_ref().map_err(Clone::clone)
    }

    fn stored_metadata(&self) -> Result<Metadata> {
        database::stored_metadata(&self.db)
    }

    pub fn disk_bytes(&self) -> u64 {
        let files = std::fs::read_dir(database_path(&self.folder)).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }
}
