//! Moves elements of any type, so that layout operators need no generics.

use smallvec::SmallVec;
use tenrun_kernels::{Cpu, strided_copy};
use tenrun_tensor::{ByteString, Variant};

use super::*;

/// Some of a tensor's elements, as an array of their own.
#[derive(Clone, Debug)]
pub struct View {
    /// The sizes of that array.
    pub shape: Shape,
    /// The position of its first element.
    pub offset: usize,
    /// The step along each axis, in elements.
    pub strides: SmallVec<[isize; 8]>,
}

impl View {
    /// All elements of a tensor of `shape`.
    pub fn whole(shape: &Shape) -> Self {
        let strides = shape.strides().iter().map(|&stride| stride as isize).collect();
        Self { shape: shape.clone(), offset: 0, strides }
    }

    /// Keeps `len` indices of an axis, from `start` on and `step` apart.
    pub fn narrowed(mut self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        self.offset = self.offset.wrapping_add_signed(start as isize * self.strides[axis]);
        self.strides[axis] *= if len > 1 { step } else { 1 };
        self.shape[axis] = len;
        self
    }

    /// The elements of a tensor of `shape`, repeated to fill the `result` that it broadcasts to.
    pub fn broadcast(shape: &Shape, result: &Shape) -> Self {
        let mut view = Self::whole(result);
        view.strides.fill(0);
        let own = shape.iter().zip(Self::whole(shape).strides).rev();
        for (stride, (&size, own_stride)) in view.strides.iter_mut().rev().zip(own) {
            *stride = if size == 1 { 0 } else { own_stride };
        }
        view
    }

    fn position(&self, mut element: usize) -> usize {
        let mut position = self.offset;
        for (size, stride) in self.shape.iter().zip(&self.strides).rev() {
            position = position.wrapping_add_signed((element % size) as isize * stride);
            element /= size;
        }
        position
    }
}

/// Copies between two views of one shape. The target's strides must be positive.
pub fn copy_view(
    cpu: &Cpu,
    source: &Tensor,
    from: &View,
    target: &mut Tensor,
    to: &View,
) -> Result<()> {
    let count: usize = from.shape.iter().product();
    let Some(size) = source.dtype().size().filter(|_| count > 0) else {
        return copy_runs(source, target, |copy| {
            (0..count).try_for_each(|element| copy(from.position(element), to.position(element), 1))
        });
    };
    let to_strides: Shape = to.strides.iter().map(|stride| stride.unsigned_abs()).collect();
    let source = source.as_bytes()?;
    Ok(target.write_bytes(|target| {
        let View { shape, offset, strides } = from;
        strided_copy(cpu, size, shape, source, *offset, strides, target, to.offset, &to_strides);
    })?)
}

/// Copies `len` indices along `axis`, from `starts[0]` on in `source` to `starts[1]` on in `target`.
/// The tensors agree on all other axes.
pub fn copy_along(
    cpu: &Cpu,
    axis: usize,
    source: &Tensor,
    target: &mut Tensor,
    starts: [usize; 2],
    len: usize,
) -> Result<()> {
    /// Fewer elements than this are not worth planning for.
    const FEW: usize = 256;
    let AxisSplit { outer, len: source_len, inner } =
        AxisSplit::around(source.shape(), axis..axis + 1);
    if outer * len * inner > FEW {
        let [from, to] = [0, 1].map(|side| {
            View::whole([source, target][side].shape()).narrowed(axis, starts[side], len, 1)
        });
        return copy_view(cpu, source, &from, target, &to);
    }
    let (target_len, rows) = (target.shape()[axis], if len * inner == 0 { 0 } else { outer });
    copy_runs(source, target, |copy| {
        for row in 0..rows {
            copy(
                (row * source_len + starts[0]) * inner,
                (row * target_len + starts[1]) * inner,
                len * inner,
            )?;
        }
        Ok(())
    })
}

/// Copies `len` elements, given as `(from, to, len)`.
pub type CopyRun<'a> = dyn FnMut(usize, usize, usize) -> Result<()> + 'a;

/// Lets `plan` copy runs of elements from `source` to `target`.
pub fn copy_runs(
    source: &Tensor,
    target: &mut Tensor,
    plan: impl FnOnce(&mut CopyRun) -> Result<()>,
) -> Result<()> {
    fn run<T: Clone>(
        source: &[T],
        target: &mut [T],
    ) -> impl FnMut(usize, usize, usize) -> Result<()> {
        move |from, to, len| {
            if len == 1 {
                target[to] = source[from].clone();
                return Ok(pace(1)?);
            }
            Ok(in_pieces(&mut target[to..to + len], |first, piece| {
                piece.clone_from_slice(&source[from + first..][..piece.len()]);
            })?)
        }
    }
    match source.dtype().size() {
        Some(size) => {
            let source = source.as_bytes()?;
            target.write_bytes(|target| match size {
                4 => plan(&mut run(source.as_chunks::<4>().0, target.as_chunks_mut().0)),
                _ => {
                    let mut copy = run(source, target);
                    plan(&mut |from, to, len| copy(from * size, to * size, len * size))
                }
            })?
        }
        None if source.dtype() == DType::String => {
            plan(&mut run::<ByteString>(source.as_slice()?, target.as_mut_slice()?))
        }
        None => plan(&mut run::<Variant>(source.as_slice()?, target.as_mut_slice()?)),
    }
}
