//! How an operator says that it keeps the indices along an axis apart.

use crate::Fact;

/// An axis of one of an operator's outputs. See [`Operator::reach`](crate::Operator::reach).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutputAxis {
    /// The output's position among the outputs.
    pub output: usize,
    /// The axis's position, from the front.
    pub position: usize,
    /// The output's rank.
    pub rank: usize,
}

/// How much of an input goes into one index along an [`OutputAxis`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The same index along this axis of the input, provided that the two are equally long.
    Along(usize),
    /// All of it, as with weights.
    Whole,
    /// Nothing: the input only decides the output's shape, or whether the operator fails.
    Sizes,
}

impl OutputAxis {
    /// Axis `position` of the `rank` axes of an output.
    pub fn new(output: usize, position: usize, rank: usize) -> Self {
        Self { output, position, rank }
    }

    /// Whether this is `axis`, which may count from the end.
    pub fn is(self, axis: i64) -> bool {
        axis == self.position as i64 || axis == self.position as i64 - self.rank as i64
    }

    /// The reach into an input that is broadcast to the output, as in NumPy.
    pub fn broadcast(self, input: &Fact) -> Reach {
        let dims = input.dims().unwrap_or_default();
        match (self.position + dims.len()).checked_sub(self.rank) {
            Some(axis) if dims[axis] != 1.into() => Reach::Along(axis),
            _ => Reach::Whole,
        }
    }

    /// The reach of an operator that works element by element on inputs that broadcast.
    pub fn elementwise(self, inputs: &[Fact]) -> Option<Vec<Reach>> {
        Some(inputs.iter().map(|input| self.broadcast(input)).collect())
    }

    /// If `condition` holds, the first input has this axis in the same place, and the other inputs
    /// are read whole.
    pub fn kept_if(self, condition: bool) -> Option<Vec<Reach>> {
        condition.then(|| vec![Reach::Along(self.position)])
    }
}
