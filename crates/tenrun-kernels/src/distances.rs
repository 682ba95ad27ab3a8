//! Squared distances between points, from their differences.

use crate::Cpu;
use crate::registers::{Registers, dispatch_widest};
use crate::shared_slice::SharedSlice;
use crate::simd::{array_of, inlined, unrolled};
use crate::walk::volume;

/// How many others a point is measured against at once, so that their sums are in flight together.
const GROUP: usize = 8;
/// The points that are measured against one group in a row.
const BAND: usize = 16;

/// Fills a row of `output` for each of `points`, with a column for each of the `count` `others`.
///
/// # Panics
/// If a slice does not fit the sizes.
pub fn squared_distances(
    cpu: &Cpu,
    points: &[f32],
    others: &[f32],
    count: usize,
    output: &mut [f32],
) {
    if output.is_empty() {
        return;
    }
    let (width, groups) = (others.len() / count, count.div_ceil(GROUP));
    assert!(
        output.len().is_multiple_of(count)
            && points.len() == volume(&[output.len() / count, width])
    );
    let (rows, output) = (output.len() / count, SharedSlice::new(output));
    let places = |row: usize, first: usize| {
        // SAFETY: each group of each row is in one range, and is asked for once.
        unsafe { output.part(row * count + first..row * count + count.min(first + GROUP)) }
    };
    // A group stays in the cache while a band of points passes it.
    let bands = rows.div_ceil(BAND);
    cpu.for_each_range(bands * groups, 2 * rows.min(BAND) * (width + 16), &|range| {
        dispatch_widest!(cpu.fitting(width), simd => for index in range {
            let (top, first) = (index / groups * BAND, index % groups * GROUP);
            let group =
                array_of(|next: usize| &others[(first + next).min(count - 1) * width..][..width]);
            for row in top..rows.min(top + BAND) {
                let distances = measure(simd, &points[row * width..][..width], group);
                store(distances, places(row, first));
            }
        });
    });
}

#[inline(always)]
fn store(distances: [f32; GROUP], target: &mut [f32]) {
    match target.first_chunk_mut() {
        Some(whole) => *whole = distances,
        None => target.copy_from_slice(&distances[..target.len()]),
    }
}

#[inline(always)]
fn measure<S: Registers>(simd: S, point: &[f32], others: [&[f32]; GROUP]) -> [f32; GROUP] {
    let mut sums = [simd.splat(0.0); GROUP];
    // SAFETY: all the points are of one length, and no load passes its end.
    let mut add = inlined!(|at: usize, count: usize| unsafe {
        let own = simd.load_up_to(point.as_ptr().add(at), count);
        unrolled::<GROUP>(inlined!(|next: usize| {
            let difference = own - simd.load_up_to(others[next].as_ptr().add(at), count);
            sums[next] = simd.mul_add(difference, difference, sums[next]);
        }));
    });
    let (whole, rest) = (point.len() / S::LANES, point.len() % S::LANES);
    for vector in 0..whole {
        add(vector * S::LANES, S::LANES);
    }
    if rest > 0 {
        add(whole * S::LANES, rest);
    }
    array_of(inlined!(|next: usize| simd.total(sums[next])))
}
