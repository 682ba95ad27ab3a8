//! Elementwise functions of one operand.

use fearless_simd::prelude::*;

use crate::Cpu;
use crate::math::Math;
use crate::simd::{Lanes, array_of, dispatch, inlined};
use crate::wide::{WIDE, Wide, WideLanes};

/// A function of one number. NaN gives NaN, and an infinity gives the function's limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Unary {
    /// `x`
    #[default]
    Identity,
    /// `|x|`
    Abs,
    /// `-x`
    Neg,
    /// `√x`
    Sqrt,
    /// `1 / √x`
    Rsqrt,
    /// `1 / x`
    Reciprocal,
    /// `x²`
    Square,
    /// `eˣ`
    Exp,
    /// The natural logarithm.
    Log,
    /// The error function.
    Erf,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// `max(x, 0)`
    Relu,
    /// `min(max(x, min), max)`
    Clamp {
        /// The lower bound.
        min: f32,
        /// The upper bound, which wins if they cross.
        max: f32,
    },
    /// `x`, or `alpha x` below zero.
    LeakyRelu {
        /// The slope below zero.
        alpha: f32,
    },
    /// `1 / (1 + e⁻ˣ)`
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `x (1 + erf(x / √2)) / 2`
    Gelu,
    /// `x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2`
    GeluTanh,
    /// `x / (1 + e⁻ˣ)`
    Silu,
    /// `alpha x + beta`, held between 0 and 1.
    HardSigmoid {
        /// The slope.
        alpha: f32,
        /// The value at zero.
        beta: f32,
    },
    /// `x` times `x / 6 + 1/2` held between 0 and 1.
    HardSwish,
    /// `x`, or `alpha (eˣ - 1)` below zero.
    Elu {
        /// How far below zero the function goes.
        alpha: f32,
    },
    /// `ln(1 + eˣ)`
    Softplus,
}

impl Unary {
    /// The bounds that this function holds values between, if that is all it does.
    pub fn as_clamp(self) -> Option<(f32, f32)> {
        match self {
            Self::Identity => Some((f32::NEG_INFINITY, f32::INFINITY)),
            Self::Relu => Some((0.0, f32::INFINITY)),
            Self::Clamp { min, max } => Some((min, max)),
            _ => None,
        }
    }

    /// Roughly the work for one element, next to an addition's.
    pub(crate) fn cost(self) -> usize {
        use Unary::*;
        match self {
            Sqrt | Rsqrt | Reciprocal => 2,
            Exp | Sigmoid | Tanh | Silu | Elu { .. } => 4,
            Log | Erf | Sin | Cos | Gelu | GeluTanh | Softplus => 8,
            _ => 1,
        }
    }
}

/// Computes `output = function(input)`, in place if there is no input.
///
/// # Panics
/// If the slices differ in length.
pub fn unary(cpu: &Cpu, function: Unary, input: Option<&[f32]>, output: &mut [f32]) {
    assert!(input.is_none_or(|input| input.len() == output.len()));
    if input.is_none() && function == Unary::Identity {
        return;
    }
    cpu.for_each_chunk(output, WIDE, WIDE * function.cost(), |first, chunk| {
        let (len, output) = (chunk.len(), chunk.as_mut_ptr());
        let input = input.map_or(output.cast_const(), |input| input[first * WIDE..].as_ptr());
        // SAFETY: both pointers have `len` values after them.
        unsafe { Rows { input, output, count: 1, len, stride: 0 }.apply(cpu, function) };
    });
}

/// Rows of values that a function is applied to. The input may be the output.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub input: *const f32,
    pub output: *mut f32,
    pub count: usize,
    pub len: usize,
    pub stride: usize,
}

impl Rows {
    /// Applies `function` on this thread.
    ///
    /// # Safety
    /// Every row must be readable in the input and writable in the output.
    #[inline(never)]
    pub(crate) unsafe fn apply(self, cpu: &Cpu, function: Unary) {
        // SAFETY: the rows are readable and writable, whichever instruction set runs.
        unsafe { dispatch!(cpu, simd => self.apply_with(simd, function)) };
    }

    #[inline(always)]
    unsafe fn apply_with<S: Lanes>(self, simd: S, function: Unary) {
        macro_rules! map {
            (|$x:ident| $body:expr) => {
                // SAFETY: the rows are readable and writable, and `map` stays within them.
                unsafe { self.map(simd, inlined!(|$x: Wide<S>| $body)) }
            };
        }
        match function {
            Unary::Identity => map!(|x| x),
            Unary::Abs => map!(|x| x.abs()),
            Unary::Neg => map!(|x| -x),
            Unary::Sqrt => map!(|x| x.sqrt()),
            Unary::Rsqrt => map!(|x| x.sqrt().recip()),
            Unary::Reciprocal => map!(|x| x.recip()),
            Unary::Square => map!(|x| x * x),
            Unary::Exp => map!(|x| simd.exp(x)),
            Unary::Log => map!(|x| simd.log(x)),
            Unary::Erf => map!(|x| simd.erf(x)),
            Unary::Floor => map!(|x| x.floor()),
            Unary::Ceil => map!(|x| x.ceil()),
            Unary::Sin | Unary::Cos => map!(|x| simd.sine(x, function == Unary::Cos)),
            Unary::Relu => map!(|x| simd.at_least(x, 0.0)),
            Unary::Clamp { min, max } => map!(|x| simd.clamp(x, min, max)),
            Unary::LeakyRelu { alpha } => map!(|x| x.simd_lt(0.0).select(x * alpha, x)),
            Unary::Sigmoid => map!(|x| simd.sigmoid(x)),
            Unary::Tanh => map!(|x| simd.tanh(x)),
            Unary::Gelu => {
                // SAFETY: the rows are readable and writable, and `rest` is the end of each.
                unsafe {
                    let rest = match S::LANES {
                        WIDE => self.map_several::<S, 4>(simd, inlined!(|x| simd.gelu(x))),
                        8 => self.map_several::<S, 2>(simd, inlined!(|x| simd.gelu(x))),
                        _ => self,
                    };
                    rest.map(simd, inlined!(|x| simd.gelu([x])[0]))
                }
            }
            // (1 + tanh(u)) / 2 is sigmoid(2u).
            Unary::GeluTanh => {
                map!(|x| simd.gated(x, x * (x * x).mul_add(0.071_354_814, 1.595_769_2)))
            }
            Unary::Silu => map!(|x| simd.gated(x, x)),
            Unary::HardSigmoid { alpha, beta } => {
                map!(|x| simd.clamp(x.mul_add(alpha, beta), 0.0, 1.0))
            }
            Unary::HardSwish => map!(|x| {
                let x = simd.at_least(x, -3.0);
                x * simd.at_most((x + 3.0) * (1.0 / 6.0), 1.0)
            }),
            Unary::Elu { alpha } => {
                map!(|x| x.simd_lt(0.0).select(simd.exp_minus_one(x) * alpha, x))
            }
            Unary::Softplus => map!(|x| simd.softplus(x)),
        }
    }

    /// Maps `N` vectors at a time, and gives what is left of the rows.
    #[inline(always)]
    unsafe fn map_several<S: Lanes, const N: usize>(
        self,
        simd: S,
        function: impl Fn([Wide<S>; N]) -> [Wide<S>; N],
    ) -> Self {
        let Self { input, output, count, len, stride } = self;
        let done = len - len % (N * WIDE);
        for start in (0..count).map(|row| row * stride) {
            for at in (start..start + done).step_by(N * WIDE) {
                // SAFETY: no access passes the end of the row.
                unsafe {
                    let read =
                        inlined!(|next: usize| simd.load_wide(input.add(at + next * WIDE), WIDE));
                    let values = function(array_of(read));
                    output.add(at).cast::<[Wide<S>; N]>().write_unaligned(values);
                }
            }
        }
        Self {
            input: input.wrapping_add(done),
            output: output.wrapping_add(done),
            len: len - done,
            ..self
        }
    }

    #[inline(always)]
    unsafe fn map<S: Lanes>(self, simd: S, function: impl Fn(Wide<S>) -> Wide<S>) {
        for row in 0..self.count {
            let (mut at, end) = (row * self.stride, row * self.stride + self.len);
            while at < end {
                // SAFETY: no access passes the end of the row.
                unsafe {
                    let value = function(simd.load_wide(self.input.add(at), end - at));
                    simd.store_wide(self.output.add(at), end - at, value);
                }
                at += WIDE;
            }
        }
    }
}
