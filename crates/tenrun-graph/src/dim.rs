use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, Mul};

/// The size of an axis, as far as it is known.
///
/// Arithmetic saturates, so that an absurd size ends as a refused allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// The same on every run.
    Known(usize),
    /// Decided at run time.
    Unknown,
}

impl Dim {
    /// The size, if it is known.
    pub fn known(self) -> Option<usize> {
        match self {
            Self::Known(size) => Some(size),
            Self::Unknown => None,
        }
    }

    /// Applies `change` to a known size.
    pub fn map(self, change: impl FnOnce(usize) -> usize) -> Self {
        self.known().map(change).into()
    }

    /// Whether the two can be the same size.
    pub fn may_equal(self, other: impl Into<Dim>) -> bool {
        self.unify(other.into()).is_some()
    }

    /// What is known of two sizes that must be equal; `None` if they cannot be.
    pub fn unify(self, other: Dim) -> Option<Dim> {
        match (self, other) {
            (Self::Unknown, dim) | (dim, Self::Unknown) => Some(dim),
            _ => (self == other).then_some(self),
        }
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        Self::Known(size)
    }
}

impl From<Option<usize>> for Dim {
    fn from(size: Option<usize>) -> Self {
        size.map_or(Self::Unknown, Self::Known)
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        *dim
    }
}

impl From<&usize> for Dim {
    fn from(size: &usize) -> Self {
        Self::Known(*size)
    }
}

impl<D: Into<Dim>> Add<D> for Dim {
    type Output = Dim;

    fn add(self, other: D) -> Dim {
        self.known().zip(other.into().known()).map(|(a, b)| a.saturating_add(b)).into()
    }
}

impl<D: Into<Dim>> Mul<D> for Dim {
    type Output = Dim;

    fn mul(self, other: D) -> Dim {
        self.known().zip(other.into().known()).map(|(a, b)| a.saturating_mul(b)).into()
    }
}

impl<D: Into<Dim>> Sum<D> for Dim {
    fn sum<I: Iterator<Item = D>>(dims: I) -> Dim {
        dims.fold(Dim::Known(0), Add::add)
    }
}

impl<D: Into<Dim>> Product<D> for Dim {
    fn product<I: Iterator<Item = D>>(dims: I) -> Dim {
        dims.fold(Dim::Known(1), Mul::mul)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(size) => size.fmt(f),
            Self::Unknown => f.write_str("?"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
