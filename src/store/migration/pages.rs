//! Gives the pages of format 1 their one spelling, without secrets.

use rocksdb::{DB, WriteBatch};

use super::{MARKER, Progress};
use crate::calendar::{Day, Days};
use crate::codec;
use crate::error::Result;
use crate::event::clean_page;
use crate::store::key::Key;
use crate::store::spaces::pages::{self, Entry};
use crate::store::{database, tidy};

/// One day's changes, which are written together.
#[derive(Default)]
struct Renames {
    day: Day,
    /// The buckets that lose entries, without them.
    shrunk: WriteBatch,
    moved: Vec<(Key, Vec<u8>)>,
}

/// Returns the days on which any page was renamed. The marker keeps them across a kill.
pub(super) fn rename(db: &DB, progress: &mut Progress) -> Result<Option<Days>> {
    let noted = db.get(MARKER)?.filter(|bytes| !bytes.is_empty());
    let mut days: Option<Days> = noted.map(|bytes| codec::decode(&bytes)).transpose()?;
    let mut write = |renames: Renames| -> Result<()> {
        if renames.moved.is_empty() {
            return Ok(());
        }
        // After the buckets are replaced, as an entry may move into one of them.
        let mut writes = renames.shrunk;
        for (key, entry) in renames.moved {
            writes.merge(key.encode(), entry);
        }
        let renamed = days.map_or(Days::one(renames.day), |days| days.spanning(Days::one(renames.day)));
        days = Some(renamed);
        writes.put(MARKER, codec::encode(&renamed));
        writes.put(tidy::stale_key(db, pages::SPACE.bounds()), []);
        Ok(db.write(writes)?)
    };

    let mut renames = Renames::default();
    database::scan(db.raw_iterator(), pages::SPACE.bounds(), |stored_key, bucket| {
        progress.count_key();
        let day = Key::decode(stored_key)?.start;
        if day != renames.day {
            write(std::mem::replace(&mut renames, Renames { day, ..Renames::default() }))?;
        }
        let mut kept = Vec::new();
        let moved_before = renames.moved.len();
        for entry in pages::entries(bucket)? {
            let old_name = String::from_utf8_lossy(entry.page);
            let name = clean_page(&old_name);
            if name == old_name {
                codec::append(&entry, &mut kept);
            } else {
                let key = pages::SPACE.key(day, pages::bucket_of(name.as_bytes()));
                renames.moved.push((key, codec::encode(&Entry { page: name.as_bytes(), ..entry })));
            }
        }
        if renames.moved.len() > moved_before {
            renames.shrunk.put(stored_key, kept);
        }
        Ok(())
    })?;
    write(renames)?;
    Ok(days)
}
