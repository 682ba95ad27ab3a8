//! Transforms of whole signals and matrices. The arithmetic ones work in double precision.

mod determinant;
mod dft;
mod fft;
mod inverse;
mod real_dft;
mod time_warp;

pub use determinant::Determinant;
pub use dft::Dft;
pub use inverse::Inverse;
pub use time_warp::TimeWarp;
