//! What many operators share.

mod assigning_operator;
mod axes;
mod broadcast;
mod copy;
mod in_place_operator;
mod indices;
mod named_enum;
mod number;
mod order;
mod reach;
#[cfg(test)]
pub(crate) mod testing;
mod view_operator;

pub(crate) use assigning_operator::assigns_outputs;
pub use axes::resolve_axis;
pub(crate) use axes::{
    AxisSplit, axis_count, axis_flags, axis_size, ranked_by_length, replace_axis,
};
pub use broadcast::broadcast_dims;
pub(crate) use broadcast::{Runs, broadcast_facts, zip_broadcast};
pub(crate) use copy::{View, copy_along, copy_runs, copy_view};
pub(crate) use in_place_operator::evaluated_in_place;
pub(crate) use indices::{Indices, check_indices, integers, to_size};
pub(crate) use indices::{check_integer, integer, known_integer};
pub(crate) use named_enum::named_enum;
pub(crate) use number::{Number, check_numbers, check_same_type, match_number, widened};
pub use order::Extreme;
pub(crate) use order::sort_key;
pub(crate) use reach::keeps_apart;
pub(crate) use tenrun_graph::{
    Context, Dim, Fact, Facts, Memory, Operator, Result, ensure, invalid, unsupported,
};
pub(crate) use tenrun_graph::{OutputAxis, Reach};
pub(crate) use tenrun_tensor::{DType, Element, Real, Shape, Tensor, match_types};
pub(crate) use view_operator::evaluated_as_view;
