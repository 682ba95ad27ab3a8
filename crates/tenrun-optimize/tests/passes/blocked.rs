use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{BlockedMatMul, BlockedMatrix, Build, Unary};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{optimized, optimized_within, weights};

fn product(b: &Builder, x: Value, columns: usize, bits: usize) -> Result<Value> {
    let (has_zero_points, is_signed, may_round_left) = (false, false, false);
    let matrix = BlockedMatrix {
        depth: 64,
        columns,
        bits,
        block_len: 32,
        has_zero_points,
        is_signed,
        may_round_left,
    };
    let levels = b.constant(Tensor::from_fn([columns * 8 * bits], |at| (at * 37 + columns) as u8)?);
    let scales = b.div(weights(b, &[columns * 2]), 1 << bits)?;
    b.apply(BlockedMatMul::new(matrix), &[x, levels, scales])
}

#[test]
fn a_bias_a_residual_and_an_activation_join_a_blocked_product() {
    let remaining = optimized(&[3, 64], |b, x| {
        let sum = b.add(b.add(product(b, x, 64, 4)?, weights(b, &[64]))?, x)?;
        Ok(vec![b.unary(Unary::Tanh, sum)?])
    });
    assert_eq!(remaining, ["BlockedMatMul"]);
}

#[test]
fn products_of_one_input_are_joined_if_they_are_alike() {
    for rows in [1, 5] {
        let remaining = optimized(&[rows, 64], |b, x| {
            let gate = b.unary(Unary::Sigmoid, product(b, x, 20, 4)?)?;
            let up = b.add(product(b, x, 33, 4)?, weights(b, &[33]))?;
            Ok(vec![gate, product(b, x, 20, 8)?, up, b.add(product(b, x, 64, 4)?, x)?])
        });
        assert_eq!(remaining, ["BlockedSiblings", "BlockedMatMul", "BlockedMatMul"]);
    }
}

#[test]
fn formulas_on_float16_are_not_rounded_between_each_other() {
    let remaining = optimized_within(1.0, &[2, 64], |b, x| {
        let layer = |x| b.adapt(product(b, b.adapt(x, DType::F32)?, 64, 4)?, DType::F16);
        let y = layer(b.unary(Unary::Tanh, layer(b.cast(x, DType::F16)?)?)?)?;
        Ok(vec![b.cast(b.mul(y, 100.0)?, DType::I32)?])
    });
    let first = remaining.iter().position(|it| it == "BlockedMatMul").unwrap();
    assert_eq!(remaining[first + 1], "BlockedMatMul", "{remaining:?}");
}
