use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Binary, Build, Compare, Conv, Pad, Reduction, Unary, Window};

use crate::harness::{conv, optimized, weights};

const IMAGE: &[usize] = &[2, 4, 5, 3];

#[test]
fn constants_fold_and_dead_nodes_go() {
    let remaining = optimized(&[2, 2000], |b, x| {
        b.unary(Unary::Exp, x)?;
        let large = b.unary(Unary::Tanh, b.transpose(weights(b, &[2000, 2]), &[1, 0])?)?;
        Ok(vec![b.sub(x, large)?])
    });
    assert_eq!(remaining, ["Sub"]);
}

#[test]
fn batch_norm_residual_and_activation_join_the_convolution() {
    let remaining = optimized(IMAGE, |b, x| {
        let centred = b.sub(conv(b, x, 3)?, weights(b, &[3]))?;
        let normalized = b.add(b.mul(weights(b, &[1, 1, 3]), centred)?, 0.5)?;
        Ok(vec![b.min(b.max(b.add(x, normalized)?, 0.0)?, 0.7)?])
    });
    assert_eq!(remaining, ["Conv"]);
}

#[test]
fn a_value_that_is_read_twice_or_is_an_output_stays() {
    let twice = optimized(IMAGE, |b, x| {
        let y = conv(b, x, 3)?;
        Ok(vec![b.sub(b.unary(Unary::Relu, y)?, y)?])
    });
    assert_eq!(twice, ["Conv", "Elementwise"]);
    let output = optimized(IMAGE, |b, x| {
        let y = conv(b, x, 3)?;
        Ok(vec![y, b.add(y, 1.0)?])
    });
    assert_eq!(output, ["Conv", "Add"]);
}

#[test]
fn a_constant_that_varies_by_pixel_or_adds_an_axis_is_no_bias() {
    for shape in [&[5, 1][..], &[1, 1, 1, 1, 3]] {
        let remaining =
            optimized(IMAGE, |b, x| Ok(vec![b.mul(conv(b, x, 3)?, weights(b, shape))?]));
        assert_eq!(remaining, ["Conv", "Mul"]);
    }
}

#[test]
fn a_fused_residual_may_turn_out_to_broadcast() {
    let remaining = optimized(IMAGE, |b, x| Ok(vec![b.add(conv(b, b.slice(x, 0, 0, 1)?, 3)?, x)?]));
    assert_eq!(remaining, ["Slice", "Conv"]);
}

#[test]
fn only_a_border_of_zeros_joins_the_convolution() {
    let cases: [(&[i64], f32, &[&str]); 4] = [
        (&[0, 1, 0, 0, 0, 2, 1, 0], 0.0, &["Conv"]),
        (&[0, 1, 0, 0, 0, 2, 1, 0], 1.0, &["Pad", "Conv"]),
        (&[0, -1, 0, 0, 0, 2, 1, 0], 0.0, &["Pad", "Conv"]),
        (&[1, 1, 0, 0, 0, 2, 1, 0], 0.0, &["Pad", "Conv"]),
    ];
    for (pads, value, expected) in cases {
        let remaining = optimized(IMAGE, |b, x| {
            let padded =
                b.apply(Pad::Constant, &[x, b.ints(pads), b.scalar(b.dtype(x), value)?])?;
            let layer = Conv { window: Window::plain(2), groups: 1, activation: Unary::Identity };
            Ok(vec![b.apply(layer, &[padded, weights(b, &[2, 3, 3, 3])])?])
        });
        assert_eq!(remaining, expected);
    }
}

#[test]
fn an_activation_joins_its_layer_across_a_reshape() {
    let remaining = optimized(&[2, 8], |b, x| {
        let rows = b.reshape(b.matmul(x, weights(b, &[8, 4]))?, &[0, 2, 2])?;
        Ok(vec![b.unary(Unary::Tanh, rows)?])
    });
    assert_eq!(remaining, ["MatMul", "Reshape"]);
}

type Formula = fn(&Builder, Value) -> Result<Value>;

#[test]
fn spelled_out_activations_are_recognized() {
    let cases: [(&str, Formula); 4] = [
        ("Gelu", |b, x| {
            let gate = b.add(b.unary(Unary::Erf, b.div(x, 2f32.sqrt())?)?, 1.0)?;
            b.mul(b.mul(x, gate)?, 0.5)
        }),
        ("GeluTanh", |b, x| {
            let cubic = b.add(x, b.mul(b.binary(Binary::Pow, x, 3.0)?, 0.044715)?)?;
            b.mul(b.mul(x, 0.5)?, b.add(b.unary(Unary::Tanh, b.mul(cubic, 0.797_884_56)?)?, 1.0)?)
        }),
        ("Silu", |b, x| b.mul(b.unary(Unary::Sigmoid, x)?, x)),
        ("HardSwish", |b, x| b.div(b.mul(x, b.min(b.max(b.add(x, 3.0)?, 0.0)?, 6.0)?)?, 6.0)),
    ];
    for (name, formula) in cases {
        assert_eq!(optimized(&[2, 8], |b, x| Ok(vec![formula(b, x)?])), [name]);
        let dense =
            optimized(&[2, 8], |b, x| Ok(vec![formula(b, b.matmul(x, weights(b, &[8, 4]))?)?]));
        assert_eq!(dense, ["MatMul"]);
    }
}

#[test]
fn a_near_miss_is_not_gelu() {
    let remaining = optimized(&[2, 8], |b, x| {
        let gate = b.add(b.unary(Unary::Erf, b.div(x, 1.4)?)?, 1.0)?;
        Ok(vec![b.mul(b.mul(x, gate)?, 0.5)?])
    });
    assert_eq!(remaining, ["Elementwise"]);
}

fn mean(builder: &Builder, x: Value, axis: i64) -> Result<Value> {
    builder.reduce(Reduction::Mean, x, &[axis], true)
}

fn normalized(b: &Builder, x: Value, axis: i64) -> Result<Value> {
    let centred = b.sub(x, mean(b, x, axis)?)?;
    let variance = mean(b, b.binary(Binary::Pow, centred, 2.0)?, axis)?;
    b.div(centred, b.unary(Unary::Sqrt, b.add(variance, 1e-3)?)?)
}

#[test]
fn each_spelling_of_normalization_is_recognized() {
    let cases: [Formula; 3] = [
        |b, x| b.add(b.mul(normalized(b, x, 2)?, weights(b, &[8]))?, weights(b, &[1, 8])),
        |b, x| {
            let inverse = b.unary(Unary::Rsqrt, b.add(mean(b, b.mul(x, x)?, -1)?, 1e-3)?)?;
            b.mul(weights(b, &[8]), b.mul(x, inverse)?)
        },
        |b, x| {
            let centre = mean(b, x, -1)?;
            let variance = mean(b, b.binary(Binary::SquaredDifference, x, centre)?, -1)?;
            let k = b.mul(b.unary(Unary::Rsqrt, b.add(variance, 1e-3)?)?, weights(b, &[8]))?;
            b.add(b.mul(x, k)?, b.sub(weights(b, &[1, 8]), b.mul(centre, k)?)?)
        },
    ];
    for formula in cases {
        assert_eq!(optimized(&[2, 3, 8], |b, x| Ok(vec![formula(b, x)?])), ["LayerNorm"]);
    }
    let other_axis = optimized(&[2, 3, 8], |b, x| Ok(vec![normalized(b, x, 1)?]));
    assert!(!other_axis.contains(&"LayerNorm".into()));
}

#[test]
fn passes_work_inside_branches_and_respect_their_reads() {
    let remaining = optimized(IMAGE, |b, x| {
        let outer = conv(b, x, 3)?;
        let condition = b.binary(Compare::Greater, b.size_of_axis(x, 0)?, 1)?;
        let mut outputs = b.conditional(condition, |is_batch| {
            Ok(vec![if is_batch { b.unary(Unary::Relu, conv(b, outer, 3)?)? } else { x }])
        })?;
        outputs.push(b.unary(Unary::Tanh, outer)?);
        Ok(outputs)
    });
    assert_eq!(remaining, ["Conv", "ShapeOf", "Greater", "Conv", "If", "Tanh"]);
}

#[test]
fn equal_sizes_are_computed_once_in_each_block() {
    let remaining = optimized(IMAGE, |b, x| {
        let scaled = |factor: i64| b.mul(b.size_of_axis(x, 0)?, factor);
        let condition = b.binary(Compare::Greater, scaled(2)?, 1)?;
        let mut outputs = vec![scaled(2)?, scaled(3)?];
        outputs.extend(b.conditional(condition, |_| Ok(vec![scaled(3)?]))?);
        Ok(outputs)
    });
    assert_eq!(remaining.iter().filter(|name| *name == "Mul").count(), 4, "{remaining:?}");
}
