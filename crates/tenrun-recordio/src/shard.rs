//! dmlc's division of a dataset into byte ranges.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

/// One of several disjoint parts of a dataset. It parses from text such as `0/4`.
///
/// The files are laid end to end and cut into equal byte ranges, as MXNet does. A shard holds the
/// records that start in its range, and may be empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The only shard of one: the whole dataset.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Shard `index` of `count`, counted from 0.
    pub fn new(index: u64, count: u64) -> Result<Self> {
        if index >= count {
            return Err(ErrorKind::BadShard { given: format!("{index}/{count}") }.into());
        }
        Ok(Self { index, count })
    }

    /// This shard's part of `total` items, for data that is divided by count and not by bytes.
    pub fn share_of(self, total: u64) -> Range<u64> {
        let boundary = |index| u128::from(total) * u128::from(index) / u128::from(self.count);
        boundary(self.index) as u64..boundary(self.index + 1) as u64
    }

    /// This shard's range of `total` bytes.
    pub(crate) fn byte_range(self, total: u64) -> Range<u64> {
        let step = total.div_ceil(self.count).div_ceil(4).saturating_mul(4);
        let boundary = |index: u64| step.saturating_mul(index).min(total);
        boundary(self.index)..boundary(self.index + 1)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str| digits.trim().parse().ok();
        match text.split_once('/').map(|(index, count)| (number(index), number(count))) {
            Some((Some(index), Some(count))) => Self::new(index, count),
            _ => Err(ErrorKind::BadShard { given: text.to_owned() }.into()),
        }
    }
}
