//! Brings a convolution's input into the form that the tile loop reads.
//!
//! That is unsigned bytes, or 16-bit words for [`Method::Words`]. Unsigned bytes that need no
//! padding are read where they lie. The rows of a matrix are converted a few at a time, just before
//! they are multiplied, so that they stay in the cache. Images are converted whole, and padded.

use std::ops::Range;

use crate::Cpu;
use crate::integer::encoding::Encoding;
use crate::integer::operands::Input;
use crate::integer::plan::Method;
use crate::integer::rows::{round_to_bytes, span};
use crate::patches::Patches;
use crate::simd::dispatch;
use crate::wide::WIDE;

/// The bytes after the last row that may be read or overwritten.
pub(super) const SLACK: usize = 2 * WIDE;

/// How the levels of one row stand for real numbers.
#[derive(Clone, Copy)]
pub(super) struct RowEncoding {
    pub scale: f32,
    pub zero: i32,
}

impl<'a> Input<'a> {
    /// The levels, if they need no conversion.
    pub(super) fn as_levels(self, method: Method) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes, encoding) if !encoding.signed && !method.takes_words() => {
                Some(bytes)
            }
            Self::Words(words, _) => Some(bytemuck::cast_slice(words)),
            _ => None,
        }
    }

    /// Converts whole images, with their padding. They must not be floats.
    pub(super) fn convert_images(
        self,
        cpu: &Cpu,
        method: Method,
        patches: &Patches<'_>,
        levels: &mut [u8],
    ) {
        match self {
            Self::Bytes(bytes, encoding) if method.takes_words() => {
                let widen = |from: &[u8], to: &mut [i16]| unsigned(cpu, from, encoding.flip(), to);
                patches.fill(
                    cpu,
                    bytes,
                    encoding.zero().into(),
                    widen,
                    bytemuck::cast_slice_mut(levels),
                );
            }
            Self::Bytes(bytes, encoding) => {
                patches.fill(
                    cpu,
                    bytes,
                    encoding.zero(),
                    |from, to| unsigned(cpu, from, encoding.flip(), to),
                    levels,
                );
            }
            Self::Words(words, _) => {
                patches.fill(
                    cpu,
                    words,
                    0,
                    |from, to| to.copy_from_slice(from),
                    bytemuck::cast_slice_mut(levels),
                );
            }
            Self::RoundedFloats(_) => {
                panic!("floats can only be the rows of a matrix")
            }
        }
    }

    /// Converts some rows of a matrix. Each row of floats gets an encoding of its own.
    pub(super) fn convert_rows(
        self,
        cpu: &Cpu,
        method: Method,
        rows: Range<usize>,
        depth: usize,
        levels: &mut [u8],
        encodings: &mut [RowEncoding],
    ) {
        let values = rows.start * depth..rows.end * depth;
        match self {
            Self::Bytes(bytes, encoding) if method.takes_words() => {
                unsigned::<i16>(
                    cpu,
                    &bytes[values],
                    encoding.flip(),
                    bytemuck::cast_slice_mut(levels),
                );
            }
            Self::Bytes(bytes, encoding) => unsigned(cpu, &bytes[values], encoding.flip(), levels),
            Self::Words(words, _) => {
                levels[..2 * values.len()].copy_from_slice(bytemuck::cast_slice(&words[values]))
            }
            Self::RoundedFloats(floats) => {
                // All spans come first, so that no row waits for its own.
                let rows = floats[values].chunks(depth);
                dispatch!(cpu, simd => for (encoding, values) in encodings.iter_mut().zip(rows.clone()) {
                    let Encoding { scale, zero_point, .. } = span(simd, values);
                    *encoding = RowEncoding { scale, zero: zero_point.into() };
                });
                dispatch!(cpu, simd => for (row, values) in rows.enumerate() {
                    let (levels, RowEncoding { scale, zero }) = (&mut levels[method.level_bytes() * row * depth..], encodings[row]);
                    round_to_bytes(simd, values, Encoding { scale, zero_point: zero as u8, signed: false }, levels);
                    if method.takes_words() {
                        for at in (0..depth).rev() {
                            [levels[2 * at], levels[2 * at + 1]] = u16::from(levels[at]).to_ne_bytes();
                        }
                    }
                })
            }
        }
    }
}

fn unsigned<T: From<u8>>(cpu: &Cpu, bytes: &[u8], flip: u8, levels: &mut [T]) {
    dispatch!(cpu, _simd => for (level, byte) in levels.iter_mut().zip(bytes) {
        *level = (byte ^ flip).into();
    });
}
