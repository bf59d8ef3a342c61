//! Rows that are held as Arrow's columns, as they come from Parquet.
//!
//! Text, whole numbers and times go straight into their slots. Whatever else a path names or leads into is written as
//! JSON and read from that, so that it means what it would in any other file.

mod as_json;

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array, RecordBatch, StringViewArray};
use arrow_schema::{DataType, FieldRef, Schema};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::as_json::{Timestamps, write_value};
use super::Mapping;
use super::cells::{Column, not_json_inside};
use super::fields::{FIRST_EXTRA, Fields, ValueType};
use super::path_tree::PathTree;
use super::reject::Fault;
use super::written::{LinesSeen, Origin, Written};
use crate::limits;

pub use as_json::is_readable;

/// A column, or a field of a struct, that is read.
struct Wanted {
    /// The names from the row down to it.
    names: Vec<String>,
    column: Column,
}

/// What a mapping reads of a file's columns.
pub struct ColumnPlan {
    wanted: Vec<Wanted>,
    /// Has a branch for each column that a path leads into.
    tree: PathTree,
}

/// The fields of a struct stand for themselves, so that only those that are mapped are read.
fn add_leaves(fields: &[FieldRef], above: &[String], leaves: &mut Vec<Vec<String>>) {
    for field in fields {
        let names = [above, std::slice::from_ref(field.name())].concat();
        if let DataType::Struct(inner) = field.data_type() {
            add_leaves(inner, &names, leaves);
        }
        leaves.push(names);
    }
}

fn is_struct(schema: &Schema, names: &[String]) -> bool {
    let mut fields = schema.fields();
    for name in names {
        match fields.find(name).map(|(_, field)| field.data_type()) {
            Some(DataType::Struct(inner)) => fields = inner,
            _ => return false,
        }
    }
    true
}

impl ColumnPlan {
    pub fn new(schema: &Schema, mapping: &Mapping) -> Self {
        let mut leaves = Vec::new();
        add_leaves(schema.fields(), &[], &mut leaves);
        let paths: Vec<String> = leaves.iter().map(|names| names.join(".")).collect();
        let mut plan = Self { wanted: Vec::new(), tree: PathTree::default() };
        for ((names, path), column) in leaves.into_iter().zip(&paths).zip(mapping.columns_named(&paths)) {
            let mut column = Column { slot: column.slot, branch: None };
            if !is_struct(schema, &names) {
                column.branch = plan.lead_into(path, mapping);
            }
            if column.is_read() {
                plan.wanted.push(Wanted { names, column });
            }
        }
        plan
    }

    /// Adds the paths that go on from `path` to the tree, and returns their branch if there are any.
    fn lead_into(&mut self, path: &str, mapping: &Mapping) -> Option<usize> {
        let key = self.wanted.len().to_string();
        for (slot, longer) in mapping.paths.iter().enumerate() {
            if let Some((start, rest)) = longer.split_at_checked(path.len())
                && start.eq_ignore_ascii_case(path)
                && rest.starts_with(['.', '['])
            {
                self.tree.insert(&format!("{key}{rest}"), slot);
            }
        }
        self.tree.parents().find(|(_, name)| *name == key).map(|(branch, _)| branch)
    }

    /// For each that is read, the names from the row down to it.
    pub fn names(&self) -> impl Iterator<Item = &[String]> {
        self.wanted.iter().map(|wanted| &wanted.names[..])
    }

    /// The slots that it can fill.
    pub fn slots(&self) -> Vec<usize> {
        self.wanted.iter().flat_map(|wanted| wanted.column.slots(&self.tree)).collect()
    }

    pub(super) fn bind<'a>(&'a self, rows: &'a RecordBatch, mapping: &'a Mapping) -> Columns<'a> {
        let mut bound = Vec::new();
        let mut plain: Vec<PlainColumn> = Vec::new();
        let mut sums = vec![RowSum::default(); rows.num_rows()];
        for wanted in &self.wanted {
            let mut fields = rows.schema_ref().fields();
            let mut arrays = rows.columns();
            let mut found = None;
            for name in &wanted.names {
                found = fields.find(name).map(|(index, _)| &*arrays[index]);
                if let Some(inner) = found.and_then(|array| array.as_struct_opt()) {
                    fields = inner.fields();
                    arrays = inner.columns();
                }
            }
            let Some(array) = found else { continue };
            let weight = weight_of_column(bound.len());
            let Some(texts) = array.as_string_view_opt() else {
                bound.push(Bound { wanted, array, weight, values: Values::of(array, wanted.column, mapping) });
                continue;
            };
            let texts = texts_of(texts, weight, &mut sums);
            let values = if let Column { slot: Some(slot), branch: None } = wanted.column
                && plain.iter().all(|other| other.slot != slot)
            {
                plain.push(PlainColumn { slot, texts });
                Values::Plain
            } else {
                Values::Text(texts)
            };
            bound.push(Bound { wanted, array, weight, values });
        }
        let rest = (0..bound.len()).filter(|&index| !matches!(bound[index].values, Values::Plain)).collect();
        Columns { bound, plain, rest, sums, tree: self.tree.clone(), mapping }
    }
}

/// So that a value counts by its column. A seed would not do: XXH3 only flips a short value's bits by it.
fn weight_of_column(index: usize) -> u64 {
    xxh3_64(&(index as u64).to_le_bytes()) | 1
}

/// The hash and the size of a row's values. Stored imports hold the hash.
#[derive(Clone, Copy, Default)]
struct RowSum {
    hash: u64,
    bytes: usize,
}

impl RowSum {
    #[inline(always)]
    fn add(&mut self, value: &[u8], weight: u64) {
        self.hash = self.hash.wrapping_add(xxh3_64(value).wrapping_mul(weight));
        self.bytes += value.len();
    }
}

/// Adds each text to its row's sum too. A column's values are alike, so this is quicker than going by rows.
fn texts_of<'a>(array: &'a StringViewArray, weight: u64, sums: &mut [RowSum]) -> Vec<&'a str> {
    let mut texts = vec![""; array.len()];
    let valid: Vec<usize> = match array.nulls() {
        Some(nulls) => nulls.valid_indices().collect(),
        None => (0..array.len()).collect(),
    };
    for index in valid {
        texts[index] = array.value(index);
        sums[index].add(texts[index].as_bytes(), weight);
    }
    texts
}

/// Text that only has to be put into its slot, as most is.
struct PlainColumn<'a> {
    slot: usize,
    texts: Vec<&'a str>,
}

enum Values<'a> {
    /// They are in a [`PlainColumn`].
    Plain,
    /// Empty for a null.
    Text(Vec<&'a str>),
    Integers(&'a Int64Array),
    Times(Timestamps<'a>),
    Other,
}

impl<'a> Values<'a> {
    fn of(array: &'a dyn Array, column: Column, mapping: &Mapping) -> Self {
        let is_time = column.slot.is_some_and(|slot| slot < FIRST_EXTRA && mapping.is_only_time(slot));
        if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            Self::Integers(integers)
        } else if let Some(times) = Timestamps::of(array).filter(|_| is_time) {
            Self::Times(times)
        } else {
            Self::Other
        }
    }
}

struct Bound<'a> {
    wanted: &'a Wanted,
    array: &'a dyn Array,
    weight: u64,
    values: Values<'a>,
}

/// A plan, with the arrays of some rows.
pub(super) struct Columns<'a> {
    bound: Vec<Bound<'a>>,
    plain: Vec<PlainColumn<'a>>,
    /// The indexes into `bound` of the columns that are not plain.
    rest: Vec<usize>,
    /// By row, with only its texts added.
    sums: Vec<RowSum>,
    tree: PathTree,
    mapping: &'a Mapping,
}

/// One row that was read.
pub(super) struct Row<'a> {
    bound: &'a [Bound<'a>],
    index: usize,
    sum: RowSum,
    pub fault: Option<Fault>,
}

impl<'a> Columns<'a> {
    /// Fills `fields` from a row.
    #[inline(always)]
    pub fn read(&mut self, index: usize, fields: &mut Fields<'a>) -> Row<'_> {
        let mut row = Row { bound: &self.bound, index, sum: self.sums[index], fault: None };
        for column in &self.plain {
            fields.lend(column.slot, column.texts[index]);
        }
        for &column in &self.rest {
            let Bound { wanted, array, weight, ref values } = self.bound[column];
            let Column { slot, branch } = wanted.column;
            match values {
                Values::Text(texts) => {
                    let text = texts[index];
                    if let Some(slot) = slot {
                        fields.set(slot, ValueType::Text, text);
                    }
                    if let Some(branch) = branch
                        && let Err(error) = self.tree.read_inside(branch, text, fields)
                    {
                        row.fault = Some(not_json_inside(error));
                    }
                }
                Values::Integers(integers) if integers.is_valid(index) => {
                    let mut buffer = itoa::Buffer::new();
                    let digits = buffer.format(integers.value(index));
                    row.sum.add(digits.as_bytes(), weight);
                    if let Some(slot) = slot {
                        fields.set(slot, ValueType::Number, digits);
                    }
                }
                Values::Times(times) if array.is_valid(index) => {
                    let mut at = times.millis(index);
                    row.sum.add(&at.to_le_bytes(), weight);
                    if times.is_local {
                        at = self.mapping.time.local(at.div_euclid(1000)) * 1000 + at.rem_euclid(1000);
                    }
                    if let Some(slot) = slot {
                        fields.set_instant(slot, at);
                    }
                }
                Values::Other if array.is_valid(index) => {
                    let mut json = Vec::new();
                    write_value(&mut json, array, index);
                    row.sum.add(&json, weight);
                    if let Err(error) = self.tree.read_value(wanted.column, &json, fields) {
                        row.fault = Some(not_json_inside(error));
                    }
                }
                _ => {}
            }
        }
        row
    }
}

impl Written for Row<'_> {
    fn is_too_large(&self) -> bool {
        self.sum.bytes > limits::RECORD_BYTES
    }

    fn hash(&self, seed: u64) -> u64 {
        xxh3_64_with_seed(&self.sum.hash.to_le_bytes(), seed)
    }

    fn text(&self) -> Cow<'_, [u8]> {
        let mut json = vec![b'{'];
        for Bound { wanted, array, .. } in self.bound {
            as_json::write_member(&mut json, &wanted.names.join("."), *array, self.index);
        }
        json.push(b'}');
        json.into()
    }

    fn start(&self) -> usize {
        0
    }

    fn locate(&self, chunk: Origin, _: &mut LinesSeen) -> Origin {
        Origin { position: chunk.position + self.index as u64, ..chunk }
    }
}

#[test]
fn a_rows_hash_tells_its_columns_apart_and_stays_as_it_is_stored() {
    let hash_of = |values: [&str; 3]| {
        let mut sum = RowSum::default();
        for (index, value) in values.into_iter().enumerate() {
            sum.add(value.as_bytes(), weight_of_column(index));
        }
        sum.hash
    };
    let mut hashes = std::collections::BTreeSet::new();
    for first in 100..200 {
        for second in 100..200 {
            assert!(hashes.insert(hash_of(["2026-03-01", &first.to_string(), &second.to_string()])));
        }
    }
    assert_eq!(hash_of(["2026-03-01", "ann", "login"]), 1_287_854_435_296_204_796);
}
