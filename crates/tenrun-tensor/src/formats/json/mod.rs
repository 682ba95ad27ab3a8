//! Tensors as nested JSON arrays.
//!
//! `NaN`, `Infinity` and `-Infinity` are read and written bare, as Python does. A complex number
//! is a pair `[real, imaginary]`.
//!
//! ```
//! use tenrun_tensor::{DType, json};
//!
//! let tensor = json::read(b"[[1, 2], [3, NaN]]", Some(DType::F32))?;
//! assert_eq!(tensor.shape(), &[2, 2]);
//!
//! let mut text = Vec::new();
//! json::write(&mut text, &tensor)?;
//! assert_eq!(text, b"[[1.0,2.0],[3.0,NaN]]");
//! # Ok::<(), tenrun_tensor::Error>(())
//! ```

mod read;
mod scanner;
mod split;
mod write;

pub use read::{read, read_named};
pub use write::{write, write_named};
// For tenrun's own crates.
#[doc(hidden)]
pub use {
    read::read_with_nulls,
    split::{elements, members},
    write::write_with_nulls,
};
