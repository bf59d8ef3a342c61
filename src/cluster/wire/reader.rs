//! Reads shuffle records.

use super::{FORMAT, Head, Item};
use crate::error::{Result, damaged};
use crate::event::{
    Activeness, Activity, AddressedHandover, Amount, Batch, Combination, Detail, FlagSwitch, GuestActivity, HashKey,
    InsertId, Link, NamedPosition, SideRef, TraitOffer, Visit, clean_page,
};
use crate::store::migration::upgraded_position;

pub fn read(record: &[u8], hash_key: &HashKey) -> Result<Batch> {
    match record {
        [FORMAT, items @ ..] => read_items(items, hash_key),
        [1, items @ ..] => read_items(items, hash_key).map(upgraded),
        _ => Err(damaged("a shuffle record of another format")),
    }
}

/// A batch of format 1, as the migration would have left it.
fn upgraded(mut batch: Batch) -> Batch {
    for spelling in std::mem::take(&mut batch.combinations) {
        let clean = Combination::parse(batch.read(spelling)).cleaned();
        batch.begin_combination(&clean.event, clean.activeness);
        for (name, value) in &clean.values {
            batch.add_to_combination(name, value);
        }
    }
    for index in 0..batch.visits.len() {
        let old_name = batch.read(batch.visits[index].page);
        let name = clean_page(old_name).into_owned();
        if name != old_name {
            batch.visits[index].page = batch.keep(&name);
            batch.has_renamed_pages = true;
        }
    }
    for NamedPosition { name, value } in &mut batch.positions {
        *value = upgraded_position(name, std::mem::take(value));
    }
    batch
}

impl Head {
    /// The fact's own second, if both it and the fact's combination can be right.
    #[inline]
    fn checked_second(&self, last_second: u32, batch: &Batch) -> Result<u32> {
        let is_combination_known = (self.combination as usize) < batch.combinations.len();
        match u32::try_from(self.seconds_later.saturating_add(i64::from(last_second))) {
            Ok(second) if is_combination_known => Ok(second),
            _ => Err(damaged("a fact in a shuffle record")),
        }
    }
}

/// The kind of fact that the items after it add to.
#[derive(Clone, Copy)]
enum LastFact {
    User,
    Guest,
    Visit,
}

fn no_fact() -> crate::error::Error {
    damaged("a detail of no fact in a shuffle record")
}

fn last_detail(batch: &mut Batch, last: Option<LastFact>) -> Result<&mut Detail> {
    let detail = match last {
        Some(LastFact::User) => batch.activity.last_mut().map(|fact| &mut fact.detail),
        Some(LastFact::Guest) => batch.guests.last_mut().map(|fact| &mut fact.detail),
        Some(LastFact::Visit) | None => None,
    };
    detail.ok_or_else(no_fact)
}

fn read_items(mut rest: &[u8], hash_key: &HashKey) -> Result<Batch> {
    let mut batch = Batch::default();
    batch.text.reserve(rest.len() * 2);
    let mut second = 0;
    let mut last = None;
    let mut arrived = 0;
    let mut import = None;
    let mut insert_id = SideRef::default();
    while !rest.is_empty() {
        let (item, after) = postcard::take_from_bytes(rest).map_err(damaged)?;
        rest = after;
        match item {
            Item::Combination(spelling) if Activeness::of(spelling).is_none() => {
                return Err(damaged("a shuffled combination"));
            }
            Item::Combination(spelling) => {
                let text = batch.keep(spelling);
                batch.combinations.push(text);
            }
            Item::Activity(head, id) => {
                second = head.checked_second(second, &batch)?;
                let kept = id.with_text(|id| (hash_key.fingerprint(id), batch.keep(id)));
                let (user, id) = kept.map_err(|_| damaged("a shuffled fact without an id"))?;
                batch.activity.push(Activity {
                    user,
                    id,
                    second,
                    combination: head.combination,
                    insert_id,
                    detail: Detail::default(),
                });
                last = Some(LastFact::User);
            }
            Item::Visit(head, page, hashes) => {
                second = head.checked_second(second, &batch)?;
                let hashes = <[[u8; 8]; 3]>::try_from(hashes.as_chunks().0).map_err(damaged)?.map(u64::from_le_bytes);
                let page = batch.keep(page);
                batch.visits.push(Visit {
                    hashes,
                    page,
                    second,
                    combination: head.combination,
                    insert_id,
                    ..Visit::default()
                });
                last = Some(LastFact::Visit);
            }
            Item::PageView(head, page, visitor) => {
                second = head.checked_second(second, &batch)?;
                let page = batch.keep(page);
                batch.visits.push(Visit {
                    hashes: [u64::from_le_bytes(visitor), 0, 0],
                    page,
                    second,
                    combination: head.combination,
                    insert_id,
                    is_only_page: true,
                    ..Visit::default()
                });
                last = None;
            }
            Item::Guest(head, guest) => {
                second = head.checked_second(second, &batch)?;
                batch.guests.push(GuestActivity {
                    guest: guest.into(),
                    second,
                    combination: head.combination,
                    insert_id,
                    detail: Detail::default(),
                });
                last = Some(LastFact::Guest);
            }
            Item::Link { id, is_alias, user, at } => {
                let kept = user.with_text(|id| (hash_key.fingerprint(id), batch.keep(id)));
                let (user, user_id) = kept.map_err(|_| damaged("a shuffled link without an id"))?;
                batch.links.push(Link { id: id.into(), is_alias, user, user_id, at, insert_id });
            }
            Item::Offer { subject, is_guest, name, value, at } => {
                let value = batch.keep(value);
                batch.offers.push(TraitOffer { subject: subject.into(), is_guest, name, value, at, insert_id });
            }
            Item::Arrival(second, by) => {
                arrived = second;
                import = by;
            }
            Item::InsertId { key, second, is_counted_here } => {
                insert_id = SideRef::to(batch.insert_ids.len());
                batch.insert_ids.push(InsertId {
                    key: Some(u64::from_le_bytes(key)),
                    second,
                    arrived,
                    import,
                    is_counted_here,
                });
            }
            Item::NoInsertId => insert_id = SideRef::default(),
            // Only a sender needs the address.
            Item::Handover(bytes) => batch.handovers.push(AddressedHandover { shard: 0, bytes: bytes.into() }),
            Item::Detail { milli, is_visit, is_date_only, date_shift, page } => {
                let page = batch.keep(page);
                *last_detail(&mut batch, last)? = Detail {
                    milli: milli % 1000,
                    is_visit,
                    is_date_only,
                    date_shift,
                    page,
                    amount: SideRef::default(),
                };
            }
            Item::Anonymous => batch.visits.last_mut().ok_or_else(no_fact)?.is_anonymous = true,
            Item::Amount(micros, currency) => {
                let currency = batch.keep(currency);
                let amount = SideRef::to(batch.amounts.len());
                batch.amounts.push(Amount { micros, currency });
                match (last, batch.visits.last_mut()) {
                    (Some(LastFact::Visit), Some(visit)) => visit.amount = amount,
                    _ => last_detail(&mut batch, last)?.amount = amount,
                }
            }
            Item::Flag(flag) => batch.flags.push(FlagSwitch { insert_id, ..flag }),
            Item::CountedBefore(before) => batch.counted_before.push(before),
            Item::Claim(claim) => batch.claims.push(claim),
            Item::Counts(counts) => batch.counts.add(&counts),
            Item::Rejected(record) => batch.rejected.push(record),
            Item::Position(name, value) => batch.positions.push(NamedPosition { name, value }),
            Item::StoreCommand(command) => batch.command = Some(command),
            Item::Pace(pace) => batch.pace = pace,
            Item::Conventions(conventions) => batch.conventions = Some(conventions),
            Item::Project(project) => {
                batch.projects.insert(project);
            }
            Item::Imported(block) => batch.imported.push(block),
            Item::RejectedUser(user) => {
                let record = batch.rejected.last_mut().ok_or_else(|| damaged("a user of no record"))?;
                record.user = Some(user);
            }
        }
    }
    Ok(batch)
}
