//! Lays depthwise weights out in panels of sixteen channels.
//!
//! ```text
//! panel:  the sum of each channel's weights | blocks for `banded` | for `sliding` | for `quads`
//! block:  channel 0's weights for 2 or 4 taps | channel 1's | .. | channel 15's
//! ```
//!
//! Which kernel runs depends on the stride and dilation too, so a panel holds the blocks of every
//! kernel that might. Only 3×3 filters have the last two kinds. Taps are numbered row by row.

use bytemuck::Pod;

use crate::Filter;
use crate::integer::lanes::BLOCK_BYTES;
use crate::integer::panel::column_sums;
use crate::walk::volume;
use crate::wide::WIDE;

pub(super) const THREE_BY_THREE: [usize; 3] = [1, 3, 3];
/// The taps of each block for `sliding`: the upper two of each column, then the bottom row.
pub(super) const SLIDING_TAPS: [[Option<usize>; 2]; 5] = [
    [Some(0), Some(3)],
    [Some(1), Some(4)],
    [Some(2), Some(5)],
    [Some(6), Some(7)],
    [None, Some(8)],
];
/// The taps of each block for `quads`: a column.
pub(super) const QUAD_TAPS: [[Option<usize>; 4]; 3] = [
    [Some(0), Some(3), Some(6), None],
    [Some(1), Some(4), Some(7), None],
    [Some(2), Some(5), Some(8), None],
];

pub(super) type Block = [u8; BLOCK_BYTES];

/// The taps of each block for `banded`: neighbours along each row.
fn tap_pairs(filter: &Filter) -> impl ExactSizeIterator<Item = [Option<usize>; 2]> {
    let [_, height, width] = filter.kernel;
    (0..height * width.div_ceil(2)).map(move |index| {
        let (row, first) = (index / width.div_ceil(2), index % width.div_ceil(2) * 2);
        [first, first + 1].map(|tap| (tap < width).then_some(row * width + tap))
    })
}

pub(in crate::integer) fn takes_quads(filter: &Filter) -> bool {
    filter.kernel == THREE_BY_THREE
}

/// How many blocks a panel has, with that of the sums.
pub(super) fn panel_blocks(filter: &Filter) -> usize {
    let special = SLIDING_TAPS.len() + QUAD_TAPS.len();
    1 + tap_pairs(filter).len() + if filter.kernel == THREE_BY_THREE { special } else { 0 }
}

/// Sets the weights of `N` taps side by side, for each channel. `weight` takes a channel and a tap.
fn block_of<T: Pod, const N: usize>(
    taps: [Option<usize>; N],
    weight: impl Fn(usize, usize) -> T,
) -> Block {
    let mut block = [[T::zeroed(); N]; WIDE];
    for (channel, weights) in block.iter_mut().enumerate() {
        *weights = taps.map(|tap| tap.map_or(T::zeroed(), |tap| weight(channel, tap)));
    }
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(block.as_flattened()))
}

pub(in crate::integer) fn packed_len(filter: &Filter) -> usize {
    volume(&[filter.groups.div_ceil(WIDE), panel_blocks(filter), BLOCK_BYTES])
}

pub(in crate::integer) fn pack(filter: &Filter, weights: &[i16], packed: &mut [u8]) {
    let taps = filter.taps();
    let panels = packed.as_chunks_mut::<BLOCK_BYTES>().0.chunks_mut(panel_blocks(filter));
    for (panel, channels) in panels.zip(weights.chunks(WIDE * taps)) {
        panel[0] = bytemuck::cast(column_sums(channels, taps));
        let word = |channel, tap| channels.get(channel * taps + tap).copied().unwrap_or(0);
        let words = tap_pairs(filter).chain(SLIDING_TAPS).map(|taps| block_of(taps, word));
        let bytes = QUAD_TAPS
            .into_iter()
            .map(|taps| block_of(taps, |channel, tap| word(channel, tap) as i8));
        panel[1..].iter_mut().zip(words.chain(bytes)).for_each(|(slot, block)| *slot = block);
    }
}
