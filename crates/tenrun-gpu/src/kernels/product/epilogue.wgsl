// What a sum becomes, which is in `channel` and at position `at` of the output.
fn result_of(sum: Sum, channel: u32, at: u32) -> Bits {
    if GIVES_SUMS {
        return Bits(bitcast<u32>(sum), 0u);
    }
    let scale = select(1.0, x_scale(0u) * scales(min(channel, p.last_scale)), HAS_SCALES);
    let value = activate(f32(sum) * scale + bias(channel) + residual(at));
    if GIVES_BYTES {
        let range = select(vec2(0.0, 255.0), vec2(-128.0, 127.0), GIVES_SIGNED);
        return to_uint8(quantize(value, p.output_scale, bitcast<i32>(p.output_zero), range));
    }
    return to_float32(value);
}
