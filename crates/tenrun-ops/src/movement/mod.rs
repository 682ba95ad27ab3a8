//! Operators that rearrange elements of any type without looking at them.

mod bitcast;
mod broadcast_shapes;
mod concat;
mod expand;
mod pad;
mod require;
mod reshape;
mod reverse_sequence;
mod shape_of;
mod slice;
mod slice_by_size;
mod split;
mod squeeze;
mod tile;
mod transpose;
mod transpose_by;

pub use bitcast::Bitcast;
pub use broadcast_shapes::BroadcastShapes;
pub use concat::Concat;
pub use expand::Expand;
pub use pad::Pad;
pub use require::Require;
pub use reshape::{Flatten, Reshape};
pub use reverse_sequence::ReverseSequence;
pub use shape_of::ShapeOf;
pub use slice::Slice;
pub use slice_by_size::SliceBySize;
pub use split::Split;
pub use squeeze::{Squeeze, Unsqueeze};
pub use tile::Tile;
pub use transpose::Transpose;
pub use transpose_by::TransposeBy;
