//! The settings that shape the store are the cluster's, and not each node's.
//!
//! The node that serves the first shard proposes changes, and each shard gets them through its log. One node with
//! other settings can only make the cluster keep more, even if it is the only one that runs.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;

use crate::shape::{Agreement, Shape};

/// The latest agreement that this node has heard of.
#[derive(Default)]
pub struct AgreedShape {
    agreement: RwLock<Option<Agreement>>,
    generation: AtomicU64,
}

impl AgreedShape {
    pub fn get(&self) -> Option<Agreement> {
        self.agreement.read().clone()
    }

    /// Grows whenever the shape changes, and is 0 until it is known.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn hear(&self, heard: &Agreement) {
        let mut known = self.agreement.write();
        if known.as_ref().is_none_or(|known| known.version <= heard.version) {
            let old = known.replace(heard.clone());
            if old.is_none_or(|old| old.shape != heard.shape) {
                self.generation.fetch_add(1, Ordering::Release);
            }
        }
    }
}

/// What should follow `current`, if anything, given the settings of the `live` nodes, this one's first.
pub fn propose(current: Option<&Agreement>, live: &[Shape], all_answered: bool) -> Option<Agreement> {
    let founding = Agreement { version: 0, nodes: 0, shape: live[0].clone() };
    let before = current.unwrap_or(&founding);
    let is_everybody = all_answered && live.len() as u32 >= before.nodes;
    let mut shape =
        if is_everybody && live.iter().all(|shape| *shape == live[0]) { live[0].clone() } else { before.shape.clone() };
    for node in live {
        shape.keep = shape.keep.longest(node.keep);
    }
    let next = Agreement { version: before.version + 1, nodes: before.nodes.max(live.len() as u32), shape };
    (current.is_none() || next.nodes != before.nodes || next.shape != before.shape).then_some(next)
}

/// The names of the settings in which two shapes differ.
pub fn differences(a: &Shape, b: &Shape) -> Vec<&'static str> {
    let settings = [
        ("keep", a.keep != b.keep),
        ("dimensions", a.dimensions != b.dimensions),
        ("activity.exclude", a.excluded != b.excluded),
        ("activity.include", a.included != b.included),
        ("traits", a.traits != b.traits),
        ("who", a.who != b.who || a.presets_count != b.presets_count),
        ("rewards", a.rewards != b.rewards),
        ("limits.series", a.budget.series != b.budget.series),
        ("limits.flags", a.budget.flags != b.budget.flags),
    ];
    settings.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn history_is_shortened_only_by_all_the_nodes_that_the_cluster_has_had() {
        let shape = |config: &str| toml::from_str::<Settings>(config).unwrap().shape();
        let long = shape("");
        let short = shape("keep.day = '2d'");
        let founded = propose(None, &[short.clone(), long.clone(), long.clone()], true).unwrap();
        assert_eq!((founded.nodes, &founded.shape), (3, &long));
        assert_eq!(propose(Some(&founded), std::slice::from_ref(&short), true), None);
        assert_eq!(propose(Some(&founded), &[short.clone(), short.clone(), long.clone()], true), None);
        assert_eq!(propose(Some(&founded), &vec![short.clone(); 3], false), None);
        let shortened = propose(Some(&founded), &vec![short.clone(); 3], true).unwrap();
        assert_eq!((shortened.version, &shortened.shape), (founded.version + 1, &short));
        assert_eq!(propose(Some(&shortened), &[short, long.clone()], false).unwrap().shape, long);
    }
}
