//! Transforms of whole signals and matrices, computed in double precision.

mod determinant;
mod dft;
mod fft;
mod inverse;

pub use determinant::Determinant;
pub use dft::Dft;
pub use inverse::Inverse;
