//! What ONNX Runtime's recorded answers cannot show of the operators that generate text.

use super::support::*;

/// A decoder after whose token `n` comes `n + 1`, or at the most 3. Token 4 is likelier still, but
/// only pads the vocabulary.
fn counter(node: &str, inputs: &[(&str, i32)]) -> TestModel {
    let logit = |at: usize| match at % 5 {
        4 => 9f32,
        token if token == (at / 5 + 1).min(3) => 0.0,
        _ => -100.0,
    };
    let model = opset(17)
        .constant("table", Tensor::from_fn([4, 5], logit).unwrap())
        .input("ids", tensor(&[1, 1], [1]))
        .subgraph("next", "input_ids, places, mask", "logits = Gather(table, input_ids)", "logits")
        .subgraph("shared", "input_ids, past_sequence_length", "", "table")
        .declaring("next", &counting(&[1, 1, 5]));
    let decoder = if node.contains("decoder=") { "" } else { "decoder=next" };
    let model = inputs.iter().fold(model, |model, &(name, value)| model.input(name, [value]));
    model.nodes(&format!("{node} {decoder} eos_token_id=3 pad_token_id=0 vocab_size=4"))
}

fn beam_search([length, beams, returned]: [i32; 3]) -> TestModel {
    let node = "y,, scores = com.microsoft.BeamSearch(ids, length,, beams, returned)";
    counter(node, &[("length", length), ("beams", beams), ("returned", returned)])
}

#[test]
fn padded_logits_are_never_chosen_and_an_early_end_is_filled_up() {
    counter("y = com.microsoft.GreedySearch(ids, length)", &[("length", 5)])
        .gives("y", tensor(&[1, 5], [1, 2, 0, 0, 0]));
    let scores = [-100, -100, 0, -100, -100, -100, -100, 0, 0, 0, 0, 0];
    beam_search([4, 1, 1])
        .gives("y", tensor(&[1, 1, 4], [1, 2, 0, 0]))
        .gives("scores", floats(&[3, 1, 1, 4], scores));
}

#[test]
fn counts_out_of_range_fail_before_anything_is_decoded() {
    for (counts, name) in [
        ([1, 2, 1], "max_length"),
        ([i32::MAX, 2, 1], "max_length"),
        ([4, 0, 1], "num_beams"),
        ([4, i32::MAX, 1], "num_beams"),
        ([4, 2, 3], "num_return_sequences"),
        ([4, 2, -1], "num_return_sequences"),
    ] {
        let message = beam_search(counts).failure();
        assert!(message.contains(&format!("{name} must be")), "{counts:?}: {message}");
    }
    for (node, value, cause) in [
        ("GreedySearch(ids, value)", i32::MAX, "at most 16384"),
        ("GreedySearch(ids, length,,, value)", 1, "vocab_mask must have the shape"),
        ("GreedySearch(ids, length,, value)", 0, "repetition_penalty must be positive"),
        ("Sampling(ids, length,,,,,,, value)", -1, "seed cannot be negative"),
    ] {
        let inputs = [("length", 4), ("value", value)];
        let message = counter(&format!("y = com.microsoft.{node}"), &inputs).failure();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn what_is_not_implemented_is_named() {
    for (node, name) in [
        ("y = com.microsoft.GreedySearch(ids, n) decoder=shared", "past_sequence_length"),
        ("y = com.microsoft.GreedySearch(ids, n) model_type=1", "model_type"),
        ("y, z = com.microsoft.Sampling(ids, n)", "filtered_logits"),
        ("y = com.microsoft.Sampling(ids, n,,,,,, ids) presence_penalty=0.5", "presence_mask"),
        ("y = com.microsoft.BeamSearch(ids, n,,,,,,,,, ids)", "decoder_input_ids"),
        ("y,,, z = com.microsoft.WhisperBeamSearch(ids, n)", "cross_qk"),
        ("y,,,, z = com.microsoft.WhisperBeamSearch(ids, n)", "non_speech_probs"),
        ("y = com.microsoft.WhisperBeamSearch(ids, n,,,,,,,,,,,, ids)", "extra_decoding_ids"),
    ] {
        let message = counter(node, &[("n", 4)]).refusal();
        assert!(message.contains(name), "{message}");
    }
}
