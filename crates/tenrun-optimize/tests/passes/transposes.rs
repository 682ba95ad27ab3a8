use tenrun_graph::{Builder, Result, Value};
use tenrun_ops::{Build, LayerNorm, Pad, Reduction, Resize, ResizeTarget, Split, Unary};
use tenrun_tensor::Tensor;

use crate::harness::{channels_first_conv as conv, optimized, weights};

const IMAGE: &[usize] = &[2, 4, 5, 6];

#[test]
fn a_channels_first_network_keeps_one_transpose() {
    let remaining = optimized(IMAGE, |b, x| {
        let first = b.unary(Unary::Relu, b.mul(conv(b, x, 4)?, weights(b, &[4, 1, 1]))?)?;
        let padded = b.apply(Pad::Edge, &[first, b.ints(&[0, 0, 1, 0, 0, 0, 0, 2])])?;
        let halves = b.apply_many(Split { axis: 1, parts: 2 }, &[b.slice(padded, -1, 1, 7)?])?;
        let second = conv(b, b.concat(&[halves[1], halves[0]], 1)?, 4)?;
        Ok(vec![b.reduce(Reduction::Mean, second, &[2, 3], false)?])
    });
    assert_eq!(remaining, ["Transpose", "Conv", "Pad", "Slice", "Split", "Concat", "Conv", "Mean"]);
}

#[test]
fn a_shape_is_read_from_before_the_transpose() {
    let remaining = optimized(IMAGE, |b, x| Ok(vec![b.shape_of(b.transpose(x, &[2, 0, 3, 1])?)?]));
    assert_eq!(remaining, ["ShapeOf", "Gather"]);
}

#[test]
fn a_product_reads_its_operand_transposed() {
    let remaining = optimized(IMAGE, |b, x| Ok(vec![b.matmul(x, b.transpose(x, &[0, 1, 3, 2])?)?]));
    assert_eq!(remaining, ["MatMul"]);
}

#[test]
fn moving_only_axes_of_size_one_is_a_reshape() {
    for (order, name) in [([1, 0, 3, 2], "Reshape"), ([2, 1, 0, 3], "Transpose")] {
        assert_eq!(optimized(&[2, 1, 3, 1], |b, x| Ok(vec![b.transpose(x, &order)?])), [name]);
    }
}

#[test]
fn a_resize_between_convolutions_stays_channels_last() {
    for scale in [0.5_f32, 2.0] {
        let names = optimized(&[1, 4, 6, 8], |builder, x| {
            let resize = Resize { target: ResizeTarget::Scales, ..Resize::default() };
            let scales = builder.constant(Tensor::from([1.0, 1.0, scale, 1.5]));
            let resized = builder.apply(resize, &[conv(builder, x, 4)?, scales])?;
            Ok(vec![conv(builder, resized, 4)?])
        });
        assert_eq!(names, ["Transpose", "Conv", "Resize", "Conv", "Transpose"]);
    }
}

#[test]
fn pictures_become_tokens_and_back_without_moving() {
    let remaining = optimized(IMAGE, |b, x| {
        let tokens = b.transpose(b.reshape(conv(b, x, 4)?, &[0, 4, -1])?, &[0, 2, 1])?;
        let mixed = b.transpose(b.matmul(tokens, weights(b, &[4, 4]))?, &[0, 2, 1])?;
        Ok(vec![conv(b, b.reshape(mixed, &[0, 4, 6, 5])?, 4)?])
    });
    assert_eq!(
        remaining,
        ["Transpose", "Conv", "Reshape", "MatMul", "Reshape", "Conv", "Transpose"]
    );
}

#[test]
fn shuffling_channels_takes_one_transpose() {
    let remaining = optimized(&[2, 6, 4, 5], |b, x| {
        let halves = b.reshape(conv(b, x, 6)?, &[0, 2, 3, 4, 5])?;
        let shuffled = b.reshape(b.transpose(halves, &[0, 2, 1, 3, 4])?, &[0, -1, 4, 5])?;
        Ok(vec![conv(b, shuffled, 6)?])
    });
    assert_eq!(remaining[1..6], ["Conv", "Reshape", "Transpose", "Reshape", "Conv"]);
}

#[test]
fn any_reshape_of_any_transpose_keeps_its_elements() {
    let orders = [[0, 3, 1, 2], [0, 2, 3, 1], [0, 2, 1, 3], [0, 1, 3, 2], [0, 3, 2, 1]];
    let sizes: [&[i64]; 7] = [
        &[0, -1],
        &[0, 0, -1],
        &[0, -1, 4],
        &[0, 2, 2, -1],
        &[0, 0, 2, 2, 4],
        &[-1, 4, 4],
        &[0, 4, 4, 4, 1],
    ];
    for (order, sizes) in orders.iter().flat_map(|order| sizes.map(|sizes| (order, sizes))) {
        optimized(&[2, 4, 4, 4], |b, x| Ok(vec![b.reshape(b.transpose(x, order)?, sizes)?]));
    }
}

/// As the importer lowers it.
fn normalize_groups(b: &Builder, x: Value, groups: i64) -> Result<Value> {
    let rows =
        b.apply(LayerNorm { epsilon: 1e-5, centred: true }, &[b.reshape(x, &[0, groups, -1])?])?;
    b.reshape_to(rows, b.shape_of(x)?)
}

#[test]
fn channels_are_normalized_where_they_lie() {
    type Form<'a> = &'a dyn Fn(&Builder, Value) -> Result<Value>;
    let filled = |b: &Builder, value: f32| b.constant(Tensor::from_fn([2, 1], |_| value).unwrap());
    let forms: [(Form, usize); 4] = [
        (&|b, x| normalize_groups(b, x, 0), 2),
        (&|b, x| normalize_groups(b, x, 2), 2),
        // PyTorch's form, and a near miss of it.
        (
            &|b, x| {
                let rows = normalize_groups(b, b.reshape(x, &[0, 2, -1])?, 0)?;
                b.reshape_to(b.add(b.mul(rows, filled(b, 1.0))?, filled(b, 0.0))?, b.shape_of(x)?)
            },
            2,
        ),
        (
            &|b, x| {
                let rows = normalize_groups(b, b.reshape(x, &[0, 2, -1])?, 0)?;
                b.reshape_to(b.mul(rows, filled(b, 3.0))?, b.shape_of(x)?)
            },
            4,
        ),
    ];
    for (form, transposes) in forms {
        let remaining = optimized(IMAGE, |b, x| Ok(vec![conv(b, form(b, conv(b, x, 4)?)?, 4)?]));
        assert_eq!(
            remaining.iter().filter(|it| *it == "Transpose").count(),
            transposes,
            "{remaining:?}"
        );
    }
}

#[test]
fn two_transposes_join_across_a_reshape_that_only_merges() {
    let merging = [(&[0, 20, 6][..], 1), (&[-1, 4, 6], 1), (&[0, 1, 120], 1)];
    for (sizes, count) in merging.into_iter().chain([(&[0, 10, 12][..], 2)]) {
        let names = optimized(&[2, 3, 4, 2, 5], |builder, x| {
            let merged = builder.reshape(builder.transpose(x, &[0, 4, 2, 1, 3])?, sizes)?;
            Ok(vec![builder.transpose(merged, &[2, 0, 1])?])
        });
        assert_eq!(names.iter().filter(|name| *name == "Transpose").count(), count, "{sizes:?}");
    }
}
