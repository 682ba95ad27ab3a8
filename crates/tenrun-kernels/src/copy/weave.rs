//! Joins two or three planes into pixels, or parts such pixels into planes: the transposes that are
//! too thin for squares. The planes lie `step` apart and have `count` elements, of which `V` holds `SIDE`.
//!
//! All functions need every element of every plane and pixel to be readable or writable.

use fearless_simd::prelude::*;

use super::tile::transpose;
use crate::Cpu;
use crate::simd::Portable;

pub(super) unsafe fn pairs<V: SimdBase<Portable>, const SIDE: usize, const JOINS: bool>(
    source: *const V::Element,
    target: *mut V::Element,
    count: usize,
    step: isize,
) {
    // SAFETY: no vector passes the last pixel, since the last ones overlap those before them.
    unsafe {
        let Some(last) = count.checked_sub(SIDE) else {
            return one_by_one::<_, 2, JOINS>(source, target, count, step);
        };
        for first in (0..count.div_ceil(SIDE)).map(|at| last.min(at * SIDE) as isize) {
            let (woven, apart) = ([2 * first, 2 * first + SIDE as isize], [first, first + step]);
            let [from, to] = if JOINS { [apart, woven] } else { [woven, apart] };
            let [a, b] = from.map(|at| source.offset(at).cast::<V>().read_unaligned());
            let (a, b) = if JOINS { a.interleave(b) } else { a.deinterleave(b) };
            target.offset(to[0]).cast::<V>().write_unaligned(a);
            target.offset(to[1]).cast::<V>().write_unaligned(b);
        }
    }
}

/// Where a vector has four elements, a pixel's reaches one into the next, and four make a square.
pub(super) unsafe fn triples<V: SimdBase<Portable>, const SIDE: usize, const JOINS: bool>(
    source: *const V::Element,
    target: *mut V::Element,
    count: usize,
    step: isize,
) {
    let woven = |first: usize, pixel: usize| 3 * (first + pixel) as isize;
    let apart = |first: usize, plane: usize| plane.min(2) as isize * step + first as isize;
    let from = |first, line| if JOINS { apart(first, line) } else { woven(first, line) };
    let to = |first, line| if JOINS { woven(first, line) } else { apart(first, line) };
    let done = if SIDE == 4 { (count - 1) / SIDE * SIDE } else { 0 };
    // SAFETY: the last pixel, which has no next, is left for the end. What is written into a next
    // pixel is then written over.
    unsafe {
        for first in (0..done).step_by(SIDE) {
            let read = |line| source.offset(from(first, line)).cast::<V>().read_unaligned();
            let square = transpose::<V, SIDE>(std::array::from_fn(read));
            for (line, &vector) in square.iter().enumerate().take(if JOINS { 4 } else { 3 }) {
                target.offset(to(first, line)).cast::<V>().write_unaligned(vector);
            }
        }
        let (source, target) = (source.offset(from(done, 0)), target.offset(to(done, 0)));
        one_by_one::<_, 3, JOINS>(source, target, count - done, step);
    }
}

unsafe fn one_by_one<T: Copy, const N: usize, const JOINS: bool>(
    source: *const T,
    target: *mut T,
    count: usize,
    step: isize,
) {
    // SAFETY: the caller vouches for every pixel of every plane.
    crate::vectorized!(Cpu::serial(), unsafe {
        for pixel in 0..count as isize {
            for plane in 0..N as isize {
                let [woven, apart] = [pixel * N as isize + plane, plane * step + pixel];
                let [from, to] = if JOINS { [apart, woven] } else { [woven, apart] };
                target.offset(to).write_unaligned(source.offset(from).read_unaligned());
            }
        }
    });
}
