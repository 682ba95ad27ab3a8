//! The layers of neural networks. Images are channels-last: `[batch, spatial.., channels]`.

mod attention;
mod conv;
mod conv_transpose;
pub mod epilogue;
pub(crate) mod filter;
mod layer_norm;
mod matmul;
mod pool;
mod repeat_heads;
mod rotary;
mod softmax;
#[cfg(test)]
mod tests;
pub(crate) mod window;

pub use attention::{Attention, Band, Blind, Extra, Hidden};
pub use conv::Conv;
pub use conv_transpose::ConvTranspose;
pub use layer_norm::LayerNorm;
pub use matmul::MatMul;
pub use pool::{Pool, Pooling};
pub use repeat_heads::{RepeatHeads, RepeatedShape};
pub use rotary::Rotary;
pub use softmax::Softmax;
pub(crate) use window::for_each_tap;
pub use window::{Overhang, Padding, Window};
