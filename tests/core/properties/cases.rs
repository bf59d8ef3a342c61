//! What the histories have to get to, so that a change to their generator cannot make them easy unnoticed.

/// More users than one Roaring container holds.
pub const OVER_A_CONTAINER: usize = 66_000;
/// More than a block of flags or a page of ids holds, and more than a sketch takes before it turns to registers.
pub const OVER_A_BLOCK: usize = 4200;
/// More than a set that is stored as a list holds.
pub const OVER_A_LIST: usize = 300;

/// Each is noted when an answer that depends on it is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Case {
    SecondContainer,
    SecondFlagBlock,
    SecondIdBlock,
    DenseSketch,
    /// The part of 1 MiB that is for sketches holds only a few dense ones, so they evict each other.
    DenseSketchInSmallCache,
    /// Every cell is evicted as soon as it is read.
    NoCache,
    TwoDimensions,
    Truncated,
    /// The answer needs a dimension and is not truncated, although the store is past its budget.
    ExactPastTheBudget,
    DayEndedBeforeTheQuestion,
    UnevenHorizons,
}

impl Case {
    pub const ALL: [Self; 11] = [
        Self::SecondContainer,
        Self::SecondFlagBlock,
        Self::SecondIdBlock,
        Self::DenseSketch,
        Self::DenseSketchInSmallCache,
        Self::NoCache,
        Self::TwoDimensions,
        Self::Truncated,
        Self::ExactPastTheBudget,
        Self::DayEndedBeforeTheQuestion,
        Self::UnevenHorizons,
    ];
}
