//! Packing a piece at a time must give what packing at once does, and lose no value.

use proptest::prelude::*;
use proptest::sample;
use tenrun_kernels::{
    ConvMethod, Convolution, Cpu, Filter, Matrix, pack, pack_piece, packed_len, unpack_column,
};

use crate::support::{at_every_level, cases, noise};

/// Packs `matrix` in rectangles of `size`, last first, and checks it against the whole and itself.
fn check_pieces<T>(cpu: &Cpu, matrix: Matrix<'_, T>, size: [usize; 2]) -> Vec<T>
where
    T: bytemuck::Pod + Send + Sync + PartialEq,
{
    let Matrix { values, shape: shape @ [depth, columns], strides } = matrix;
    let at = |row: usize, column: usize| row * strides[0] + column * strides[1];
    let mut packed = vec![T::zeroed(); packed_len(cpu, depth, columns)];
    for top in (0..depth).step_by(size[0]).rev() {
        for left in (0..columns).step_by(size[1]).rev() {
            let own = [size[0].min(depth - top), size[1].min(columns - left)];
            let piece = Matrix { values: &values[at(top, left)..], shape: own, strides };
            pack_piece(cpu, shape, [top, left], piece, &mut packed);
        }
    }
    let mut whole = vec![values.first().copied().unwrap_or(T::zeroed()); packed.len()];
    pack(cpu, matrix, &mut whole);
    assert!(packed == whole, "{}: the pieces differ from the whole", cpu.isa());
    for column in 0..columns {
        let mut actual = vec![T::zeroed(); depth];
        unpack_column(cpu, &packed, columns, column, &mut actual);
        let expected = (0..depth).map(|row| values[at(row, column)]);
        assert!(actual.into_iter().eq(expected), "{}: column {column} differs", cpu.isa());
    }
    packed
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn matrices_are_packed_in_pieces_and_read_back(
        // A deep matrix of few columns is packed without panels.
        (depth, columns) in (0..300_usize, prop_oneof![0..5_usize, 5..200_usize]),
        size in [1..300_usize, 1..200_usize],
        transposed: bool,
    ) {
        let (shape, strides) = ([depth, columns], if transposed { [1, depth] } else { [columns, 1] });
        let (floats, bits) = (noise(depth * columns, 1), Vec::from_iter(1..=(depth * columns) as u16));
        at_every_level(|cpu| {
            check_pieces(cpu, Matrix { values: &bits, shape, strides }, size);
            check_pieces(cpu, Matrix { values: &floats, shape, strides }, size)
        });
    }

    #[test]
    fn filters_are_packed_in_pieces(
        [groups, inputs, outputs] in sample::select(&[[1, 3, 70], [1, 64, 2], [3, 2, 5], [4, 7, 33]][..]),
        channels in 1..80_usize,
    ) {
        let filter = Filter { groups, inputs, outputs, kernel: [1, 2, 3] };
        let (convolution, depth) = (Convolution { filter, method: ConvMethod::Direct }, 6 * inputs);
        let weights = noise(groups * outputs * depth, 1);
        at_every_level(|cpu| {
            let [mut packed, mut whole] = [0.0, 9.0].map(|it| vec![it; convolution.packed_len(cpu)]);
            for (index, piece) in weights.chunks(channels * depth).enumerate().rev() {
                convolution.pack_piece(cpu, index * channels, piece, &mut packed);
            }
            convolution.pack(cpu, &weights, &mut whole);
            assert!(packed == whole, "{}: the pieces differ from the whole", cpu.isa());
            packed
        });
    }
}
