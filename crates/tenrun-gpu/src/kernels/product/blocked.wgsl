// Levels of BITS bits, which are widened as they are read. `packing.rs` draws the layout.

fn right(first: u32, step: u32, quad: u32) -> array<vec4<f32>, 4> {
    const STEPS_IN_A_WORD = 8u / BITS;
    let row_len = p.depth_step / 4u;
    let numbers = (p.blocks << p.block_shift) / STEPS_IN_A_WORD + (step >> p.block_shift);
    let scale = bitcast<vec4<f32>>(w_words(numbers * row_len + quad));
    var zero_point = vec4(f32(1u << (BITS - 1u)));
    if HAS_ZERO_POINTS {
        zero_point = bitcast<vec4<f32>>(w_words((numbers + p.blocks) * row_len + quad));
    }
    let words = w_words(step / STEPS_IN_A_WORD * row_len + quad) >> vec4(step % STEPS_IN_A_WORD * 4u * BITS);
    var weights: array<vec4<f32>, 4>;
    for (var k = 0u; k < 4u; k++) { // unrolled
        let signed = vec4<f32>(extractBits(bitcast<vec4<i32>>(words), k * BITS, BITS));
        let levels = select(vec4<f32>(extractBits(words, k * BITS, BITS)), signed, ARE_SIGNED);
        weights[k] = (levels - zero_point) * scale;
    }
    return weights;
}
