//! Makes handovers of a shard's outbox, by finding its leavers in the cells. `numbering/handover.rs` says why that is
//! correct.

use std::collections::{BTreeMap, BTreeSet};

use croaring::Bitmap;
use foldhash::HashMap;

use super::Snapshot;
use super::event_rows::origin_of;
use super::key::{Bounds, Key, Space};
use super::spaces::event_lists::Column;
use super::spaces::traits::Offers;
use super::spaces::windowed::BEFORE;
use super::spaces::{guests, online, users};
use crate::calendar::{Day, Days, Period, Window};
use crate::cell::{Cell, Users};
use crate::clock::Millis;
use crate::codec;
use crate::error::{Result, damaged};
use crate::event::{AddressedHandover, IdKey, Micros};
use crate::numbering::handover::{
    CellPlace, EventList, HandedCell, HandedEvent, HandedId, HandedLink, HandedOffer, Handover, Leaver, Member,
};
use crate::numbering::{FIRST_GUEST, Identity, Series, SeriesId, Side, WinningLink};

/// With these, a handover stays well under a broker's default limit of 1 MB.
const IDS_PER_HANDOVER: usize = 400;
const CONTENT_BYTES: usize = 300 << 10;
/// With so many events found, they are sent before more are looked for.
const EVENTS_AT_ONCE: usize = 200_000;

type SendHandovers<'a> = &'a mut dyn FnMut(Vec<AddressedHandover>) -> Result<()>;

struct LinkedUser {
    shard: u32,
    /// Its encoded `PackedId`.
    id: Vec<u8>,
}

struct OwnedOffer {
    member: Member,
    name: String,
    at: Millis,
    value: String,
}

struct OwnedEvent {
    list: EventList,
    member: Member,
    column: Column,
    leaf: SeriesId,
    at: Millis,
    is_date_only: bool,
    page: String,
    amount: Option<(Micros, String)>,
    equals: u32,
}

/// Some ids for one shard, with all that goes with them.
struct Parcel {
    shard: u32,
    ids: Vec<(IdKey, Identity)>,
    cells: Vec<HandedCell>,
    offers: Vec<OwnedOffer>,
    events: Vec<OwnedEvent>,
}

/// Where a number's memberships go.
#[derive(Clone, Copy)]
struct Destination {
    parcel: usize,
    member: Member,
}

struct Relay<'a> {
    snapshot: &'a Snapshot,
    send: SendHandovers<'a>,
    /// In the parcels.
    events: usize,
    /// By number, the users that the leavers' links name.
    users: HashMap<u32, LinkedUser>,
    parcels: Vec<Parcel>,
    /// By shard, the parcel that takes its next id.
    open_parcels: HashMap<u32, usize>,
    destinations: HashMap<u32, Destination>,
    numbers: Bitmap,
    /// Those of them whose whole history goes.
    with_history: Bitmap,
    /// The days on which any of them has events.
    days_with_history: BTreeSet<Day>,
    /// For the others, by number and day, the time of the earliest new event.
    new_since: HashMap<(u32, Day), Millis>,
}

impl Snapshot {
    /// Sends the oldest part of the outbox, and returns its last entry. `None` if the outbox is empty.
    pub fn send_handovers(&self, send: SendHandovers) -> Result<Option<i64>> {
        if self.metadata.people.oldest_handover.is_none() {
            return Ok(None);
        }
        let entries = self.outbox()?;
        let Some(last_entry) = entries.last().map(|entry| entry.number) else { return Ok(None) };
        let mut leavers: Vec<Leaver> = entries.into_iter().flat_map(|entry| entry.leavers).collect();
        leavers.sort_by_key(|leaver| leaver.key);
        let mut relay = Relay {
            snapshot: self,
            send,
            events: 0,
            users: HashMap::default(),
            parcels: Vec::new(),
            open_parcels: HashMap::default(),
            destinations: HashMap::default(),
            numbers: Bitmap::new(),
            with_history: Bitmap::new(),
            new_since: HashMap::default(),
            days_with_history: BTreeSet::new(),
        };
        relay.address(&leavers)?;
        let days = relay.new_since.keys().map(|&(_, day)| day).collect();
        relay.find_cells(&days)?;
        relay.find_offers()?;
        relay.send_found()?;
        Ok(Some(last_entry))
    }
}

impl Relay<'_> {
    /// `leavers` are sorted by key.
    fn address(&mut self, leavers: &[Leaver]) -> Result<()> {
        let of_ids: Vec<&[Leaver]> = leavers.chunk_by(|a, b| a.key == b.key).collect();
        let mut identities = Vec::new();
        let mut named: Bitmap = leavers.iter().filter_map(|leaver| leaver.former_user).collect();
        for of_id in &of_ids {
            let identity = self.snapshot.identity(of_id[0].key)?.ok_or_else(|| damaged("a leaver is unknown"))?;
            named.extend(identity.link.iter().chain(&identity.alias).map(|link| link.user));
            identities.push(identity);
        }
        let manifest = &self.snapshot.store.manifest;
        self.snapshot.ids(named.iter(), |number, id| {
            let shard = id.fingerprint(&manifest.hash_key).shard(manifest.shard.of);
            self.users.insert(number, LinkedUser { shard, id: codec::encode(&id) });
            Ok(())
        })?;
        for (of_id, identity) in of_ids.into_iter().zip(identities) {
            self.address_one(of_id, identity);
        }
        Ok(())
    }

    fn address_one(&mut self, of_id: &[Leaver], identity: Identity) {
        // By shard, the sides that count there now.
        let mut sides: BTreeMap<u32, Vec<Side>> = BTreeMap::new();
        for user in of_id.iter().filter_map(|leaver| leaver.former_user) {
            sides.entry(self.users[&user].shard).or_default();
        }
        for side in Side::BOTH {
            if let Some(user) = identity.follows(side, true).and_then(|user| self.users.get(&user)) {
                sides.entry(user.shard).or_default().push(side);
            }
        }
        sides.remove(&self.snapshot.store.manifest.shard.index);
        for (shard, sides) in sides {
            let parcel = self.parcel_with_room(shard);
            let id = self.parcels[parcel].ids.len() as u16;
            self.parcels[parcel].ids.push((of_id[0].key, identity));
            for side in sides {
                let number = identity.number(side).expect("only a side with a number follows");
                self.destinations.insert(number, Destination { parcel, member: Member { id, side } });
                self.numbers.add(number);
                for leaver in of_id {
                    let Some(second) = leaver.second.map(i64::from) else {
                        self.with_history.add(number);
                        continue;
                    };
                    let day = self.snapshot.store.manifest.calendar.day_at(second);
                    let since = self.new_since.entry((number, day)).or_insert(Millis::MAX);
                    *since = (second * 1000).min(*since);
                }
            }
        }
    }

    fn parcel_with_room(&mut self, shard: u32) -> usize {
        if let Some(&open) = self.open_parcels.get(&shard)
            && self.parcels[open].ids.len() < IDS_PER_HANDOVER
        {
            return open;
        }
        self.open_parcels.insert(shard, self.parcels.len());
        self.parcels.push(Parcel { shard, ids: Vec::new(), cells: Vec::new(), offers: Vec::new(), events: Vec::new() });
        self.parcels.len() - 1
    }

    /// `new_days` are those of the leavers' new events.
    fn find_cells(&mut self, new_days: &BTreeSet<Day>) -> Result<()> {
        if self.numbers.minimum().is_some_and(|number| number < FIRST_GUEST) {
            self.find_in_windows(users::SPACE, new_days)?;
        }
        if self.numbers.maximum().is_some_and(|number| number >= FIRST_GUEST) {
            self.find_in_windows(guests::SPACE, new_days)?;
        }
        let days_with_history = std::mem::take(&mut self.days_with_history);
        for &day in new_days.union(&days_with_history) {
            self.find_events(EventList::Timeline, day)?;
            self.find_events(EventList::Payments, day)?;
        }
        self.scan(online::SPACE.bounds())
    }

    fn find_in_windows(&mut self, space: Space, new_days: &BTreeSet<Day>) -> Result<()> {
        let metadata = &self.snapshot.metadata;
        let calendar = self.snapshot.store.manifest.calendar;
        let Some(all_days) = metadata.days else { return Ok(()) };
        let first_kept = metadata.horizons.of(Period::Day);
        for month in calendar.windows(Period::Month, all_days) {
            let days = calendar.days(month);
            let has_history = self.has_history_in(space, month)?;
            if !has_history && new_days.range(days.iter()).next().is_none() {
                continue;
            }
            // The receiver makes a month of its days, as long as there are any.
            if days.first < first_kept {
                self.scan(space.between(month, calendar.next(month)))?;
            }
            for day in days.within(Days { first: first_kept, last: all_days.last }).iter() {
                if new_days.contains(&day) || (has_history && self.has_history_in(space, Window::day(day))?) {
                    self.days_with_history.insert(day);
                    self.scan(space.starting(day..day + 1))?;
                    self.scan(
                        space.between(calendar.window_on(Period::Hour, day), calendar.window_on(Period::Hour, day + 1)),
                    )?;
                }
            }
        }
        // The rest exist only for days that have expired.
        if self.with_history.is_empty() && new_days.range(..first_kept).next().is_none() {
            return Ok(());
        }
        for period in [Period::Day, Period::Week, Period::Month, Period::Year] {
            let first = if matches!(period, Period::Week | Period::Year) { i64::MIN } else { BEFORE };
            let start = space.key_in(Window { period, start: first }, 0);
            let end = space.key_in(Window { period, start: BEFORE }, u32::MAX);
            self.scan(start.encode().into()..end.encode().into())?;
        }
        Ok(())
    }

    fn has_history_in(&self, space: Space, window: Window) -> Result<bool> {
        self.snapshot.has_any_in(&self.with_history, space, window)
    }

    fn scan(&mut self, bounds: Bounds) -> Result<()> {
        let snapshot = self.snapshot;
        snapshot.scan(bounds, |key, value| {
            let mut members: BTreeMap<usize, Vec<Member>> = BTreeMap::new();
            for number in Users::decode(&[value])?.members.and(&self.numbers).iter() {
                let destination = self.destinations[&number];
                members.entry(destination.parcel).or_default().push(destination.member);
            }
            let key = Key::decode(key)?;
            for (parcel, members) in members {
                let place = if key.space == online::SPACE {
                    CellPlace::Minute(key.start)
                } else {
                    CellPlace::Window(key.window(), Series::clone(snapshot.store.series.read().get(key.slot)))
                };
                self.parcels[parcel].cells.push(HandedCell { place, members });
            }
            Ok(())
        })
    }

    fn find_events(&mut self, list: EventList, day: Day) -> Result<()> {
        let (snapshot, numbers) = (self.snapshot, self.numbers.clone());
        snapshot.scan_events_of(list, Days::one(day), &numbers, |column, mut rows| {
            let origin = origin_of(day);
            let is_new = |number, at| self.new_since.get(&(number, day)).is_some_and(|&since| at >= since);
            rows.retain(|row| {
                self.with_history.contains(row.subject) || is_new(row.subject, origin + Millis::from(row.time))
            });
            rows.sort_unstable();
            for equal in rows.chunk_by(|a, b| a == b) {
                let row = equal[0];
                let Destination { parcel, member } = self.destinations[&row.subject];
                // The last of equal events stands for them all.
                self.parcels[parcel].events.push(OwnedEvent {
                    list,
                    member,
                    column,
                    leaf: row.leaf,
                    at: origin + Millis::from(row.time),
                    is_date_only: row.is_date_only,
                    page: row.page.into(),
                    amount: row.amount.map(|(micros, currency)| (micros, currency.into())),
                    equals: equal.len() as u32 - 1,
                });
                self.events += 1;
                if self.events == EVENTS_AT_ONCE {
                    self.send_found()?;
                }
            }
            Ok(())
        })
    }

    fn find_offers(&mut self) -> Result<()> {
        for name in &self.snapshot.metadata.people.traits {
            self.snapshot.offers_of(name, &self.numbers, |number, Offers { first, latest }| {
                let Destination { parcel, member } = self.destinations[&number];
                for offer in [first, latest] {
                    let owned = OwnedOffer { member, name: name.clone(), at: offer.at, value: offer.value.into() };
                    self.parcels[parcel].offers.push(owned);
                }
            })?;
        }
        Ok(())
    }

    fn handed(&self, link: Option<WinningLink>) -> Result<Option<HandedLink<'_>>> {
        let Some(link) = link else { return Ok(None) };
        Ok(Some(HandedLink { at: link.at(), ties: link.ties, user: codec::decode(&self.users[&link.user].id)? }))
    }

    /// Handovers merge, so the rest may follow in others.
    fn send_found(&mut self) -> Result<()> {
        let handovers = self.encode()?;
        for parcel in &mut self.parcels {
            parcel.cells.clear();
            parcel.events.clear();
        }
        self.events = 0;
        (self.send)(handovers)
    }

    /// A parcel takes as many handovers as its content needs, and each of them has all its ids.
    fn encode(&self) -> Result<Vec<AddressedHandover>> {
        let metadata = &self.snapshot.metadata;
        let mut all = Vec::new();
        for parcel in &self.parcels {
            let mut handover = Handover {
                forgets: metadata.forgotten.len(),
                days: metadata.coverage.by_dimensions().clone(),
                ..Handover::default()
            };
            for (key, identity) in &parcel.ids {
                let link = self.handed(identity.link)?;
                let alias = self.handed(identity.alias)?;
                handover.ids.push(HandedId { key: *key, link, alias, is_target: identity.is_target });
            }
            let mut bytes = 0;
            let mut send_if_full = |handover: &mut Handover, added: usize| {
                bytes += added;
                if bytes >= CONTENT_BYTES {
                    all.push(AddressedHandover { shard: parcel.shard, bytes: codec::encode(handover) });
                    handover.cells.clear();
                    handover.offers.clear();
                    handover.leaves.clear();
                    handover.events.clear();
                    bytes = 0;
                }
            };
            for cell in &parcel.cells {
                handover.cells.push(cell.clone());
                send_if_full(&mut handover, codec::encode(cell).len());
            }
            for OwnedOffer { member, name, at, value } in &parcel.offers {
                handover.offers.push(HandedOffer { member: *member, name, at: *at, value });
                send_if_full(&mut handover, name.len() + value.len() + 16);
            }
            let mut leaves: HashMap<SeriesId, u32> = HashMap::default();
            for event in &parcel.events {
                if handover.leaves.is_empty() {
                    leaves.clear();
                }
                let mut added = event.page.len() + 48;
                let leaf = *leaves.entry(event.leaf).or_insert_with(|| {
                    let description = Series::clone(self.snapshot.store.series.read().get(event.leaf));
                    added += codec::encode(&description).len();
                    handover.leaves.push(description);
                    handover.leaves.len() as u32 - 1
                });
                handover.events.push(HandedEvent {
                    list: event.list,
                    member: event.member,
                    leaf,
                    day: event.column.day as u32,
                    at: event.at,
                    is_visit: event.column.is_visit,
                    is_date_only: event.is_date_only,
                    page: &event.page,
                    amount: event.amount.as_ref().map(|(micros, currency)| (*micros, currency.as_str())),
                    equals: event.equals,
                });
                send_if_full(&mut handover, added);
            }
            all.push(AddressedHandover { shard: parcel.shard, bytes: codec::encode(&handover) });
        }
        Ok(all)
    }
}
