//! Sizes and strides, as shaders take them.

use tenrun_graph::{Result, unsupported};

use crate::shader::{Launch, MOST_AXES, source};

/// An axis of an output, and the step that each of `N` inputs takes along it.
#[derive(Clone, Copy)]
pub struct Axis<const N: usize> {
    pub size: usize,
    /// A negative step is wrapped.
    pub strides: [usize; N],
}

/// The fewest axes that visit the same positions, innermost first. Each costs a shader a division.
pub fn collapsed<const N: usize>(
    axes: impl DoubleEndedIterator<Item = Axis<N>>,
) -> Result<Vec<Axis<N>>> {
    let mut merged = Vec::<Axis<N>>::new();
    for axis in axes.rev().filter(|axis| axis.size != 1) {
        match merged.last_mut() {
            Some(inner) if inner.strides.map(|it| it.wrapping_mul(inner.size)) == axis.strides => {
                inner.size *= axis.size;
            }
            _ => merged.push(axis),
        }
    }
    check_rank(merged.len()).map(|()| merged)
}

pub fn check_rank(rank: usize) -> Result<()> {
    if rank <= MOST_AXES {
        Ok(())
    } else {
        Err(unsupported!("a GPU kernel takes {MOST_AXES} axes, not {rank}"))
    }
}

/// The [`collapsed`] axes of `result`, for up to `N` inputs that are broadcast to it.
pub fn broadcast<const N: usize>(result: &[usize], inputs: &[&[usize]]) -> Result<Vec<Axis<N>>> {
    let stride = |shape: &[usize], axis: usize| match (axis + shape.len()).checked_sub(result.len())
    {
        Some(own) if shape[own] != 1 => shape[own + 1..].iter().product(),
        _ => 0,
    };
    collapsed(result.iter().enumerate().map(|(axis, &size)| Axis {
        size,
        strides: std::array::from_fn(|at| inputs.get(at).map_or(0, |shape| stride(shape, axis))),
    }))
}

impl<const N: usize> Axis<N> {
    /// A row of a table: the size, and the strides of three inputs from `first` on.
    pub fn row(&self, first: usize) -> [usize; 4] {
        let stride = |at: usize| self.strides.get(first + at).copied().unwrap_or(0);
        [self.size, stride(0), stride(1), stride(2)]
    }
}

impl Launch<'_> {
    /// Declares `positions_of(at)`.
    pub(super) fn axes<const N: usize>(&mut self, axes: &[Axis<N>]) -> &mut Self {
        let rows = axes.iter().map(|axis| axis.row(0));
        self.choice("RANK", axes.len()).table("axes", rows).source(source!("kernels/layout.wgsl"))
    }
}
