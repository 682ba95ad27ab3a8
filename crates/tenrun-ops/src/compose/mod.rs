//! Operations that several formats have, built from the common operators.
//!
//! Shapes may be unknown until run time, and integer arguments may have any integer type.

mod attention;
mod blocks;
mod complex;
mod diagonal;
mod einsum;
mod ellipsis;
mod normalize;
mod rearrange;
mod recurrence;
mod scattering;
mod sizes;
mod slicing;

pub use attention::{AttentionParts, AttentionStages, repeat_heads};
pub use blocks::{DepthOrder, batch_to_space, depth_to_space, space_to_batch, space_to_depth};
pub use complex::{
    complex, complex_abs, complex_from_pairs, complex_to_pairs, imaginary_part, real_part,
};
pub use diagonal::{Triangle, set_diagonal, triangle};
pub use diagonal::{band_part, diagonal_matrix, diagonal_offsets, diagonal_part};
pub use einsum::einsum;
pub use normalize::{BatchNorm, LocalResponse, batch_norm, l2_normalize, local_response_norm};
pub use rearrange::{OneHot, one_hot, pad_by_pairs, reverse, stack, transpose_by, unstack};
pub use recurrence::{RecurrentInputs, RecurrentOutputs, recurrent, reorder_gates};
pub use scattering::{segment_reduce, unpool};
pub use sizes::broadcast_shapes;
pub use slicing::{SliceMasks, slice_by_size, strided_slice};

/// What every composition uses.
mod prelude {
    pub use tenrun_graph::{Builder, Value};

    pub(crate) use super::sizes::*;
    pub(crate) use crate::support::*;
    pub use crate::*;
}

/// The result of a composition of small constants, which the builder folds as it goes.
#[cfg(test)]
fn folded<const N: usize>(
    inputs: [tenrun_tensor::Tensor; N],
    compose: impl FnOnce(&prelude::Builder, [prelude::Value; N]) -> prelude::Result<prelude::Value>,
) -> tenrun_tensor::Tensor {
    let b = prelude::Builder::new();
    let result = compose(&b, inputs.map(|input| b.constant(input))).unwrap();
    b.known(result).unwrap()
}
