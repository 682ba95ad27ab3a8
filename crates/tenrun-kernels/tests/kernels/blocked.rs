use proptest::prelude::*;
use tenrun_kernels::{
    BlockedLayout, BlockedMatrix, BlockedProduct, Cpu, Epilogue, Unary, multiply_blocked,
};

use crate::support::{cases, check, noise};

fn matrices() -> impl Strategy<Value = BlockedMatrix> {
    (1..300usize, 1..150usize, 1..4u32, 4..8u32, any::<[bool; 2]>()).prop_map(
        |(depth, columns, bits, block, [has_zero_points, may_round_left])| BlockedMatrix {
            depth,
            columns,
            bits: 1 << bits,
            block_len: 1 << block,
            has_zero_points,
            is_signed: false,
            may_round_left,
        },
    )
}

/// Rows that rounding to bytes leaves as they are: each block is a multiple of whole numbers that
/// reach 127.
fn exact_rows(matrix: &BlockedMatrix, rows: usize, seed: u64) -> Vec<f32> {
    let mut left = noise(rows * matrix.depth, seed);
    let blocks = left.chunks_mut(matrix.depth).flat_map(|row| row.chunks_mut(matrix.block_len));
    for (index, block) in blocks.enumerate() {
        block[index % block.len()] = if index % 2 == 0 { 1.0 } else { -1.0 };
        block.iter_mut().for_each(|it| *it = (*it * 127.0).round() / (128 << (index % 3)) as f32);
    }
    left
}

fn product(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    levels: &[u8],
    [scales, zeros]: [&[f32]; 2],
) -> Vec<f32> {
    product_with(matrix, cpu, left, levels, [scales, zeros], &Epilogue::default())
}

/// Multiplies by the matrix twice in one call, as by two siblings, which must agree.
fn product_with(
    matrix: &BlockedMatrix,
    cpu: &Cpu,
    left: &[f32],
    levels: &[u8],
    [scales, zeros]: [&[f32]; 2],
    epilogue: &Epilogue,
) -> Vec<f32> {
    let (rows, layout) = (left.len() / matrix.depth, BlockedLayout::new(*matrix, scales, zeros));
    let mut packed = vec![!0; layout.packed_len()];
    layout.pack(cpu, levels, scales, zeros, &mut packed);
    let mut scratch = vec![f32::NAN; matrix.scratch_len(cpu, rows)];
    let mut outputs = [(); 2].map(|()| vec![f32::NAN; rows * matrix.columns]);
    let products = outputs.each_mut().map(|it| BlockedProduct::new(&layout, &packed, epilogue, it));
    multiply_blocked(cpu, left, &products, &mut scratch);
    let [first, second] = outputs;
    assert!(first.iter().zip(second).all(|(a, b)| a.to_bits() == b.to_bits()));
    first
}

/// Each value with only the bits that a `float16` has room for, if `is_short`.
fn shortened(values: impl Iterator<Item = f32>, is_short: bool) -> Vec<f32> {
    values.map(|it| f32::from_bits(it.to_bits() & if is_short { !0x1fff } else { !0 })).collect()
}

proptest! {
    #![proptest_config(cases(96))]

    #[test]
    fn products_match_the_definition(matrix in matrices(), rows in prop_oneof![0..6usize, 0..80usize], seed: u64, are_short: [bool; 2], has_epilogue: bool) {
        let BlockedMatrix { depth, columns, bits, block_len, .. } = matrix;
        let (blocks, middle) = (columns * matrix.blocks(), (1 << (bits - 1)) as f32);
        let levels = Vec::from_iter(noise(blocks * block_len * bits / 8, seed).iter().map(|it| ((it + 1.0) * 128.0) as u8));
        let scales = shortened(noise(blocks, seed ^ 1).iter().map(|it| it / middle), are_short[0]);
        let spread = f32::from(matrix.has_zero_points);
        let zeros = shortened(noise(blocks, seed ^ 2).iter().map(|it| middle * (1.0 + it * spread)), are_short[1]);
        let weight = |column: usize, at: usize| {
            let index = column * matrix.blocks() * block_len + at;
            let level = usize::from(levels[index * bits / 8]) >> (index * bits % 8) & ((1 << bits) - 1);
            (level as f64 - f64::from(zeros[index / block_len])) * f64::from(scales[index / block_len])
        };
        let weights = Vec::from_iter((0..columns * depth).map(|at| weight(at / depth, at % depth)));
        let left = exact_rows(&matrix, rows, seed ^ 3);
        let dot = |row: &[f32], column: &[f64]| row.iter().zip(column).map(|(&a, b)| f64::from(a) * b).sum();
        let mut expected: Vec<f64> = Vec::from_iter(left.chunks(depth).flat_map(|row| weights.chunks(depth).map(move |it| dot(row, it))));
        let (bias, residual, mut epilogue) = (noise(columns, 4), noise(rows * columns, 5), Epilogue::default());
        if has_epilogue {
            epilogue = Epilogue { bias: Some(&bias), residual: Some(&residual), activation: Unary::Tanh };
            for (at, sum) in expected.iter_mut().enumerate() {
                *sum = (*sum + f64::from(bias[at % columns]) + f64::from(residual[at])).tanh();
            }
        }
        check(&expected, 1e-4, |cpu| product_with(&matrix, cpu, &left, &levels, [&scales, &zeros], &epilogue));
    }
}

#[test]
fn the_largest_products_zeros_and_nan_survive_rounding() {
    let matrix = BlockedMatrix {
        depth: 64,
        columns: 1,
        bits: 4,
        block_len: 64,
        has_zero_points: true,
        is_signed: false,
        may_round_left: true,
    };
    let mut left = [[127.0; 64], [0.0; 64], [1.0; 64]];
    left[2][40] = f32::NAN;
    check(&[64.0 * 127.0 * 15.0, 0.0, f64::NAN], 0.0, |cpu| {
        product(&matrix, cpu, left.as_flattened(), &[255; 32], [&[1.0], &[0.0]])
    });
}

#[test]
fn an_outlier_does_not_reach_a_column_whose_weight_for_it_is_zero() {
    for (bits, is_signed, zero_point, first_bytes) in
        [(4, false, 8.0, [0xf8, 0x88]), (8, false, 128.0, [128, 135]), (8, true, -3.0, [253, 4])]
    {
        let matrix = BlockedMatrix {
            depth: 2,
            columns: 1,
            bits,
            block_len: 16,
            has_zero_points: true,
            is_signed,
            may_round_left: false,
        };
        let mut levels = vec![0; 2 * bits];
        levels[..2].copy_from_slice(&first_bytes);
        for rows in [1, 3] {
            check(&vec![7.0 * 1.25; rows], 0.0, |cpu| {
                product(&matrix, cpu, &[1e9, 1.25].repeat(rows), &levels, [&[1.0], &[zero_point]])
            });
        }
    }
}

fn one_block(bits: usize, columns: usize, may_round_left: bool) -> BlockedMatrix {
    let (has_zero_points, is_signed) = (false, false);
    BlockedMatrix {
        depth: 32,
        columns,
        bits,
        block_len: 32,
        has_zero_points,
        is_signed,
        may_round_left,
    }
}

#[test]
fn the_extreme_levels_of_8_bits_meet_the_extreme_bytes_exactly() {
    let (matrix, levels) = (one_block(8, 2, true), [[0; 32], [255; 32]]);
    let (least, most) = (-128.0 * 127.0 * 32.0, 127.0 * 127.0 * 32.0);
    check(&[least, most, -least, -most], 0.0, |cpu| {
        let left = [[127.0; 32], [-127.0; 32]];
        product(&matrix, cpu, left.as_flattened(), levels.as_flattened(), [&[1.0; 2], &[]])
    });
}

#[test]
fn scales_take_16_bits_only_if_none_changes() {
    let (matrix, tiny) = (one_block(4, 3, false), 2f32.powi(-30));
    let cases = [
        ([65504.0, -0.0, -2f32.powi(-15)], true),
        ([1.0, 0.0, tiny], true),
        ([1.0, 0.0, tiny / 2.0], false),
        ([1.0, 0.0, 1.0 + 2f32.powi(-11)], false),
        ([1e-40, 0.0, 0.0], false),
        ([2f32.powi(31), 2.0, 2.0], true),
        ([2f32.powi(32), 4.0, 4.0], false),
    ];
    let mut left = [0.0; 32];
    left[0] = 1.0;
    for (scales, is_short) in cases {
        let words = BlockedLayout::new(matrix, &scales, &[]).packed_len();
        assert_eq!(words, if is_short { 72 } else { 80 }, "{scales:?}");
        let compute = |cpu: &Cpu| product(&matrix, cpu, &left, &[0x99; 48], [&scales, &[]]);
        check(&scales.map(f64::from), 0.0, compute);
    }
}
