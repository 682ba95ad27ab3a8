//! What the attention operators hold in memory, and what they keep hidden.

use tenrun_io::ModelFile;
use tenrun_runner::{Model, Options};
use tenrun_tensor::{Budget, Limits};

use super::support::*;

const TOKENS: usize = 5000;

/// Runs within 4 MiB, where a byte for each score would take 24. All scores are equal and the
/// values count up, so the last query gives the `mean` of the positions that it sees.
#[track_caller]
fn assert_lean(node: &str, mean: f32) {
    let flags = Tensor::from_fn([1, TOKENS], |at| at < 4000).unwrap();
    let bias = Tensor::from_fn([TOKENS], |at| if at < 4000 { 0.0 } else { f32::NEG_INFINITY });
    let inputs = [
        ("x", Tensor::zeros(DType::F32, [1, TOKENS, 1]).unwrap()),
        ("v", counting(&[1, TOKENS, 1])),
        ("padding", flags.cast(DType::I32).unwrap()),
        ("flags", flags),
        ("bias", bias.unwrap()),
        ("lengths", ints([4000])),
    ];
    let model = opset(25).importing("com.microsoft", 1);
    let model = inputs.iter().fold(model, |model, (name, it)| model.input(name, it.clone()));
    let model = model
        .constant("last", [TOKENS as i32 - 1])
        .constant("total", Tensor::scalar(TOKENS as i32))
        .constant("weights", floats(&[1, 3], [0, 0, 1]))
        .constant("zeros", floats(&[3], [0; 3]))
        .nodes(node);
    for optimize in [false, true] {
        let (mut limits, mut options) = (Limits::default(), Options::default());
        (limits.memory, options.optimize) = (4 << 20, optimize);
        options.threads = Some(2);
        let file = ModelFile::from_bytes(model.bytes("y", false)).unwrap();
        let load = || Model::new(Importer::default().import(&file).unwrap(), &options).unwrap();
        let loaded = Budget::new(limits).scope(load);
        assert_eq!(loaded.budget().limits().memory, 4 << 20);
        let outputs = loaded.run(inputs.clone()).unwrap();
        let last = outputs[0].as_slice::<f32>().unwrap()[TOKENS - 1];
        assert!((last - mean).abs() <= 1e-5 * mean, "{last} is not {mean}");
    }
}

#[test]
fn no_attention_holds_a_score_for_each_query_and_key() {
    let heads = "q_num_heads=1 kv_num_heads=1";
    assert_lean(&format!("y = Attention(x, x, v, flags) {heads} is_causal=1"), 1999.5);
    assert_lean(&format!("y = Attention(x, x, v, bias) {heads} softcap=2.0"), 1999.5);
    assert_lean(
        &format!("y = Attention(x, x, v, , , , lengths) {heads} left_window_size=10"),
        3994.0,
    );
    let causal = "num_heads=1 unidirectional=1";
    assert_lean(
        &format!("y = com.microsoft.MultiHeadAttention(x, x, v, , padding) {causal}"),
        1999.5,
    );
    assert_lean(
        &format!("y = com.microsoft.Attention(v, weights, zeros, padding) {causal}"),
        1999.5,
    );
    assert_lean(
        "y = com.microsoft.GroupQueryAttention(x, x, v, , , last, total) num_heads=1 \
         kv_num_heads=1 local_window_size=9 smooth_softmax=1",
        4995.0 * 0.9,
    );
}

#[test]
fn a_key_that_any_kind_of_mask_hides_may_be_nan() {
    let model = opset(24)
        .input("q", floats(&[1, 1, 1, 1], [1]))
        .input("k", tensor(&[1, 1, 2, 1], [1.0, f32::NAN]))
        .input("v", floats(&[1, 1, 2, 1], [5, 7]))
        .input("flags", tensor(&[1, 2], [true, false]))
        .input("short", tensor(&[1, 1], [true]))
        .input("bias", tensor(&[1, 2], [0.0, f32::NEG_INFINITY]))
        .input("lengths", ints([1]));
    for rest in [", flags)", ", short)", ", bias)", ", , , , lengths)", ") is_causal=1"] {
        let node = format!("y = Attention(q, k, v{rest}");
        model.clone().nodes(&node).gives("y", floats(&[1, 1, 1, 1], [5]));
    }
}
