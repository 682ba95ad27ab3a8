//! Loops over the elements of tensors, on all threads and in this CPU's vectors.
//!
//! Only the innermost loop is compiled for each function. It sees slices of one length, so it
//! vectorizes whatever the shapes are.

use std::ops::Range;

use tenrun_kernels::Cpu;

use super::*;

/// Elements that threads never share: a cache line of bytes.
const LINE: usize = 64;

/// Fills `output` with `function` of each input. `cost` is its time, in additions.
#[inline]
pub fn map_elements<X: Copy + Sync, Y: Send>(
    cpu: &Cpu,
    cost: usize,
    input: &[X],
    output: &mut [Y],
    function: impl Fn(X) -> Y + Copy + Sync,
) {
    for_each_part(cpu, cost, output, &|first, part| {
        let input = &input[first..];
        vectorized!(cpu, apply(input, part, function));
    });
}

/// Calls `fill` with the position and the elements of each part of `output`, on any thread.
#[inline(never)]
pub fn for_each_part<Y: Send>(
    cpu: &Cpu,
    cost: usize,
    output: &mut [Y],
    fill: &(dyn Fn(usize, &mut [Y]) + Sync),
) {
    let cost = cost.saturating_mul(LINE);
    cpu.for_each_chunk(output, LINE, cost, |first, part| fill(first * LINE, part));
}

/// Cuts `part`, which starts at element `first` of a matrix, at the ends of its rows. It gives each
/// stretch with its row and columns.
#[inline(always)]
pub fn stretches<Y>(
    first: usize,
    mut part: &mut [Y],
    width: usize,
) -> impl Iterator<Item = (usize, Range<usize>, &mut [Y])> {
    let (mut row, mut column) = (first / width, first % width);
    std::iter::from_fn(move || {
        let len = part.len().min(width - column);
        let stretch = part.split_off_mut(..len).filter(|_| len > 0)?;
        let item = (row, column..column + len, stretch);
        (row, column) = (row + 1, 0);
        Some(item)
    })
}

/// Two operands that broadcast to an output, which is not empty.
pub struct Pair<'a, X, Y> {
    pub cpu: &'a Cpu<'a>,
    pub operands: [(&'a [X], &'a [usize]); 2],
    pub output: &'a mut [Y],
    pub shape: &'a [usize],
}

type ZipPiece<'a, X, Y> = &'a (dyn Fn(&[X], &[X], &mut [Y]) + Sync);

impl<X: Copy + Sync, Y: Send> Pair<'_, X, Y> {
    /// Fills the output with `function` of each two elements. `cost` is its time, in additions.
    #[inline]
    pub fn zip(self, cost: usize, function: impl Fn(X, X) -> Y + Copy + Sync) {
        let cpu = self.cpu;
        self.for_each_piece(cost, &|left, right, piece| {
            vectorized!(cpu, combine(left, right, piece, function));
        });
    }

    #[inline(never)]
    fn for_each_piece(self, cost: usize, fill: ZipPiece<'_, X, Y>) {
        let Self { cpu, operands: [left, right], output, shape } = self;
        for_each_part(cpu, cost, output, &|first, part| {
            let (mut left, mut right) = (Spread::new(left, shape), Spread::new(right, shape));
            let len = left.longest_piece().min(right.longest_piece());
            for (at, piece) in (first..).step_by(len).zip(part.chunks_mut(len)) {
                fill(left.piece(at, piece.len()), right.piece(at, piece.len()), piece);
            }
        });
    }
}

/// The elements and the shape.
pub fn shaped<X: Element>(tensor: &Tensor) -> Result<(&[X], &[usize])> {
    Ok((tensor.as_slice()?, tensor.shape()))
}

/// Gives `compute` the first two inputs and the output as a [`Pair`].
pub fn with_pair<X: Element, Y: Element>(
    cpu: &Cpu,
    inputs: &[&Tensor],
    output: &mut Tensor,
    compute: impl FnOnce(Pair<'_, X, Y>),
) -> Result<()> {
    let (operands, shape) = ([shaped(inputs[0])?, shaped(inputs[1])?], &output.shape().clone());
    compute(Pair { cpu, operands, output: output.as_mut_slice()?, shape });
    Ok(())
}

/// Combines all of a row, which is not empty, in an order that vectorizes. Combining `neutral` with
/// them too must change nothing.
#[inline(always)]
pub fn fold_row<T: Number>(cpu: &Cpu, row: &[T], neutral: T, combine: impl Fn(T, T) -> T) -> T {
    const LANES: usize = 32;
    /// The blocks between two looks at the stop condition.
    const STINT: usize = 512;
    // Any order gives the same integers, so the compiler picks its own.
    if !T::DTYPE.is_float() {
        let mut total = neutral;
        for (index, stint) in row.chunks(STINT * LANES).enumerate() {
            if index > 0 && cpu.stop().holds() {
                break;
            }
            total = stint.iter().fold(total, |total, &x| combine(total, x));
        }
        return total;
    }
    let (blocks, rest) = row.as_chunks::<LANES>();
    let Some((&(mut lanes), blocks)) = blocks.split_first() else {
        return row[1..].iter().fold(row[0], |total, &x| combine(total, x));
    };
    for (index, stint) in blocks.chunks(STINT).enumerate() {
        if index > 0 && cpu.stop().holds() {
            break;
        }
        for block in stint {
            lanes.iter_mut().zip(block).for_each(|(lane, &x)| *lane = combine(*lane, x));
        }
    }
    // Seen together with this step, the loop above may get vectors as short as these.
    lanes = std::hint::black_box(lanes);
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] = combine(lanes[lane], lanes[lane + half]));
    }
    rest.iter().fold(lanes[0], |total, &x| combine(total, x))
}

/// Combines each of `totals` with its element of `row`, which is as long, `BLOCK` at a time. The
/// compiler's own loops take up to 128 bytes at a time, and the rest of a short row one by one.
#[inline(always)]
pub fn combine_rows<T: Copy, const BLOCK: usize>(
    totals: &mut [T],
    row: &[T],
    combine: impl Fn(T, T) -> T,
) {
    let ((blocks, rest), (others, more)) =
        (totals.as_chunks_mut::<BLOCK>(), row.as_chunks::<BLOCK>());
    for (block, &other) in blocks.iter_mut().zip(others) {
        // Copies are known not to overlap.
        let mut own = *block;
        own.iter_mut().zip(other).for_each(|(total, x)| *total = combine(*total, x));
        *block = own;
    }
    rest.iter_mut().zip(more).for_each(|(total, &x)| *total = combine(*total, x));
}

// As arguments, the slices and what the function holds are known not to overlap.
#[inline(always)]
fn apply<X: Copy, Y>(input: &[X], output: &mut [Y], function: impl Fn(X) -> Y) {
    for (y, &x) in output.iter_mut().zip(input) {
        *y = function(x);
    }
}

#[inline(always)]
fn combine<X: Copy, Y>(left: &[X], right: &[X], output: &mut [Y], function: impl Fn(X, X) -> Y) {
    for (y, (&a, &b)) in output.iter_mut().zip(left.iter().zip(right)) {
        *y = function(a, b);
    }
}
