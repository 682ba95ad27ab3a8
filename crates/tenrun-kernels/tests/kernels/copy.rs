use proptest::prelude::*;
use proptest::{collection, sample};
use tenrun_kernels::{Cpu, strided_copy};

use crate::support::{cases, noise, unravel};

/// An axis's length, its place in the source's order, the source's step, and a gap in the target.
fn axis() -> impl Strategy<Value = (usize, u8, isize, usize)> {
    let lens = sample::select(&[1, 2, 3, 4, 8, 17, 70, 300][..]);
    let steps = sample::select(&[1, 1, 1, 1, 1, 1, 0, -1, 2, -2][..]);
    (lens, any::<u8>(), steps, sample::select(&[0, 0, 0, 1, 4][..]))
}

proptest! {
    #![proptest_config(cases(600))]

    #[test]
    fn copies_any_view(
        size in sample::select(&[1_usize, 2, 4, 8, 16][..]),
        axes in collection::vec(axis(), 0..5)
            .prop_filter("too large", |axes| axes.iter().map(|it| it.0).product::<usize>() < 50_000),
    ) {
        let shape: Vec<_> = axes.iter().map(|axis| axis.0).collect();
        let (mut source_strides, mut target_strides) = (vec![0; axes.len()], vec![0; axes.len()]);
        let (mut source_len, mut source_offset, mut target_len) = (1, 0, 1);
        let mut order: Vec<_> = (0..axes.len()).collect();
        order.sort_by_key(|&axis| axes[axis].1);
        for axis in order {
            let (len, _, step, _) = axes[axis];
            source_strides[axis] = step * source_len as isize;
            source_offset += (len - 1) * source_strides[axis].min(0).unsigned_abs();
            source_len *= (len - 1) * step.unsigned_abs() + 1;
        }
        for (stride, &(len, .., gap)) in target_strides.iter_mut().zip(&axes).rev() {
            (*stride, target_len) = (target_len, target_len * (len + gap));
        }
        let source: Vec<_> = noise(source_len * size, 1).iter().map(|x| x.to_bits() as u8 ^ (x * 99.0) as u8).collect();
        let mut expected = vec![0; (target_len + 3) * size];
        let mut actual = expected.clone();
        for index in (0..shape.iter().product()).map(|flat| unravel(flat, &shape)) {
            let from: isize = index.iter().zip(&source_strides).map(|(&at, by)| at as isize * by).sum();
            let to: usize = index.iter().zip(&target_strides).map(|(at, by)| at * by).sum();
            let from = source_offset.wrapping_add_signed(from) * size;
            expected[(to + 3) * size..][..size].copy_from_slice(&source[from..][..size]);
        }
        let pool = tenrun_threads::ThreadPool::shared();
        let cpu = Cpu::new(&pool);
        strided_copy(&cpu, size, &shape, &source, source_offset, &source_strides, &mut actual, 3, &target_strides);
        prop_assert!(actual == expected);
    }
}

#[test]
#[should_panic(expected = "elements -1 to 2 are not all below 4")]
fn refuses_a_view_that_leaves_its_slice() {
    strided_copy(&Cpu::serial(), 1, &[4], &[0; 4], 2, &[-1], &mut [0; 4], 0, &[1]);
}

#[test]
fn parts_a_few_channels_into_planes_and_joins_them() {
    for (size, channels) in [1, 2, 4, 8].into_iter().flat_map(|size| [(size, 2), (size, 3)]) {
        for pixels in [4, 5, 8, 9, 16, 35, 3000] {
            let len = size * channels * pixels;
            let source = Vec::from_iter((0..len).map(|at| (at % 251) as u8));
            let copy = |from: &[u8], [rows, columns]: [usize; 2]| {
                let (mut to, strides) = (vec![0; len], [1, rows as isize]);
                strided_copy(
                    &Cpu::serial(),
                    size,
                    &[rows, columns],
                    from,
                    0,
                    &strides,
                    &mut to,
                    0,
                    &[columns, 1],
                );
                to
            };
            let planes = copy(&source, [channels, pixels]);
            let origin =
                |at: usize| (at / size % pixels * channels + at / size / pixels) * size + at % size;
            assert!((0..len).all(|at| planes[at] == source[origin(at)]));
            assert_eq!(copy(&planes, [pixels, channels]), source);
        }
    }
}

#[test]
fn repeats_large_blocks() {
    let source = Vec::from_iter((0..3 * 30 * 70 * 4).map(|at| (at % 251) as u8));
    let (shape, from) = ([3, 4, 30, 2, 70], [2100, 0, 70, 0, 1]);
    // The second target has a gap after each block, and the third after each row.
    for to in [[16800, 4200, 140, 70, 1], [16804, 4201, 140, 70, 1], [17040, 4260, 142, 71, 1]] {
        let (mut expected, mut actual) = (vec![0; 4 * 52000], vec![0; 4 * 52000]);
        for index in (0..shape.iter().product()).map(|flat| unravel(flat, &shape)) {
            let place =
                |by: [usize; 5]| 4 * index.iter().zip(by).map(|(at, by)| at * by).sum::<usize>();
            expected[place(to) + 4..][..4].copy_from_slice(&source[place(from)..][..4]);
        }
        let (pool, from) = (tenrun_threads::ThreadPool::shared(), from.map(|it| it as isize));
        strided_copy(&Cpu::new(&pool), 4, &shape, &source, 0, &from, &mut actual, 1, &to);
        assert!(actual == expected);
    }
}
