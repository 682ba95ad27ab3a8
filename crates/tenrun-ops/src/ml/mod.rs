//! Classical machine learning: decision trees, support vector machines, categories and maps.

mod find_keys;
mod forest;
mod maps;
mod svm;

pub use find_keys::FindKeys;
pub use forest::{Aggregate, Branch, BranchTest, Forest, Link, Trees, Vote};
pub use maps::{MapEntries, ZipMaps};
pub use svm::{OneVersusOne, SquaredDistances};

/// An integer that is ordered like `x`. Both zeros give 0.
#[inline(always)]
fn ordinal(x: f64) -> i64 {
    // A branch on the sign would often be mispredicted.
    let (magnitude, sign) = (x.abs().to_bits().cast_signed(), x.to_bits().cast_signed() >> 63);
    (magnitude ^ sign) - sign
}
