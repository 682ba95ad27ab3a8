//! Several elementwise functions in one pass over memory.
//!
//! The output is cut into tiles that fit the L1 cache, and a tile goes through every function
//! before the next is begun. Each function runs in the kernel that it has alone, so the results are
//! the same to the bit. Partial results lie in the output's own tile, or in a buffer on the stack.

use std::mem::MaybeUninit;

use crate::binary::{binary_tile, broadcast_axes};
use crate::shared_slice::SharedSlice;
use crate::unary::Rows;
use crate::walk::{self, Axis, TILE_AREA, Tile};
use crate::{Binary, Cpu, Unary};

/// The inputs and the output.
const ARRAYS: usize = Chain::MOST_INPUTS + 1;
/// The most partial results at a time.
const BUFFERS: usize = 2;
/// Starting every function on tiles smaller than this costs more than one pass saves.
const LEAST_TILE_AREA: usize = 512;

/// One step of a formula in postfix order. It works on a stack of values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    /// Pushes an input.
    Input(usize),
    /// Pushes a number.
    Number(f32),
    /// Replaces the top value.
    Unary(Unary),
    /// Replaces the top two values, of which the lower is the left operand.
    Binary(Binary),
}

/// A formula, with a place chosen for each partial result.
#[derive(Clone, Debug)]
pub struct Chain {
    calls: Vec<Call>,
    input_count: usize,
    /// Whether the first input is still needed once the first partial result has been written.
    rereads_first: bool,
    /// The work for one element, next to an addition's.
    cost: usize,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    function: Function,
    buffer: usize,
    /// A bit for each input that the result depends on.
    inputs: u8,
}

#[derive(Clone, Copy, Debug)]
enum Function {
    Unary(Unary, Source),
    Binary(Binary, [Source; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Input(usize),
    Number(f32),
    Buffer(usize),
}

impl Chain {
    /// With the output, these make the eight buffers that any GPU can bind.
    pub const MOST_INPUTS: usize = 7;

    /// `None` unless the links leave one computed value, and keep within the limits on inputs and
    /// on partial results.
    pub fn new(links: impl IntoIterator<Item = Link>) -> Option<Self> {
        let mut chain = Self { calls: Vec::new(), input_count: 0, rereads_first: false, cost: 0 };
        let mut stack = Vec::<(Source, u8)>::new();
        for link in links {
            let entry = match link {
                Link::Input(input) if input >= Self::MOST_INPUTS => return None,
                Link::Input(input) => {
                    chain.input_count = chain.input_count.max(input + 1);
                    (Source::Input(input), 1 << input)
                }
                Link::Number(number) => (Source::Number(number), 0),
                Link::Unary(function) => {
                    let (x, inputs) = stack.pop()?;
                    chain.add(Function::Unary(function, x), inputs, &stack)?
                }
                Link::Binary(function) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    chain.add(
                        Function::Binary(function, [left.0, right.0]),
                        left.1 | right.1,
                        &stack,
                    )?
                }
            };
            stack.push(entry);
        }
        matches!(stack[..], [(Source::Buffer(_), _)]).then_some(chain)
    }

    /// Gives the call the first buffer that no value on the `stack` is in.
    fn add(
        &mut self,
        function: Function,
        inputs: u8,
        stack: &[(Source, u8)],
    ) -> Option<(Source, u8)> {
        let buffer = stack.iter().filter(|it| matches!(it.0, Source::Buffer(_))).count();
        let (sources, cost) = match function {
            Function::Unary(function, x) => ([x; 2], function.cost()),
            Function::Binary(_, sources) => (sources, 1),
        };
        self.rereads_first |= !self.calls.is_empty() && sources.contains(&Source::Input(0));
        self.cost += cost;
        self.calls.push(Call { function, buffer, inputs });
        (buffer < BUFFERS).then_some((Source::Buffer(buffer), inputs))
    }

    /// Computes the formula. Each input is a slice and its shape, which broadcasts to `shape` as in
    /// NumPy. Without the `first`, the output's own values stand in for it.
    ///
    /// It does nothing and gives `false` where a pass for each function would be faster: if a
    /// partial result may be smaller than the output, or the broadcasts leave only small tiles.
    ///
    /// # Panics
    /// If a shape does not fit its slice or does not broadcast, or an input is missing.
    #[must_use]
    pub fn run(
        &self,
        cpu: &Cpu,
        first: Option<(&[f32], &[usize])>,
        others: &[(&[f32], &[usize])],
        output: &mut [f32],
        shape: &[usize],
    ) -> bool {
        assert!(others.len() + 1 == self.input_count && output.len() == walk::volume(shape));
        let (len, output) = (output.len(), SharedSlice::new(output));
        let mut pass = Pass {
            chain: self,
            inputs: [output.start().cast_const(); Self::MOST_INPUTS],
            output: output.start(),
            keeps_output: first.is_none() && self.rereads_first,
        };
        let given = || (0..).zip(first).chain((1..).zip(others.iter().copied()));
        let mut whole = u8::from(first.is_none());
        for (input, (values, _)) in given() {
            pass.inputs[input] = values.as_ptr();
            whole |= u8::from(values.len() == len) << input;
        }
        if len == 0 || self.calls.iter().any(|call| call.inputs & whole == 0) {
            return len == 0;
        }
        if let Some(tile) = only_tile(given(), len, shape.last().copied().unwrap_or(1)) {
            // SAFETY: the tile is the whole output, and its strides fit each input's length.
            unsafe { pass.compute(cpu, &tile) };
            return true;
        }

        let mut shapes = [shape; ARRAYS];
        for (input, (values, own)) in given() {
            assert!(values.len() == walk::volume(own) && own.len() <= shape.len());
            shapes[input] = own;
        }
        let axes = broadcast_axes(shapes, shape);
        if matches!(axes[..], [_, .., rows, columns] if rows.len * columns.len < LEAST_TILE_AREA) {
            return false;
        }
        let pass = &pass;
        walk::for_each_costly_tile(cpu, axes, TILE_AREA, self.cost, &|tile| {
            // SAFETY: the strides come from shapes that fit the slices, and tiles are disjoint.
            unsafe { pass.compute(cpu, tile) }
        });
        true
    }
}

/// A small output of `len` elements as one tile of rows, if each of the numbered inputs is as large,
/// or is one row, one column or one number. Tiny models would feel the cost of a general walk.
#[inline]
fn only_tile<'a>(
    inputs: impl Iterator<Item = (usize, (&'a [f32], &'a [usize]))>,
    len: usize,
    width: usize,
) -> Option<Tile<ARRAYS>> {
    if len > TILE_AREA {
        return None;
    }
    let mut rows = Axis { len: len / width, strides: [width as isize; ARRAYS] };
    let mut columns = Axis { len: width, strides: [1; ARRAYS] };
    for (input, (values, shape)) in inputs.filter(|(_, (values, _))| values.len() != len) {
        (rows.strides[input], columns.strides[input]) = match (values.len(), shape.last()) {
            (1, _) => (0, 0),
            (count, Some(1)) if count == rows.len => (1, 0),
            (count, Some(&last)) if count == width && last == width => (0, 1),
            _ => return None,
        };
    }
    Some(Tile { offsets: [0; ARRAYS], rows, columns })
}

/// A chain on its arrays. Every call has an operand that is as large as the output.
struct Pass<'a> {
    chain: &'a Chain,
    inputs: [*const f32; Chain::MOST_INPUTS],
    output: *mut f32,
    /// Whether the output holds an input until the last call, and so cannot serve as a buffer.
    keeps_output: bool,
}

// SAFETY: the pointers are used only by `compute`, whose callers keep threads apart.
unsafe impl Sync for Pass<'_> {}

#[repr(align(64))]
struct Buffer([MaybeUninit<f32>; TILE_AREA]);

impl Pass<'_> {
    /// # Safety
    /// The tile must have at most [`TILE_AREA`] elements, be inside each array, be contiguous in
    /// those as large as the output, and belong to this thread.
    unsafe fn compute(&self, cpu: &Cpu, tile: &Tile<ARRAYS>) {
        let Tile { offsets, rows, columns } = tile;
        let (len, contiguous) = (rows.len * columns.len, [columns.len as isize, 1]);
        let output = self.output.wrapping_offset(offsets[ARRAYS - 1]);
        let mut spare = [const { Buffer([MaybeUninit::uninit(); TILE_AREA]) }; BUFFERS];
        let mut buffers = spare.each_mut().map(|it| it.0.as_mut_ptr().cast::<f32>());
        if !self.keeps_output {
            buffers[0] = output;
        }
        // Where a source starts, and its steps from row to row and from column to column.
        let locate = |source: &Source| match *source {
            Source::Input(at) => (
                self.inputs[at].wrapping_offset(offsets[at]),
                [rows.strides[at], columns.strides[at]],
            ),
            Source::Number(ref number) => (&raw const *number, [0, 0]),
            Source::Buffer(at) => (buffers[at].cast_const(), contiguous),
        };
        for (done, call) in (1..).zip(&self.chain.calls) {
            let output = if done == self.chain.calls.len() { output } else { buffers[call.buffer] };
            match &call.function {
                Function::Unary(function, x) => {
                    let row = Rows { input: locate(x).0, output, count: 1, len, stride: 0 };
                    // SAFETY: the only operand is as large as the output, so its tile is one run.
                    unsafe { row.apply(cpu, *function) };
                }
                Function::Binary(function, [left, right]) => {
                    let ((left, left_steps), (right, right_steps)) = (locate(left), locate(right));
                    let axis = |at: usize, len| Axis {
                        len,
                        strides: [left_steps[at], right_steps[at], contiguous[at]],
                    };
                    let (mut rows, mut columns) = (axis(0, rows.len), axis(1, columns.len));
                    if rows.strides == columns.strides.map(|step| step * contiguous[0]) {
                        (rows, columns) = (Axis::UNIT, axis(1, len));
                    }
                    // SAFETY: both operands cover the tile, and a buffer is written before it is read.
                    unsafe {
                        if len == 1 {
                            // A kernel takes longer to start than one number takes.
                            *output = function.of(*left, *right);
                        } else {
                            let tile = &Tile { offsets: [0; 3], rows, columns };
                            binary_tile(cpu, *function, [left, right], output, tile);
                        }
                    }
                }
            }
        }
    }
}
