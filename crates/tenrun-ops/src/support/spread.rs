use smallvec::SmallVec;
use tenrun_kernels::Cpu;

use super::*;

/// The most elements that are asked for at a time, which keeps a piece in the L1 cache.
pub const PIECE: usize = 512;

/// An operand as if it had the shape of the result that it broadcasts to.
pub struct Spread<'a, T> {
    values: &'a [T],
    pattern: Pattern,
    buffer: SmallVec<[T; 2 * PIECE]>,
}

enum Pattern {
    /// It has an element for each of the result's.
    Whole,
    /// It is short, and the result is it over and over. So one buffer serves every piece.
    Repeated,
    Runs(Runs<1>),
}

impl<'a, T: Copy> Spread<'a, T> {
    #[inline]
    pub fn new((values, shape): (&'a [T], &[usize]), result: &[usize]) -> Self {
        let leading_ones = || shape.iter().take_while(|&&size| size == 1).count();
        let pattern = match values.len() {
            len if len == result.iter().product::<usize>() => Pattern::Whole,
            ..=PIECE if result.ends_with(&shape[leading_ones()..]) => Pattern::Repeated,
            _ => Pattern::Runs(Runs::new(result, [shape])),
        };
        Self { values, pattern, buffer: SmallVec::new() }
    }

    /// The most elements that a piece may have.
    pub fn longest_piece(&self) -> usize {
        if let Pattern::Whole = self.pattern { self.values.len() } else { PIECE }
    }

    /// Its values for `len` elements of the result, from `first` on.
    #[inline]
    pub fn piece(&mut self, first: usize, len: usize) -> &[T] {
        let Self { values, pattern, buffer } = self;
        match pattern {
            Pattern::Whole => &values[first..first + len],
            Pattern::Repeated => {
                let start = first % values.len();
                if buffer.len() < start + len {
                    let missing = values.iter().cycle().take(start + len).skip(buffer.len());
                    buffer.extend(missing.copied());
                }
                &buffer[start..start + len]
            }
            Pattern::Runs(runs) => {
                let (run, column) = (first / runs.len, first % runs.len);
                if runs.steps == [1] && column + len <= runs.len {
                    return &values[runs.starts(run)[0] + column..][..len];
                }
                buffer.resize(len, values[0]);
                vectorized!(
                    Cpu::serial(),
                    for (run, columns, stretch) in stretches(first, buffer, runs.len) {
                        let values = &values[runs.starts(run)[0]..];
                        match runs.steps {
                            [0] => stretch.fill(values[0]),
                            _ => stretch.copy_from_slice(&values[columns]),
                        }
                    }
                );
                buffer
            }
        }
    }
}
