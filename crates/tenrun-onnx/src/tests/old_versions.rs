//! Each old form of an operator keeps its own meaning.

use super::support::*;

#[test]
fn before_13_softmax_and_its_siblings_flatten() {
    let model = |version| {
        let x = tensor(&[1, 2, 2], [1f32, 3.0, 4.0, 2.0].map(f32::ln));
        opset(version)
            .input("x", x)
            .nodes("soft = Softmax(x); hard = Hardmax(x)")
            .nodes("log = LogSoftmax(x); again = Exp(log)")
    };
    let flattened = tensor(&[1, 2, 2], [0.1f32, 0.3, 0.4, 0.2]);
    model(11).gives("soft", flattened.clone()).gives("again", flattened);
    model(11).gives("hard", floats(&[1, 2, 2], [0, 0, 1, 0]));
    model(13).gives("soft", tensor(&[1, 2, 2], [0.25f32, 0.75, 2.0 / 3.0, 1.0 / 3.0]));
    model(13).gives("hard", floats(&[1, 2, 2], [0, 1, 1, 0]));
}

#[test]
fn before_7_operands_line_up_at_an_axis() {
    opset(6)
        .input("x", floats(&[1, 2, 2], [-1, -2, -3, -4]))
        .constant("pair", floats(&[2], [10, 20]))
        .nodes("inner = Add(x, pair) broadcast=1 axis=1; last = Add(x, pair) broadcast=1")
        .nodes("sloped = PRelu(x, pair)")
        .gives("inner", floats(&[1, 2, 2], [9, 8, 17, 16]))
        .gives("last", floats(&[1, 2, 2], [9, 18, 7, 16]))
        .gives("sloped", floats(&[1, 2, 2], [-10, -20, -60, -80]));
}

#[test]
fn later_inputs_are_attributes_at_first() {
    let cases = [
        ("Reshape(x) shape=[4] consumed_inputs=[0]", counting(&[4])),
        ("Slice(x) starts=[1] ends=[9] axes=[1]", floats(&[2, 1], [1, 3])),
        ("Pad(x) paddings=[0,1,0,0] value=7.0", floats(&[2, 3], [7, 0, 1, 7, 2, 3])),
        ("Clip(x) min=1.0 max=2.0", floats(&[2, 2], [1, 1, 2, 2])),
        ("ReduceSum(x) axes=[0]", floats(&[1, 2], [2, 4])),
        ("Unsqueeze(x) axes=[1]", counting(&[2, 1, 2])),
        ("TopK(x) k=1", floats(&[2, 1], [1, 3])),
        ("Cast(x) to=INT64", tensor(&[2, 2], [0i64, 1, 2, 3])),
        ("Concat(x, x)", floats(&[2, 4], [0, 1, 0, 1, 2, 3, 2, 3])),
    ];
    for (call, expected) in cases {
        opset(1).input("x", counting(&[2, 2])).nodes(&format!("y = {call}")).gives("y", expected);
    }
}

#[test]
fn retired_operators_still_run() {
    let cases = [
        ("ImageScaler(x) scale=2.0 bias=[0.0,10.0]", floats(&[1, 2, 1, 2], [0, 2, 14, 16])),
        ("Affine(x) alpha=2.0 beta=1.0", floats(&[1, 2, 1, 2], [1, 3, 5, 7])),
        ("Crop(x) border=[1,0,0,0]", floats(&[1, 2, 1, 1], [1, 3])),
        ("DynamicSlice(x, starts, ends)", floats(&[1, 1, 1, 2], [2, 3])),
        ("ScaledTanh(x) alpha=3.0 beta=99.0", floats(&[1, 2, 1, 2], [0, 3, 3, 3])),
    ];
    let model = opset(8)
        .input("x", counting(&[1, 2, 1, 2]))
        .constant("starts", ints([0, 1]))
        .constant("ends", ints([1, 2]));
    for (call, expected) in cases {
        model.clone().nodes(&format!("y = {call}")).gives("y", expected);
    }
}

#[test]
fn upsampling_measures_from_the_corner() {
    let cases = [
        (1, "Upsample(x) height_scale=1.0 width_scale=2.0 mode=bilinear"),
        (7, "Upsample(x) scales=[1.0,1.0,1.0,2.0] mode=linear"),
        (9, "Upsample(x, scales) mode=linear"),
        (10, "Resize(x, scales) mode=linear"),
    ];
    for (version, call) in cases {
        opset(version)
            .input("x", floats(&[1, 1, 1, 2], [0, 2]))
            .constant("scales", floats(&[4], [1, 1, 1, 2]))
            .nodes(&format!("y = {call}"))
            .gives("y", floats(&[1, 1, 1, 4], [0, 1, 2, 2]));
    }
}

#[test]
fn group_normalization_scales_groups_at_18_and_channels_at_21() {
    for (version, scale, expected) in [(18, &[2f32][..], [0, 4]), (21, &[2.0, 3.0], [0, 6])] {
        opset(version)
            .input("x", floats(&[1, 2, 1], [3, 5]))
            .constant("scale", scale)
            .nodes("y = GroupNormalization(x, scale, scale) num_groups=1 epsilon=0.0")
            .gives("y", floats(&[1, 2, 1], expected));
    }
}

#[test]
fn the_first_mean_variance_normalization_works_by_channel_or_across_them() {
    let model = opset(7).input("x", floats(&[1, 2, 1, 2], [1, 3, 5, 11])).nodes(
        "own = MeanVarianceNormalization(x) normalize_variance=0; \
         all = MeanVarianceNormalization(x) normalize_variance=0 across_channels=1",
    );
    model.gives("own", floats(&[1, 2, 1, 2], [-1, 1, -3, 3]));
    model.gives("all", floats(&[1, 2, 1, 2], [-4, -2, 0, 6]));
}
