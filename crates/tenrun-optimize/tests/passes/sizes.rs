use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Build, Range, Reshape, Unary};
use tenrun_tensor::{DType, Tensor};

use crate::harness::{optimized, weights};

/// One size, as PyTorch's exporter gets it.
fn size(b: &Builder, x: Value, axis: i64) -> Result<Value> {
    b.unsqueeze(b.gather(b.shape_of(x)?, b.constant(Tensor::scalar(axis)), 0)?, &[0])
}

fn exported_reshape(b: &Builder, x: Value, sizes: &[Value]) -> Result<Value> {
    b.apply(Reshape { zero_copies: true }, &[x, b.concat(sizes, 0)?])
}

#[test]
fn a_reshape_that_keeps_the_leading_axes_needs_no_measuring() {
    let remaining = optimized(&[3, 8], |b, x| {
        let wide = b.matmul(x, weights(b, &[8, 12]))?;
        let heads = exported_reshape(b, wide, &[size(b, x, 0)?, b.ints(&[-1, 4])])?;
        let count = b.mul(size(b, heads, 1)?, size(b, heads, 2)?)?;
        Ok(vec![exported_reshape(b, b.unary(Unary::Tanh, heads)?, &[size(b, heads, 0)?, count])?])
    });
    assert_eq!(remaining, ["MatMul", "Reshape", "Reshape"]);
}

#[test]
fn sizes_that_may_differ_stay_apart() {
    type Change = fn(&Builder, Value) -> Result<Value>;
    let changes: [Change; 5] = [
        |b, x| b.slice(x, 0, 0, 1),
        |b, x| b.concat(&[x, x], 0),
        |b, x| b.reshape(b.concat(&[x, x], 1)?, &[-1, 4]),
        |b, x| b.add(b.slice(x, 0, 0, 1)?, b.concat(&[x, x], 0)?),
        // With an empty batch, the second size stands for the input's 4.
        |b, x| b.transpose(exported_reshape(b, x, &[b.ints(&[0]), size(b, x, 0)?])?, &[1, 0]),
    ];
    for change in changes {
        optimized(&[4, 4], |b, x| {
            let changed = change(b, x)?;
            Ok(vec![b.concat(&[size(b, x, 0)?, size(b, changed, 0)?], 0)?, changed])
        });
    }
}

#[test]
fn layers_share_what_follows_from_equal_sizes() {
    let remaining = optimized(&[3, 8], |b, x| {
        let layer = |x, _| {
            let bound = |number| b.scalar(DType::I64, number);
            let positions =
                b.apply(Range, &[bound(0)?, b.squeeze(size(b, x, 0)?, &[0])?, bound(1)?])?;
            let offsets = b.cast(b.unsqueeze(positions, &[1])?, DType::F32)?;
            let shape = b.concat(&[size(b, x, 0)?, b.ints(&[8])], 0)?;
            b.reshape_to(b.unary(Unary::Tanh, b.add(x, offsets)?)?, shape)
        };
        Ok(vec![(0..3).try_fold(x, layer)?])
    });
    for name in ["ShapeOf", "Range", "Cast"] {
        assert_eq!(remaining.iter().filter(|it| *it == name).count(), 1, "{remaining:?}");
    }
}
