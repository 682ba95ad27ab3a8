use tenrun_ops::{Build, Pad, Reduction, Resize, ResizeTarget, Split, Unary};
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
