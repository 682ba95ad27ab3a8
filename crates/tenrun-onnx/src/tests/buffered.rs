//! What ONNX Runtime's recorded answers cannot show of attention over a cache of a fixed size.
//!
//! Queries and keys are zero, so a result is the mean of the values that its query sees.

use super::support::*;

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::zeros(DType::F32, shape).unwrap()
}

/// Each token's value is its position. Of three blocks of 64, the last does not see the second.
fn sparse(steps: usize, lengths: [i32; 2], total: i32) -> TestModel {
    let position = |at: usize| (lengths[at / steps] - steps as i32 + (at % steps) as i32) as f32;
    opset(17)
        .input("q", zeros(&[2, steps, 1]))
        .input("v", Tensor::from_fn([2, steps, 1], position).unwrap())
        .input("keys", zeros(&[2, 1, 192, 1]))
        .input("values", Tensor::from_fn([2, 1, 192, 1], |at| (at % 192) as f32).unwrap())
        .constant("rows", tensor(&[1, 4], [0, 1, 3, 5]))
        .constant("columns", tensor(&[1, 6], [0, 0, 1, 0, 2, -1]))
        .input("total", [total])
        .input("lengths", lengths)
        .nodes(
            "y = com.microsoft.SparseAttention(q, q, v, keys, values, rows, columns, total, lengths) \
             num_heads=1 kv_num_heads=1 sparse_block_size=64",
        )
}

#[test]
fn sparse_attention_serves_long_queries_and_sequences_of_two_lengths() {
    let (steps, lengths) = (130, [190, 131]);
    let mean = |at: usize| {
        let query = lengths[at / steps] as usize - steps + at % steps;
        let seen = Vec::from_iter((0..=query).filter(|key| (query / 64, key / 64) != (2, 1)));
        seen.iter().sum::<usize>() as f32 / seen.len() as f32
    };
    sparse(steps, lengths, 190).gives("y", Tensor::from_fn([2, steps, 1], mean).unwrap());
}

/// Two beams, whose caches hold one token each: 0 and 2. Their new tokens are 4 and 6.
fn beams(used: i32, sources: [i32; 4]) -> TestModel {
    opset(17)
        .input("q", zeros(&[2, 1, 1]))
        .input("v", floats(&[2, 1, 1], [4, 6]))
        .input("bias", floats(&[2, 1, 1, 2], [0, -100, 0, 0]))
        .input("keys", zeros(&[2, 1, 2, 1]))
        .input("values", counting(&[2, 1, 2, 1]))
        .input("used", [used])
        .input("sources", tensor(&[1, 2, 2], sources))
        .nodes(
            "y = com.microsoft.DecoderMaskedMultiHeadAttention(q, q, v,, bias, keys, values, used,, sources) \
             num_heads=1 past_present_share_buffer=1",
        )
}

#[test]
fn each_beam_has_its_own_bias() {
    beams(1, [1, 0, 0, 0]).gives("y", floats(&[2, 1, 1], [2, 3]));
}

#[test]
fn lengths_and_beams_outside_the_cache_fail() {
    for (model, cause) in [
        (sparse(1, [5, 5], i32::MAX), "total_sequence_length"),
        (sparse(1, [5, 6], 5), "key_total_sequence_lengths"),
        (sparse(1, [5, 0], 5), "key_total_sequence_lengths"),
        (beams(2, [0; 4]), "past_sequence_length"),
        (beams(-1, [0; 4]), "past_sequence_length"),
        (beams(1, [2; 4]), "cache_indirection"),
        (beams(1, [-1; 4]), "cache_indirection"),
    ] {
        assert!(model.failure().contains(cause), "{}", model.failure());
    }
}

#[test]
fn ragged_sequences_must_cover_their_tokens_in_order() {
    for bounds in [[0, 1, 2], [1, 2, 3], [0, 4, 3], [0, -1, 3], [0, 1, i32::MAX]] {
        let model = opset(17)
            .input("x", counting(&[3, 1, 1]))
            .input("bounds", bounds)
            .nodes("y = com.microsoft.GatedDeltaNet(x, x, x, bounds) update_rule=linear");
        assert!(model.failure().contains("must cover all tokens"), "{}", model.failure());
    }
}
