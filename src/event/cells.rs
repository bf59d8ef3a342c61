//! Which slots the named columns of a table fill, whatever the table's format.

use super::fields::{Fields, ValueType};
use super::path_tree::PathTree;
use super::reject::Fault;
use super::{Mapping, Reason};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Column {
    pub slot: Option<usize>,
    /// The branch of the mapping's tree that leads on into the JSON in its cells.
    pub branch: Option<usize>,
}

impl Column {
    pub fn is_read(self) -> bool {
        self.slot.is_some() || self.branch.is_some()
    }

    /// Those that it can fill.
    pub fn slots(self, tree: &PathTree) -> Vec<usize> {
        let mut slots = Vec::from_iter(self.slot);
        if let Some(branch) = self.branch {
            slots.extend(tree.slots_inside(branch));
        }
        slots
    }

    #[inline(always)]
    pub fn fill(self, text: &str, tree: &mut PathTree, fields: &mut Fields) -> Result<(), Fault> {
        if let Some(branch) = self.branch {
            tree.read_inside(branch, text, fields).map_err(not_json_inside)?;
        }
        if let Some(slot) = self.slot {
            fields.set(slot, ValueType::Text, text);
        }
        Ok(())
    }
}

pub(super) fn not_json_inside(error: jiter::JiterError) -> Fault {
    Reason::Syntax.because(format!("a column that a path leads into is not JSON: {}", error.error_type))
}

/// `User ID`, `userId` and `user_id` are one name.
fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Gives `slot`, unless it has a column, every free column named `wanted`, so that a repeated name is noticed.
fn assign(columns: &mut [Column], names: &[String], wanted: &str, slot: usize) {
    if columns.iter().any(|column| column.slot == Some(slot)) {
        return;
    }
    for (column, name) in columns.iter_mut().zip(names) {
        if column.slot.is_none() && name == wanted {
            column.slot = Some(slot);
        }
    }
}

impl Mapping {
    pub(super) fn columns_named(&self, names: &[String]) -> Vec<Column> {
        let mut columns: Vec<_> = names.iter().map(|name| Column { slot: self.slot_of(name), branch: None }).collect();
        let plain: Vec<_> = names.iter().map(|name| plain_name(name)).collect();
        for (slot, path) in self.paths.iter().enumerate() {
            assign(&mut columns, &plain, &plain_name(path), slot);
            if path == "ts" {
                assign(&mut columns, &plain, "timestamp", slot);
            }
        }
        for (slot, path) in self.paths.iter().enumerate().filter(|_| self.has_flat_names) {
            assign(&mut columns, &plain, &plain_name(&super::mapping::flat_name(path)), slot);
        }
        for (branch, key) in self.tree.parents() {
            if let Some(at) = plain.iter().position(|name| *name == plain_name(key)) {
                columns[at].branch.get_or_insert(branch);
            }
        }
        columns
    }

    /// The slots that these columns can fill.
    pub(super) fn slots_of_columns(&self, columns: &[Column]) -> Vec<usize> {
        columns.iter().flat_map(|column| column.slots(&self.tree)).collect()
    }
}
