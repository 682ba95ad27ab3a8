//! Edges of the standard at which runtimes are known to go wrong. The values are worked by hand.

use super::support::*;

#[test]
fn same_padding_is_never_negative_when_the_stride_outruns_the_kernel() {
    for side in ["SAME_UPPER", "SAME_LOWER"] {
        let window = format!("kernel_shape=[2] strides=[5] auto_pad={side}");
        opset(18)
            .input("x", counting(&[1, 1, 10]))
            .constant("w", floats(&[1, 1, 2], [1, 10]))
            .nodes(&format!("conv = Conv(x, w) {window}; max = MaxPool(x) {window}"))
            .nodes(&format!("mean = AveragePool(x) {window}"))
            .gives("conv", floats(&[1, 1, 2], [10, 65]))
            .gives("max", floats(&[1, 1, 2], [1, 6]))
            .gives("mean", tensor(&[1, 1, 2], [0.5f32, 5.5]));
    }
}

#[test]
fn a_transposed_convolution_cuts_its_odd_element_on_the_named_side() {
    // Uncut, the result is [1, 2, 13, 20, 30].
    let cases = [
        ("auto_pad=SAME_UPPER", [1, 2, 13, 20]),
        ("auto_pad=SAME_LOWER", [2, 13, 20, 30]),
        ("output_shape=[4]", [2, 13, 20, 30]),
        ("output_shape=[4] output_padding=[1] auto_pad=SAME_UPPER", [2, 13, 20, 30]),
        ("pads=[2,0] output_padding=[1]", [13, 20, 30, 0]),
    ];
    for (attributes, expected) in cases {
        opset(18)
            .input("x", floats(&[1, 1, 2], [1, 10]))
            .constant("w", floats(&[1, 1, 3], [1, 2, 3]))
            .nodes(&format!("y = ConvTranspose(x, w) strides=[2] {attributes}"))
            .gives("y", floats(&[1, 1, 4], expected));
    }
}

#[test]
fn rounding_up_drops_a_window_that_would_start_in_the_padding() {
    let window = "kernel_shape=[3] strides=[3] pads=[1,1] ceil_mode=1";
    opset(18)
        .input("x", counting(&[1, 1, 5]))
        .nodes(&format!("max = MaxPool(x) {window}; mean = AveragePool(x) {window}"))
        .nodes(&format!("sum = LpPool(x) p=1 {window}"))
        .gives("max", floats(&[1, 1, 2], [1, 4]))
        .gives("mean", tensor(&[1, 1, 2], [0.5f32, 3.0]))
        .gives("sum", floats(&[1, 1, 2], [1, 9]));
}

#[test]
fn counted_padding_leaves_out_a_window_s_overhang() {
    opset(19)
        .input("x", floats(&[1, 1, 3], [2, 4, 6]))
        .nodes("y = AveragePool(x) kernel_shape=[2] strides=[2] ceil_mode=1 count_include_pad=1")
        .gives("y", floats(&[1, 1, 2], [3, 6]));
}

#[test]
fn regions_are_cut_into_overlapping_bins() {
    opset(18)
        .input("x", counting(&[1, 1, 3, 4]))
        .input("regions", floats(&[2, 5], [0, 0, 0, 2, 2, 0, 3, 0, 6, 1]))
        .nodes("y = MaxRoiPool(x, regions) pooled_shape=[2,2]")
        .gives("y", floats(&[2, 1, 2, 2], [5, 6, 9, 10, 3, 0, 7, 0]));
}

#[test]
fn zeros_from_a_pad_take_part_in_pooling() {
    opset(18)
        .input("x", floats(&[1, 1, 4], [-2, -4, -6, -8]))
        .constant("pads", ints([0, 0, 1, 0, 0, 1]))
        .nodes("wide = Pad(x, pads); max = MaxPool(wide) kernel_shape=[2] strides=[2]")
        .nodes("mean = AveragePool(wide) kernel_shape=[2] strides=[2]")
        .gives("max", floats(&[1, 1, 3], [0, -4, 0]))
        .gives("mean", floats(&[1, 1, 3], [-1, -5, -4]));
}

#[test]
fn a_value_that_is_read_twice_is_not_fused_away() {
    let producers =
        ["MaxPool(x) kernel_shape=[1]", "Conv(x, one)", "MatMul(x, eye)", "Mul(x, one)"];
    for producer in producers {
        opset(18)
            .input("x", floats(&[1, 1, 2], [-3, 2]))
            .constant("one", floats(&[1, 1, 1], [1]))
            .constant("eye", floats(&[2, 2], [1, 0, 0, 1]))
            .nodes(&format!("same = {producer}; kept = Relu(same); y = Add(same, kept)"))
            .gives("y", floats(&[1, 1, 2], [-3, 4]));
    }
}

#[test]
fn integer_products_do_not_saturate() {
    let filled = |shape: &[usize]| Tensor::from_fn(shape, |_| -128i8).unwrap();
    opset(18)
        .input("x", tensor(&[1, 32], [255u8; 32]))
        .constant("matrix", filled(&[32, 1]))
        .constant("kernel", filled(&[1, 32, 1]))
        .constant("last", ints([2]))
        .nodes("product = MatMulInteger(x, matrix)")
        .nodes("image = Unsqueeze(x, last); conv = ConvInteger(image, kernel)")
        .gives("product", tensor(&[1, 1], [32 * 255 * -128]))
        .gives("conv", tensor(&[1, 1, 1], [32 * 255 * -128]));
}

#[test]
fn negative_indices_count_from_the_end() {
    opset(18)
        .input("x", counting(&[2, 2]))
        .input("at", tensor(&[1, 2], [-1i64, -2]))
        .input("new", floats(&[1], [9]))
        .input("row", floats(&[1, 2], [8, 9]))
        .nodes("rows = Gather(x, at); each = GatherElements(x, at); point = GatherND(x, at)")
        .nodes("patched = ScatterND(x, at, new); spread = ScatterElements(x, at, row)")
        .gives("rows", floats(&[1, 2, 2], [2, 3, 0, 1]))
        .gives("each", floats(&[1, 2], [2, 1]))
        .gives("point", floats(&[1], [2]))
        .gives("patched", floats(&[2, 2], [0, 1, 9, 3]))
        .gives("spread", floats(&[2, 2], [0, 9, 8, 3]));
}

#[test]
fn no_axes_mean_all_unless_the_node_asks_for_none() {
    for axes in ["", ", empty"] {
        opset(18)
            .input("x", floats(&[2], [-3, 4]))
            .input("empty", ints([]))
            .nodes(&format!("same = ReduceSum(x{axes}) noop_with_empty_axes=1"))
            .nodes(&format!("each = ReduceL2(x{axes}) noop_with_empty_axes=1"))
            .nodes(&format!("all = ReduceL2(x{axes})"))
            .gives("same", floats(&[2], [-3, 4]))
            .gives("each", floats(&[2], [3, 4]))
            .gives("all", floats(&[1], [5]));
    }
}

#[test]
fn axes_may_be_computed_and_of_mixed_sign() {
    opset(18)
        .input("x", counting(&[2, 3]))
        .input("first", ints([-2]))
        .input("mixed", ints([-1, 0, -3]))
        .nodes("mean = ReduceMean(x, first) keepdims=0")
        .nodes("wide = Unsqueeze(x, mixed); narrow = Squeeze(wide, mixed)")
        .gives("mean", [1.5f32, 2.5, 3.5])
        .gives("wide", counting(&[1, 2, 1, 3, 1]))
        .gives("narrow", counting(&[2, 3]));
}

#[test]
fn slices_run_backwards() {
    let cases: [(_, &[i64]); 4] = [
        ([4, 1, -1], &[4, 3, 2]),
        ([4, 0, -3], &[4, 1]),
        ([-1, i64::MIN, -2], &[4, 2, 0]),
        ([-1, i64::MAX, -1], &[]),
    ];
    for ([start, end, step], expected) in cases {
        opset(18)
            .input("x", ints([0, 1, 2, 3, 4]))
            .constant("start", [start])
            .constant("end", [end])
            .constant("step", [step])
            .nodes("y = Slice(x, start, end, , step)")
            .gives("y", expected);
    }
}

#[test]
fn a_resize_to_one_pixel_needs_no_region() {
    opset(13)
        .input("x", counting(&[1, 1, 2, 4]))
        .constant("sizes", ints([1, 1, 1, 2]))
        .nodes("y = Resize(x, , , sizes) mode=linear coordinate_transformation_mode=pytorch_half_pixel")
        .gives("y", tensor(&[1, 1, 1, 2], [0.5f32, 2.5]));
}

#[test]
fn a_confident_log_softmax_keeps_its_tiny_remainder() {
    for (shape, dtype) in
        [([1, 2, 1], DType::F32), ([1, 2, 2], DType::F32), ([1, 2, 1], DType::F64)]
    {
        let x = Tensor::from_fn(shape, |at| if at < shape[2] { 0f32 } else { -40.0 }).unwrap();
        let model = opset(18).input("x", x.cast(dtype).unwrap()).nodes("y = LogSoftmax(x) axis=1");
        let y = model.run(Importer::default().import(&model.file("y")).unwrap(), "y", true);
        let ratio = y.cast_to_vec::<f64>().unwrap()[0] / -(-40f64).exp();
        assert!((ratio - 1.0).abs() < 1e-5, "{y:?}");
    }
}

#[test]
fn a_query_that_sees_no_key_gives_zeros() {
    opset(23)
        .input("q", floats(&[1, 1, 2, 1], [0, 0]))
        .input("v", floats(&[1, 1, 2, 1], [2, 4]))
        .input("mask", tensor(&[2, 2], [false, false, true, true]))
        .nodes("y = Attention(q, q, v, mask)")
        .gives("y", floats(&[1, 1, 2, 1], [0, 3]));
}

#[test]
fn an_empty_list_of_axes_squeezes_all() {
    let x = counting(&[2, 1, 3]);
    opset(11).input("x", x.clone()).nodes("y = Squeeze(x) axes=[]").gives("y", counting(&[2, 3]));
    opset(13)
        .input("x", x)
        .input("axes", ints([]))
        .nodes("y = Squeeze(x, axes)")
        .gives("y", counting(&[2, 3]));
}

#[test]
fn a_backward_slice_from_before_the_start_takes_the_first_element() {
    opset(21)
        .input("x", floats(&[3], [1, 2, 3]))
        .constant("start", ints([-5]))
        .constant("end", ints([-100]))
        .constant("step", ints([-1]))
        .nodes("y = Slice(x, start, end, , step)")
        .gives("y", floats(&[1], [1]));
}

#[test]
fn an_empty_tensor_is_transposed() {
    opset(21).input("x", counting(&[1, 0])).nodes("y = Transpose(x)").gives("y", counting(&[0, 1]));
}

#[test]
fn a_summed_axis_of_size_one_broadcasts() {
    opset(21)
        .input("thin", floats(&[2, 1], [1, 2]))
        .input("square", floats(&[2, 2], [1, 2, 3, 4]))
        .nodes("left = Einsum(thin, square) equation=ij,jk->ik")
        .nodes("right = Einsum(square, thin) equation=ij,kj->ik")
        .gives("left", floats(&[2, 2], [4, 6, 8, 12]))
        .gives("right", floats(&[2, 2], [3, 6, 7, 14]));
}

#[test]
fn a_small_input_beside_a_large_one_survives_int8_weights() {
    opset(21)
        .input("x", tensor(&[1, 2], [100_000f32, 1.2]))
        .constant("levels", tensor(&[2, 2], [1i8, 0, 0, 100]))
        .constant("scale", Tensor::scalar(0.01f32))
        .nodes("w = DequantizeLinear(levels, scale); y = MatMul(x, w)")
        .gives("y", tensor(&[1, 2], [1000f32, 1.2]));
}

#[test]
fn a_hidden_key_of_grouped_attention_may_be_nan() {
    opset(21)
        .importing("com.microsoft", 1)
        .input("query", floats(&[1, 2, 1], [1, 1]))
        .input("key", tensor(&[1, 2, 1], [1.0, f32::NAN]))
        .input("value", floats(&[1, 2, 1], [5, 7]))
        .constant("last", [1i32])
        .constant("total", Tensor::scalar(2i32))
        .constant("first", Tensor::scalar(0i64))
        .nodes("all = com.microsoft.GroupQueryAttention(query, key, value, , , last, total) num_heads=1 kv_num_heads=1")
        .nodes("y = Gather(all, first) axis=1")
        .gives("y", floats(&[1, 1], [5]));
}

#[test]
fn a_missing_value_is_no_category() {
    opset(21)
        .importing("ai.onnx.ml", 3)
        .input("x", [0.0, f32::NAN])
        .nodes("y = ai.onnx.ml.OneHotEncoder(x) cats_int64s=[0,1]")
        .gives("y", floats(&[2, 2], [1, 0, 0, 0]));
}

#[test]
fn a_pool_s_only_window_may_overhang_by_less_than_a_stride() {
    opset(17)
        .input("x", floats(&[1, 1, 2], [2, 6]))
        .nodes("max = MaxPool(x) kernel_shape=[3] strides=[2]")
        .nodes("mean = AveragePool(x) kernel_shape=[3] strides=[2]")
        .gives("max", floats(&[1, 1, 1], [6]))
        .gives("mean", floats(&[1, 1, 1], [4]));
}

#[test]
fn an_ellipsis_may_stand_for_an_unknown_number_of_axes() {
    opset(17)
        .input("x", counting(&[2, 1, 2]))
        .input("axes", ints([]))
        .constant("w", floats(&[2, 1], [1, 10]))
        .nodes("any = Squeeze(x, axes); y = Einsum(any, w) equation=...i,ij->j...")
        .nodes("both = Einsum(any, x) equation=...i,...i")
        .gives("y", floats(&[1, 2], [10, 32]))
        .gives("both", floats(&[2, 2], [1, 3, 3, 13]));
}

#[test]
fn onnx_runtime_s_own_domain_needs_no_import() {
    opset(17)
        .input("x", counting(&[2, 2]))
        .nodes("y = com.microsoft.Trilu(x)")
        .gives("y", floats(&[2, 2], [0, 1, 0, 3]));
}

#[test]
fn a_model_that_was_saved_for_one_cpu_is_told_how_to_be_saved_again() {
    let model = opset(17).importing("com.microsoft.nchwc", 1).input("x", counting(&[1]));
    let message = model.nodes("y = com.microsoft.nchwc.ReorderInput(x)").refusal();
    assert!(message.contains("ORT_ENABLE_EXTENDED"), "{message}");
}
