//! What many operators share.

mod assigning_operator;
mod axes;
mod bits;
mod broadcast;
mod convert;
mod copy;
mod cpu;
mod floats;
mod flops;
mod in_place_operator;
mod indices;
mod loops;
mod named_enum;
mod number;
mod order;
mod reach;
mod role;
mod spread;
#[cfg(test)]
pub(crate) mod testing;
mod view_operator;

pub(crate) use assigning_operator::assigns_outputs;
pub use axes::{AxisSplit, axis_flags, axis_size, resolve_axis};
pub(crate) use axes::{axis_count, ranked_by_length, replace_axis};
pub(crate) use bits::{bits, match_width, stand_in, write_bits};
pub(crate) use broadcast::{Runs, zip_broadcast};
pub use broadcast::{broadcast_dims, broadcast_facts};
pub(crate) use convert::convert;
pub use copy::View;
pub(crate) use copy::{copy_along, copy_runs, copy_view};
pub use cpu::OnCpu;
pub use floats::float_slice;
pub use flops::multiply_adds;
pub(crate) use in_place_operator::evaluated_in_place;
pub(crate) use indices::{Index, check_indices, to_size};
pub use indices::{Indices, integer, integers};
pub(crate) use indices::{check_integer, known_integer};
pub(crate) use loops::{
    Pair, combine_rows, fold_row, for_each_part, map_elements, shaped, stretches, with_pair,
};
pub(crate) use named_enum::named_enum;
pub use number::check_same_type;
pub(crate) use number::{Number, check_numbers, is_number, match_number, widened};
pub use order::Extreme;
pub(crate) use order::{sort_key, sort_paced};
pub(crate) use reach::keeps_apart;
pub(crate) use role::has_role;
pub(crate) use spread::{PIECE, Spread};
pub(crate) use tenrun_graph::{
    Context, Dim, Fact, Facts, Memory, Operator, OutputAxis, Reach, Result, ensure, invalid,
    unsupported,
};
pub(crate) use tenrun_kernels::{inlined, vectorized};
pub(crate) use tenrun_tensor::{DType, Element, Real, Shape, Tensor, in_pieces, match_types, pace};
pub(crate) use view_operator::evaluated_as_view;
