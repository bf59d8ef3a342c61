//! What every source submits: decoded facts, with the position that they bring the source to.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::imported::{ImportId, ImportedBlock};
use super::{Counts, Fingerprint, Rejected};
use crate::calendar::{Day, Days};
use crate::clock::Millis;
use crate::rewards::{Counted, RuleBook, RuleKey};
use crate::shape::{Agreement, Who};

/// A piece of [`Batch::text`].
#[derive(Clone, Copy, Debug, Default)]
pub struct TextSpan {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub user: Fingerprint,
    pub id: TextSpan,
    pub second: u32,
    /// An index into [`Batch::combinations`].
    pub combination: u32,
    pub insert_id: SideRef,
    pub detail: Detail,
}

/// What only the timeline, the revenue and the calendars keep of an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub milli: u16,
    pub is_visit: bool,
    /// It has a date, and no time of day.
    pub is_date_only: bool,
    /// Empty where absent.
    pub page: TextSpan,
    pub amount: SideRef,
    /// The date that it marks in its user's calendar, less its day in the store's zone.
    pub date_shift: i16,
}

#[derive(Clone, Copy, Debug)]
pub struct Amount {
    /// `None` if it could not be read.
    pub micros: Option<super::Micros>,
    pub currency: TextSpan,
}

/// An event with no user. The guest's id is not kept.
#[derive(Clone, Copy, Debug)]
pub struct GuestActivity {
    pub guest: Fingerprint,
    pub second: u32,
    pub combination: u32,
    pub insert_id: SideRef,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The guest that is linked to the user.
    pub id: Fingerprint,
    /// The user of that id is linked too.
    pub is_alias: bool,
    pub user: Fingerprint,
    pub user_id: TextSpan,
    pub at: Millis,
    pub insert_id: SideRef,
}

/// A value that an event has for a trait.
#[derive(Clone, Copy, Debug)]
pub struct TraitOffer {
    pub subject: Fingerprint,
    pub is_guest: bool,
    /// An index into [`Conventions::traits`].
    pub name: u8,
    pub value: TextSpan,
    pub at: Millis,
    pub insert_id: SideRef,
}

/// What tells a record's copies from other records.
#[derive(Clone, Copy, Debug)]
pub struct InsertId {
    /// A keyed hash of its `insert_id`, its event and its subject. `None` once the record is taken out of the batch.
    pub key: Option<u64>,
    pub second: u32,
    /// When it was read.
    pub arrived: u32,
    pub import: Option<ImportId>,
    /// A record's facts may go to several shards, of which one counts it if it is a repeat.
    pub is_counted_here: bool,
}

/// A fact's entry in a list that few facts have one in, such as [`Batch::insert_ids`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SideRef(Option<std::num::NonZeroU32>);

impl SideRef {
    pub fn to(index: usize) -> Self {
        Self(std::num::NonZeroU32::new(index as u32 + 1))
    }

    #[inline]
    pub fn index(self) -> Option<usize> {
        self.0.map(|number| number.get() as usize - 1)
    }
}

/// What one shard tells another of ids that follow a user there. `numbering/handover.rs` has its content.
#[derive(Clone, Debug)]
pub struct AddressedHandover {
    pub shard: u32,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Visit {
    /// Hashes of the visitor, the IP address and the device; 0 where absent.
    pub hashes: [u64; 3],
    /// Empty where absent.
    pub page: TextSpan,
    pub second: u32,
    pub combination: u32,
    pub insert_id: SideRef,
    /// It has neither a user nor a guest, and so no activity beside it.
    pub is_anonymous: bool,
    /// It counts for its page, and another shard counts the rest of it.
    pub is_only_page: bool,
    /// Only that of an anonymous one.
    pub amount: SideRef,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FlagSwitch {
    pub id: String,
    pub flag: String,
    pub at: Millis,
    pub on: bool,
    /// Where the record stood, in case the store has no room for another flag.
    pub position: u64,
    #[serde(skip)]
    pub insert_id: SideRef,
}

/// A bid to be a date's first check-in. The earliest one to be folded stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub event: String,
    pub day: Day,
    pub nonce: u64,
}

/// What a rule had counted of a user before there was a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountedBefore {
    pub id: String,
    pub rule: RuleKey,
    pub counted: Counted,
}

/// A change that does not commute with folding, and so takes its turn between commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StoreCommand {
    Erase(String),
    Forget(Days),
    Reshape(Agreement),
    /// An erasure of which only the fingerprint is left: from the journal, from a list or, with `is_last` set at their
    /// end, from format 1, whose erasures reached only the user's shard and the first.
    EraseAgain {
        user: Fingerprint,
        is_last: bool,
    },
    Rules(RuleBook),
}

/// How soon a batch should be committed. Larger commits cost less per event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pace {
    /// Somebody is waiting.
    #[default]
    Now,
    Live,
    Backlog,
}

/// The settings under which a batch was read, as far as the store has to remember them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conventions {
    pub dimensions: BTreeSet<String>,
    /// The calls that its preset says are no activity.
    pub exclusions: BTreeSet<String>,
    /// The events that its preset says do not keep a session from being a bounce.
    pub passive: BTreeSet<String>,
    pub traits: Vec<String>,
    /// Whom its preset counts.
    pub counts: Option<Who>,
    /// A guest and a user with one id are one person.
    pub shares_ids: bool,
}

/// One of the projects that a vendor's stream may mix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Project {
    /// The path that named it. One project has another name at each.
    pub path: String,
    pub name: String,
}

/// How far a source has been read. Only the source knows what the bytes mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedPosition {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub text: String,
    /// The distinct [`Combination`]s of this batch, spelled out.
    pub combinations: Vec<TextSpan>,
    pub activity: Vec<Activity>,
    pub visits: Vec<Visit>,
    pub guests: Vec<GuestActivity>,
    pub links: Vec<Link>,
    pub offers: Vec<TraitOffer>,
    /// In the order of arrival. So are the facts that refer to them.
    pub insert_ids: Vec<InsertId>,
    pub amounts: Vec<Amount>,
    pub handovers: Vec<AddressedHandover>,
    /// This shard's outbox has been sent up to this entry.
    pub relayed: Option<i64>,
    pub flags: Vec<FlagSwitch>,
    pub claims: Vec<Claim>,
    pub counted_before: Vec<CountedBefore>,
    pub counts: Counts,
    pub rejected: Vec<Rejected>,
    /// `None` without facts, and in shuffle records of format 1.
    pub conventions: Option<Arc<Conventions>>,
    /// Those seen while none is chosen.
    pub projects: BTreeSet<Project>,
    /// The user has said which to read, so several are no mistake.
    pub has_chosen_project: bool,
    /// A bit for each of the mapping's slots that some record filled.
    pub filled_slots: u64,
    /// Its pages came to this shard under other names, in a shuffle record of format 1.
    pub has_renamed_pages: bool,
    pub imported: Vec<ImportedBlock>,
    /// They commit with the facts.
    pub positions: Vec<NamedPosition>,
    /// Runs once the facts are committed.
    pub command: Option<StoreCommand>,
    pub pace: Pace,
}

impl Batch {
    pub fn of(command: StoreCommand) -> Self {
        Self { command: Some(command), ..Self::default() }
    }

    #[inline(always)]
    pub fn keep(&mut self, text: &str) -> TextSpan {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        TextSpan { start, end: self.text.len() as u32 }
    }

    /// Adds a combination without values: a sign and the event. Before each part stands a character whose code is
    /// the part's length.
    pub fn begin_combination(&mut self, event: &str, activeness: Activeness) {
        let start = self.keep(activeness.sign()).start;
        self.spell_part(event);
        self.combinations.push(TextSpan { start, end: self.text.len() as u32 });
    }

    /// To the last one, before any other text is kept.
    #[inline]
    pub fn add_to_combination(&mut self, dimension: &str, value: &str) {
        self.spell_part(dimension);
        self.spell_part(value);
        self.combinations.last_mut().expect("a combination was begun").end = self.text.len() as u32;
    }

    #[inline(always)]
    fn spell_part(&mut self, part: &str) {
        self.text.push(char::from_u32(part.len() as u32).expect("a name is short"));
        self.text.push_str(part);
    }

    /// With its currency.
    #[inline]
    pub fn readable_amount(&self, amount: SideRef) -> Option<(super::Micros, &str)> {
        let amount = self.amounts[amount.index()?];
        Some((amount.micros?, self.read(amount.currency)))
    }

    /// The seconds of its activity and visits.
    pub fn seconds(&self) -> impl Iterator<Item = u32> + Clone {
        self.activity
            .iter()
            .map(|fact| fact.second)
            .chain(self.visits.iter().map(|fact| fact.second))
            .chain(self.guests.iter().map(|fact| fact.second))
    }

    #[inline]
    pub fn read(&self, text: TextSpan) -> &str {
        if text.start == text.end { "" } else { &self.text[text.start as usize..text.end as usize] }
    }
}

/// Whether an event made its user active when it was folded. The order of the variants is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activeness {
    Active,
    /// Its name was among the exclusions, which may change.
    Excluded,
    /// The record itself said that its user did nothing.
    Passive,
    /// These are `Active` and `Excluded` for an event that marks another date than its day in the store's zone.
    Shifted,
    ShiftedExcluded,
}

impl Activeness {
    pub const ALL: [Self; 5] = [Self::Active, Self::Excluded, Self::Passive, Self::Shifted, Self::ShiftedExcluded];

    /// Whichever date the event marks.
    pub fn unshifted(self) -> Self {
        match self {
            Self::Shifted => Self::Active,
            Self::ShiftedExcluded => Self::Excluded,
            other => other,
        }
    }

    fn sign(self) -> &'static str {
        match self {
            Self::Active => "+",
            Self::Excluded => "-",
            Self::Passive => "~",
            Self::Shifted => ">",
            Self::ShiftedExcluded => "<",
        }
    }

    /// From the sign that starts a combination's spelling.
    pub fn of(spelling: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| spelling.starts_with(each.sign()))
    }
}

/// An event name with its dimension values. Spelled as one string, it is found again with one lookup.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Combination {
    pub event: String,
    pub activeness: Activeness,
    /// Dimensions and their values, sorted. A missing value has no entry.
    pub values: Vec<(String, String)>,
}

/// Takes one part, as a batch spells it, off the front of `rest`.
fn take_part(rest: &mut &str) -> Option<String> {
    let mut chars = rest.chars();
    let length = chars.next()? as usize;
    *rest = chars.as_str();
    let (part, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(part.to_owned())
}

impl Combination {
    pub fn parse(spelling: &str) -> Self {
        let mut rest = &spelling[1..];
        let event = take_part(&mut rest).unwrap_or_default();
        let mut values = Vec::new();
        while let Some(dimension) = take_part(&mut rest) {
            let Some(value) = take_part(&mut rest) else { break };
            values.push((dimension, value));
        }
        Self { event, activeness: Activeness::of(spelling).unwrap_or(Activeness::Active), values }
    }

    /// With its values as they would be stored today.
    pub fn cleaned(mut self) -> Self {
        for (_, value) in &mut self.values {
            *value = super::clean_value(value).into_owned();
        }
        self
    }
}
