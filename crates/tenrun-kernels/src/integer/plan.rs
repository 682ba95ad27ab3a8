//! The methods of quantized convolution, and the choice of one for a set of weights.

use crate::Filter;

/// A way to multiply levels by weights. All give the same sums, but each packs weights its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Both sides are widened to 16 bits (x86's `pmaddwd`). It is the slowest, but always exact,
    /// and the only one that takes 16-bit levels.
    Words,
    /// The same for weights that fit an `i8`, which are kept so and widened as they are needed. That
    /// halves what a product of a few rows waits for, and costs one of many rows about 2%.
    NarrowWords,
    /// Pairs of `u8 × i8` products are summed in 16 bits (x86's `pmaddubsw`). That is exact only
    /// while weights are small, so the excess of large ones is packed and multiplied separately.
    BytePairs {
        /// How many blocks are summed before widening to 32 bits: 1, 2 or 4. More save
        /// instructions, and leave more weights with an excess.
        blocks: usize,
    },
    /// Four `u8 × i8` products are summed in 32 bits, by VNNI, AMX or ARM's dot products. What a
    /// weight has beyond an `i8` is packed and multiplied separately.
    Quads,
    /// The same, two blocks at a time, for ARM's i8mm.
    Octets,
    /// For 8-bit levels in groups of one input and one output channel, with up to two spatial axes.
    Depthwise,
    /// The same for 3×3 weights that fit an `i8`: VNNI multiplies a column of three taps at once.
    DepthwiseQuads,
}

impl Method {
    /// The size of a level as the inner loop reads it.
    pub(super) fn level_bytes(self) -> usize {
        if self.takes_words() { 2 } else { 1 }
    }

    pub(super) fn takes_words(self) -> bool {
        matches!(self, Self::Words | Self::NarrowWords)
    }

    pub(super) fn is_depthwise(self) -> bool {
        matches!(self, Self::Depthwise | Self::DepthwiseQuads)
    }
}

/// How one set of integer weights is packed and convolved. A matrix product is a convolution with
/// a single tap.
///
/// Weights are given with their zero point taken off, so they lie between -255 and 255. Sums of
/// 8-bit levels wrap at 32 bits, which takes over 33,000 products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvPlan {
    pub(super) filter: Filter,
    pub(super) method: Method,
    /// How many neighbouring taps are contiguous in the input.
    pub(super) joined_taps: usize,
    /// How many blocks hold the excess of weights that are too large for the method.
    pub(super) extras: usize,
}

const METHODS: [Method; 9] = [
    Method::Words,
    Method::NarrowWords,
    Method::BytePairs { blocks: 1 },
    Method::BytePairs { blocks: 2 },
    Method::BytePairs { blocks: 4 },
    Method::Quads,
    Method::Octets,
    Method::Depthwise,
    Method::DepthwiseQuads,
];

impl ConvPlan {
    /// What the weights' values have decided, to be kept beside the packed ones.
    pub fn choices(&self) -> [u64; 2] {
        let method = METHODS.iter().take_while(|&&method| method != self.method).count();
        [method as u64, self.extras as u64]
    }

    /// The plan that had these [`choices`](Self::choices), if one can have.
    pub fn with_choices(filter: Filter, dilation: usize, choices: &[u64]) -> Option<Self> {
        let &[method, extras] = choices else { return None };
        let (method, extras) =
            (*METHODS.get(method as usize)?, u32::try_from(extras).ok()? as usize);
        let plan = Self { filter, method, joined_taps: filter.joined_taps(dilation), extras };
        plan.method_fits_filter().then_some(plan)
    }

    /// The products in each sum.
    pub(super) fn depth(&self) -> usize {
        self.filter.taps().saturating_mul(self.filter.inputs)
    }
}
