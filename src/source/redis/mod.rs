//! Reads Redis bitmaps and sets as [`Bits`]. It keeps no position: the store says which bits it has already.

mod layout;
mod server;

use foldhash::HashSet;
use url::Url;

pub use layout::Layout;

use crate::calendar::{Day, Days};
use crate::error::Result;
use crate::query::known_dates::{Bits, Meaning};
use layout::{KeyMeaning, offsets};
use server::{Content, Server};

/// With these, a part stays well under the limit of a request's body.
const BITS_PER_PART: usize = 1_000_000;
const ID_BYTES_PER_PART: usize = 16 << 20;
/// A user's days from 1970 on fit in so many, and any string of Redis in the second.
const USER_BYTES: usize = 8 << 10;
const STRING_BYTES: usize = 512 << 20;
const KEYS_NAMED: usize = 10;

/// What was found that is no bit of the import.
#[derive(Default)]
pub struct Oddities {
    pub count: u64,
    /// The first few, in words.
    pub examples: Vec<String>,
}

impl Oddities {
    fn note(&mut self, key: &[u8], what: &str) {
        self.count += 1;
        if self.examples.len() < KEYS_NAMED {
            self.examples.push(format!("{} {what}", String::from_utf8_lossy(key)));
        }
    }
}

#[derive(Default)]
pub struct Survey {
    pub keys: u64,
    pub other_keys: Oddities,
    pub impossible_bits: Oddities,
}

pub struct RedisImport {
    pub url: Url,
    pub layout: Layout,
    pub meaning: Meaning,
    /// Bit 1 is a period's first day, and not bit 0.
    pub counts_from_1: bool,
}

struct Reading<'a> {
    import: &'a RedisImport,
    /// Takes a part, and how many keys have been read.
    send: &'a mut dyn FnMut(Bits, u64) -> Result<()>,
    part: Bits,
    id_bytes: usize,
    /// The keys and members read lately. One that comes again in a later part is known to the store by then.
    seen: HashSet<Vec<u8>>,
    survey: Survey,
}

impl RedisImport {
    pub fn read(&self, send: &mut dyn FnMut(Bits, u64) -> Result<()>) -> Result<Survey> {
        let part = Bits { meaning: self.meaning.clone(), ids: Vec::new(), bits: Vec::new() };
        let mut reading =
            Reading { import: self, send, part, id_bytes: 0, seen: HashSet::default(), survey: Survey::default() };
        for mut server in Server::all(&self.url)? {
            server.scan(&self.layout.glob, |server, keys| reading.read_keys(server, keys))?;
        }
        reading.send_part()?;
        Ok(reading.survey)
    }
}

/// Text that is longer than `bitmap_bytes` is hardly a bitmap: its every byte would have to be a letter or a sign.
fn describe_if_no_bitmap(bytes: &[u8], bitmap_bytes: usize) -> Option<&'static str> {
    if bytes.starts_with(b"HYLL") && bytes.len() >= 16 {
        return Some("is a HyperLogLog, which cannot be merged with Tallyfold's, as Redis uses another hash");
    }
    let is_text = bytes.len() > bitmap_bytes && bytes.iter().all(|&byte| byte.is_ascii_graphic() || byte == b' ');
    is_text.then_some("holds text")
}

impl Reading<'_> {
    fn read_keys(&mut self, server: &mut Server, mut keys: Vec<Vec<u8>>) -> Result<()> {
        let layout = &self.import.layout;
        if self.seen.len() > BITS_PER_PART {
            self.send_part()?;
            self.seen.clear();
        }
        keys.retain(|key| layout.takes(key) && self.seen.insert(key.clone()));
        let (at_once, most_bytes) =
            if layout.has_user { (keys.len().max(1), USER_BYTES + 1) } else { (1, STRING_BYTES) };
        for keys in keys.chunks(at_once) {
            for (key, content) in keys.iter().zip(server.contents(keys, most_bytes)?) {
                self.survey.keys += 1;
                match (layout.meaning_of(key), content) {
                    (_, Content::Gone) => {}
                    (None, _) => self.survey.other_keys.note(key, "names no date or user"),
                    (Some(meaning), Content::Text(bytes)) => self.read_bitmap(key, meaning, &bytes)?,
                    (Some(meaning), Content::OtherType) => match server.type_of(key)?.as_str() {
                        "set" if matches!(meaning, KeyMeaning::Flag) => {
                            server.scan_set(key, |member| self.add_member(key, member))?
                        }
                        other => self.survey.other_keys.note(key, &format!("is a {other}")),
                    },
                }
            }
        }
        Ok(())
    }

    fn read_bitmap(&mut self, key: &[u8], meaning: KeyMeaning, bytes: &[u8]) -> Result<()> {
        let bitmap_bytes =
            if let KeyMeaning::OfUser { days, .. } = meaning { (days.count() / 8 + 1).min(15) } else { 3 };
        if let Some(what) = describe_if_no_bitmap(bytes, bitmap_bytes) {
            self.survey.other_keys.note(key, what);
            return Ok(());
        }
        let day = match meaning {
            KeyMeaning::OfUser { .. } if bytes.len() > USER_BYTES => {
                self.survey.other_keys.note(key, "is too long to hold days");
                return Ok(());
            }
            KeyMeaning::OfUser { id, days } => return self.add_days(key, id, days, bytes),
            KeyMeaning::OfDay(day) => day,
            KeyMeaning::Flag => 0,
        };
        for offset in offsets(bytes) {
            self.add_user(offset.to_string(), day)?;
        }
        Ok(())
    }

    fn add_days(&mut self, key: &[u8], id: String, days: Days, bytes: &[u8]) -> Result<()> {
        let user = self.part.ids.len() as u32;
        for offset in offsets(bytes) {
            let day = days.first + offset as Day - Day::from(self.import.counts_from_1);
            if days.contains(day) {
                self.part.bits.push((user, day as u32));
            } else {
                self.survey.impossible_bits.note(key, &format!("has bit {offset}"));
            }
        }
        self.add_id(id)
    }

    fn add_member(&mut self, key: &[u8], member: Vec<u8>) -> Result<()> {
        // No key can be mistaken for it, as an id holds no NUL.
        if !self.seen.insert([&[0], &member[..]].concat()) {
            return Ok(());
        }
        match String::from_utf8(member) {
            Ok(id) => self.add_user(id, 0),
            Err(_) => {
                self.survey.impossible_bits.note(key, "has a member that is not text");
                Ok(())
            }
        }
    }

    fn add_user(&mut self, id: String, day: Day) -> Result<()> {
        self.part.bits.push((self.part.ids.len() as u32, day as u32));
        self.add_id(id)
    }

    /// After its bits.
    fn add_id(&mut self, mut id: String) -> Result<()> {
        if id.len() > crate::limits::NAME_BYTES {
            id.clear();
        }
        self.id_bytes += id.len() + 2;
        self.part.ids.push(id);
        if self.part.bits.len() >= BITS_PER_PART || self.id_bytes >= ID_BYTES_PER_PART {
            self.send_part()
        } else {
            Ok(())
        }
    }

    fn send_part(&mut self) -> Result<()> {
        let next = Bits { meaning: self.part.meaning.clone(), ids: Vec::new(), bits: Vec::new() };
        self.id_bytes = 0;
        (self.send)(std::mem::replace(&mut self.part, next), self.survey.keys)
    }
}
