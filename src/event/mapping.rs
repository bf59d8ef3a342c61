//! Input settings, checked and compiled into what the decoder looks up for each record.

use std::collections::BTreeMap;
use std::sync::Arc;

use heck::ToSnakeCase;
use regex::Regex;

use super::derived::{self, Derived};
use super::device_clock::ClockSlots;
use super::fields::{Given, MOST_SLOTS, Slots, ValueType};
use super::input::{Anonymous, Bots, Input, Requests};
use super::lines::LineFormat;
use super::money::PaymentRules;
use super::path_tree::PathTree;
use super::requests::RequestSlots;
use super::role::{FIELD_NAMES, Role};
use super::{Conventions, Schema, TimeReader};
use crate::calendar::{Calendar, Days};
use crate::error::{Result, invalid};

/// The path at which a record has the name of its table, as its file or folder gives it.
pub const FILE_NAME: &str = "_file";

const PLACEHOLDERS: [&str; 12] = [
    "undefined",
    "null",
    "NULL",
    "None",
    "NaN",
    "nan",
    "NA",
    "\\N",
    "[object Object]",
    "$remote",
    "-",
    "00000000-0000-0000-0000-000000000000",
];

pub(super) struct DropRule {
    pub slots: Slots,
    pub pattern: Regex,
    pub days: Days,
}

impl DropRule {
    fn new(rule: &super::input::DropRule, slots: Slots, calendar: Calendar) -> Result<Self> {
        let pattern = match (&rule.equals, &rule.matches) {
            (Some(value), None) => format!("^{}$", regex::escape(value)),
            (None, Some(pattern)) => pattern.clone(),
            _ => return Err(invalid("input.drop: a rule needs one of `equals` and `matches`")),
        };
        let from = rule.from.as_deref();
        let to = rule.to.as_deref();
        // A day that moved with the clock would make a replay read differently.
        let is_relative = |day: &str| !day.starts_with(|c: char| c.is_ascii_digit());
        if from.is_some_and(is_relative) || to.is_some_and(is_relative) {
            return Err(invalid("input.drop: `from` and `to` take a date, a month or a year"));
        }
        let days = calendar.parse_bounds(from, to, 0).map_err(|error| error.about("input.drop"))?;
        Ok(Self { slots, pattern: compile("input.drop", &pattern)?, days })
    }
}

fn compile(setting: &str, pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|why| invalid(why).about(setting))
}

/// The slots of the field `name`. A slot is an index into `paths`, which gains the paths that it lacks.
fn assign_slots(paths: &mut Vec<String>, input: &Input, name: &str, by_own_name: bool) -> Slots {
    let own = [name.to_owned()];
    let listed: &[String] = match input.fields.get(name) {
        Some(mapped) => mapped.list(),
        None if by_own_name => &own,
        None => &[],
    };
    let fallbacks = input.fallbacks.get(name).map_or(&[][..], |fallbacks| fallbacks.list());
    slots_at(paths, &[listed, fallbacks].concat())
}

/// The paths at which a trait is looked for.
fn trait_paths(input: &Input, name: &str) -> Vec<String> {
    if let Some(mapped) = input.fields.get(name) {
        return mapped.list().into();
    }
    match &input.trait_paths {
        Some(patterns) => patterns.iter().map(|pattern| pattern.replace("{}", name)).collect(),
        None => vec![name.into()],
    }
}

fn slots_at(paths: &mut Vec<String>, listed: &[String]) -> Slots {
    let mut slots = Vec::new();
    for path in listed.iter().filter(|path| !path.is_empty()) {
        if let Some(slot) = paths.iter().position(|known| known == path) {
            slots.push(slot);
        } else {
            slots.push(paths.len());
            paths.push(path.clone());
        }
    }
    Slots::from_iter(slots)
}

/// Stored imports hold this hash, so it covers the same roles, in the same JSON, for ever.
fn identity_of(roles: &[Slots], paths: &[String], input: &Input) -> u64 {
    // Format 1's Mixpanel preset lacked these paths, and its imports have to stay recognised.
    let added = ["properties.$user_id", "properties.$identified_id"];
    let is_known = |path: &&String| input.preset.as_deref() != Some("mixpanel") || !added.contains(&path.as_str());
    let mut role_paths: Vec<Vec<&String>> = Vec::new();
    for (slots, name) in roles[..=Role::Kind as usize].iter().zip(FIELD_NAMES) {
        // A preset may gain fallbacks, as they only fill what would have been missing.
        let fallbacks = input.fallbacks.get(name).map_or(0, |fallbacks| fallbacks.list().len());
        let own = &slots.list[..slots.list.len().saturating_sub(fallbacks)];
        role_paths.push(own.iter().map(|&slot| &paths[slot]).filter(is_known).collect());
    }
    // Format 1's imports dropped the zone that `%Z` names, and so read other times.
    let time_format = input.time_format.as_ref().map(|format| format.replace("%Z", "%Z!"));
    let reading = (role_paths, (time_format, input.timezone));
    super::hash_text(serde_json::to_string(&reading).expect("settings are plain data"))
}

/// As a warehouse names the column of a path.
pub(super) fn flat_name(path: &str) -> String {
    path.strip_prefix("properties.").unwrap_or(path).to_snake_case()
}

fn tree_of(paths: &[String], derived: &[Derived], input: &Input) -> PathTree {
    let mut tree = PathTree::default();
    for (slot, path) in paths.iter().enumerate() {
        if derived.iter().any(|derived| derived.to == slot) {
            continue;
        }
        tree.insert(path, slot);
        let flat = flat_name(path);
        if input.flat_names == Some(true) && !paths.contains(&flat) {
            tree.insert(&flat, slot);
        }
    }
    for key in input.envelope.iter().flatten() {
        tree.insert_envelope(key);
    }
    tree
}

/// A role or a dimension that is looked for.
pub(super) struct Field {
    pub name: String,
    pub role: Option<Role>,
    pub slots: Slots,
    /// By the user or by a preset, and not only looked for under its own name.
    pub is_mapped: bool,
    /// The user mapped it, or made it a dimension.
    pub is_users_own: bool,
}

pub struct Mapping {
    pub schema: Schema,
    /// Differs between two mappings of which one may accept a record that the other rejects.
    pub identity: u64,
    pub(super) conventions: Arc<Conventions>,
    pub(super) fields: Vec<Field>,
    /// The path that fills each slot.
    pub paths: Vec<String>,
    pub(super) tree: PathTree,
    roles: [Slots; FIELD_NAMES.len()],
    /// Sorted by name.
    pub(super) dimensions: Vec<(String, Slots)>,
    /// In the order of the conventions' traits.
    pub(super) traits: Vec<Slots>,
    /// A bit for each slot that may tell of a guest, a link, a repeat or a trait. Most streams fill none.
    pub(super) people_slots: u64,
    pub(super) guest_prefix: Option<String>,
    pub(super) alias_events: Option<Vec<String>>,
    pub(super) group_events: Vec<String>,
    pub(super) derived: Vec<Derived>,
    pub(super) payments: PaymentRules,
    /// Empty for none.
    pub(super) default_currency: String,
    pub(super) time: TimeReader,
    pub(super) placeholders: Vec<String>,
    /// By first byte, a bit for each placeholder's length, modulo 64. That tells most ids from them all at once.
    pub(super) placeholder_lengths: [u64; 256],
    /// A bit for each slot that may tell of a flag, a payment, a zone or that an event is passive. Most records fill none.
    pub(super) rare_slots: u64,
    pub(super) placeholder_pattern: Option<Regex>,
    /// The names of the project to read, once one is chosen.
    pub(super) project: Option<Vec<String>>,
    /// The user, and not a preset, said where `user_id` is, so a table without it is a mistake.
    pub(super) names_user: bool,
    pub(super) visit_events: Option<Vec<String>>,
    pub(super) skips_anonymous: bool,
    pub(super) skips_bots: bool,
    pub(super) drop: Vec<DropRule>,
    pub(super) pages: Vec<(Regex, String)>,
    pub(super) has_flat_names: bool,
    pub envelopes: Vec<String>,
    pub(super) keeps_host: bool,
    pub(super) keeps_route: bool,
    /// Set where records may be lines that are not JSON.
    pub(super) lines: Option<LineFormat>,
    pub(super) request: RequestSlots,
    pub(super) counts_only_pages: bool,
    pub(super) clock: ClockSlots,
    /// What holds for every record that does not say otherwise.
    pub(super) given: Vec<Given>,
    /// Equal records are other events under other given values. 0 without any.
    pub(super) given_hash: u64,
}

impl Mapping {
    pub fn new(input: &Input, schema: &Schema) -> Result<Self> {
        let own_input = input;
        let own_fields = &input.fields;
        let input = input.with_preset_applied()?;
        let is_known = |name: &String| {
            FIELD_NAMES.contains(&name.as_str()) || schema.dimensions.contains(name) || schema.traits.contains_key(name)
        };
        if let Some(name) = input.fields.keys().chain(input.fallbacks.keys()).find(|name| !is_known(name)) {
            let roles = FIELD_NAMES.join(", ");
            return Err(invalid(format!(
                "input.fields: {name:?} is neither one of {roles} nor in `dimensions` or `traits`"
            )));
        }

        let mut paths: Vec<String> = Vec::new();
        // These are common names for a dimension. The user's mapping is then the dimension's, and
        // the preset's is the role's.
        let is_shared = |name: &str| {
            ["active", "project", "identified"].contains(&name) && schema.dimensions.iter().any(|own| own == name)
        };
        let preset_alone = Input { preset: input.preset.clone(), ..Input::default() }.with_preset_applied()?;
        let roles: [_; FIELD_NAMES.len()] = std::array::from_fn(|role| {
            let name = FIELD_NAMES[role];
            let mapped_by = if is_shared(name) { &preset_alone } else { &input };
            assign_slots(&mut paths, mapped_by, name, !Role::ALL[role].is_read_only_when_mapped())
        });
        let mut slots_of = |name: &str, by_own_name: bool| {
            let slots = assign_slots(&mut paths, if is_shared(name) { own_input } else { &input }, name, by_own_name);
            let is_role = Role::ALL.iter().any(|&role| role.may_be_a_dimension() && FIELD_NAMES[role as usize] == name);
            if slots.list.is_empty() && is_role { slots_at(&mut paths, &[name.into()]) } else { slots }
        };
        let mut dimensions: Vec<_> =
            schema.dimensions.iter().map(|name| (name.clone(), slots_of(name, true))).collect();
        dimensions.sort();

        let mut fields = Vec::new();
        for (role, slots) in Role::ALL.into_iter().zip(&roles) {
            let name = FIELD_NAMES[role as usize].to_owned();
            let is_mapped = input.fields.contains_key(&name);
            let is_users_own = own_fields.contains_key(&name) && !is_shared(&name);
            fields.push(Field { name, role: Some(role), slots: slots.clone(), is_mapped, is_users_own });
        }
        for (name, slots) in dimensions.iter().cloned() {
            fields.push(Field { name, role: None, slots, is_mapped: true, is_users_own: true });
        }
        fields.retain(|field| !field.slots.list.is_empty());

        let mut drop = Vec::new();
        for rule in &input.drop {
            drop.push(DropRule::new(rule, slots_of(&rule.field, true), schema.calendar)?);
        }
        let mut traits = Vec::new();
        for name in schema.traits.keys() {
            let slots = slots_at(&mut paths, &trait_paths(&input, name));
            if !slots.list.is_empty() && !schema.dimensions.contains(name) {
                fields.push(Field {
                    name: name.clone(),
                    role: None,
                    slots: slots.clone(),
                    is_mapped: true,
                    is_users_own: own_fields.contains_key(name),
                });
            }
            traits.push(slots);
        }
        let mut people_slots = 0;
        for slots in traits.iter().chain(&roles[Role::GuestId as usize..=Role::Identified as usize]) {
            people_slots |= slots.mask;
        }
        let shares_ids = input.shared_ids == Some(true);
        let guest_prefix = input.guest_prefix.clone().filter(|prefix| shares_ids && !prefix.is_empty());
        if guest_prefix.is_some() {
            people_slots |= roles[Role::UserId as usize].mask;
        }
        let pages = input.pages.iter().map(|rule| Ok((compile("input.pages", &rule.matches)?, rule.to.clone())));

        // A preset's rules are about the preset's own paths.
        let rules =
            if own_fields.contains_key("revenue") { own_input } else { &input }.payments.clone().unwrap_or_default();
        let payments = PaymentRules {
            total: slots_at(&mut paths, &rules.total),
            price: slots_at(&mut paths, &rules.price),
            quantity: slots_at(&mut paths, &rules.quantity),
            rules,
        };
        let is_log = input.log_format.is_some() || input.combined_log == Some(true);
        let counts_only_pages = input.requests.map_or(is_log, |requests| requests == Requests::Pages);
        let keeps_host = input.page_host == Some(true);
        let request = input.request.clone().unwrap_or_default();
        let mut slots_if = |is_used: bool, listed: &[String]| slots_at(&mut paths, if is_used { listed } else { &[] });
        let request = RequestSlots {
            status: slots_if(counts_only_pages, &request.status),
            method: slots_if(counts_only_pages, &request.method),
            content_type: slots_if(counts_only_pages, &request.content_type),
            host: slots_if(keeps_host, &request.host),
        };
        let clock = input.clock.clone().unwrap_or_default();
        let clock = ClockSlots {
            device: slots_at(&mut paths, &clock.device),
            sent: slots_at(&mut paths, &clock.sent),
            received: slots_at(&mut paths, &clock.received),
            age: slots_at(&mut paths, &clock.age),
            unless: slots_at(&mut paths, &clock.unless),
        };
        let mut derived = Vec::new();
        for to in 0..paths.len() {
            if let Some((function, arguments)) = derived::parse(&paths[to]) {
                derived.push(Derived { from: slots_at(&mut paths, &arguments).list, to, function });
            }
        }
        if paths.len() > MOST_SLOTS {
            return Err(invalid(format!(
                "input: the fields, dimensions, traits and drop rules name over {MOST_SLOTS} different paths"
            )));
        }
        let tree = tree_of(&paths, &derived, &input);
        let whole_input = input.clone();
        let skips_bots = input.bots != Some(Bots::Keep) && !roles[Role::UserAgent as usize].list.is_empty();
        let identity = identity_of(&roles, &paths, &input);
        let placeholders = input.placeholders.unwrap_or_else(|| PLACEHOLDERS.map(String::from).into());
        let mut placeholder_lengths = [0; 256];
        for text in &placeholders {
            placeholder_lengths[usize::from(text.bytes().next().unwrap_or_default())] |= 1 << (text.len() % 64);
        }
        let mut rare_slots = payments.total.mask | payments.price.mask;
        for role in [Role::SetFlag, Role::ClearFlag, Role::Active, Role::Revenue, Role::UserTimezone] {
            rare_slots |= roles[role as usize].mask;
        }
        let conventions = Conventions {
            dimensions: schema.dimensions.iter().cloned().collect(),
            exclusions: input.exclude.into_iter().flatten().collect(),
            traits: schema.traits.keys().cloned().collect(),
            passive: input.passive.into_iter().flatten().collect(),
            counts: input.counts,
            shares_ids,
        };
        let mut schema = schema.clone();
        schema.exclude(&conventions.exclusions);
        schema.presets_count.extend(conventions.counts);
        let placeholder_pattern = match input.placeholder_pattern.as_deref() {
            None | Some("") => None,
            Some(pattern) => Some(compile("input.placeholder_pattern", pattern)?),
        };
        let mut mapping = Self {
            conventions: conventions.into(),
            fields,
            placeholder_pattern,
            project: input.project.map(|names| names.list().into()),
            identity,
            time: TimeReader::new(schema.calendar, input.timezone, input.time_format.as_deref())?,
            pages: pages.collect::<Result<_>>()?,
            placeholder_lengths,
            rare_slots,
            placeholders,
            names_user: own_fields.contains_key("user_id"),
            // A preset's list is about the preset's own paths.
            alias_events: if own_fields.contains_key("alias_id") {
                own_input.alias_events.clone()
            } else {
                input.alias_events
            },
            group_events: input.group_events.unwrap_or_default(),
            visit_events: input.visit_events,
            skips_anonymous: input.anonymous == Some(Anonymous::Skip),
            skips_bots,
            has_flat_names: input.flat_names == Some(true),
            envelopes: input.envelope.unwrap_or_default(),
            keeps_host,
            keeps_route: input.page_route == Some(true),
            lines: None,
            request,
            counts_only_pages,
            clock,
            given: Vec::new(),
            given_hash: 0,
            schema,
            paths,
            tree,
            roles,
            dimensions,
            traits,
            people_slots,
            guest_prefix,
            derived,
            payments,
            default_currency: input.default_currency.unwrap_or_default(),
            drop,
        };
        mapping.lines = LineFormat::new(&whole_input, &mapping)?;
        Ok(mapping)
    }

    /// With values, by name, for the records that lack them.
    pub fn with_given(mut self, values: &BTreeMap<String, String>) -> Self {
        let names: Vec<String> = values.keys().cloned().collect();
        for (column, (name, text)) in self.columns_named(&names).into_iter().zip(values) {
            self.given.extend(column.slot.map(|slot| Given { slot, value_type: ValueType::Text, text: text.clone() }));
            // A date or a number that nothing reads only says when the file was written, and files of two may overlap.
            if name != FILE_NAME && (column.slot.is_some() || text.starts_with(char::is_alphabetic)) {
                self.given_hash ^= super::hash_text(format!("{name}={text}"));
            }
        }
        self
    }

    /// Whether it says when an event was, whose, or which. A mapping can change in any other and still know its imports.
    pub(super) fn is_identifying(&self, slot: usize) -> bool {
        let mut roles = self.identifying_roles().iter().chain([self.slots(Role::GuestId)]);
        roles.any(|slots| slots.list.contains(&slot))
    }

    pub fn given_slots(&self) -> Vec<usize> {
        self.given.iter().map(|value| value.slot).collect()
    }

    pub(super) fn slot_of(&self, path: &str) -> Option<usize> {
        self.paths.iter().position(|known| known == path)
    }

    /// Whether nothing reads the slot but as a time.
    pub(super) fn is_only_time(&self, slot: usize) -> bool {
        let others = self.fields.iter().filter(|field| field.role != Some(Role::Ts)).map(|field| &field.slots);
        let mut others = others.chain(self.drop.iter().map(|rule| &rule.slots)).chain(&self.traits);
        let is_argument = self.derived.iter().any(|derived| derived.from.contains(&slot));
        !is_argument && !others.any(|slots| slots.list.contains(&slot))
    }

    #[inline]
    pub(super) fn slots(&self, role: Role) -> &Slots {
        &self.roles[role as usize]
    }

    /// The roles that [`Self::identity`] covers.
    pub(super) fn identifying_roles(&self) -> &[Slots] {
        &self.roles[..=Role::Kind as usize]
    }

    /// The paths of a role, as a message names them.
    pub(super) fn describe(&self, role: Role) -> String {
        let slots = self.slots(role);
        if slots.list.is_empty() { format!("`{}`", FIELD_NAMES[role as usize]) } else { self.name_paths(slots) }
    }

    pub(super) fn name_paths(&self, slots: &Slots) -> String {
        let paths: Vec<_> = slots.list.iter().map(|&slot| format!("`{}`", self.paths[slot])).collect();
        paths.join(" or ")
    }

    #[inline]
    pub(super) fn has_reasons_to_skip(&self) -> bool {
        self.skips_bots || !self.drop.is_empty() || self.lines.is_some()
    }

    #[inline]
    pub fn reads_access_log(&self) -> bool {
        matches!(self.lines, Some(LineFormat::Combined(_) | LineFormat::Log(_)))
    }

    /// Whether a line may be a record of so many cells between tabs.
    pub fn reads_as_tabs(&self, line: &[u8]) -> bool {
        let cells = memchr::memchr_iter(b'\t', line).count() + 1;
        matches!(&self.lines, Some(LineFormat::Tabs(columns)) if cells >= columns.len())
    }
}
