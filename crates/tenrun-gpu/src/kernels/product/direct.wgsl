// A convolution in small groups: each thread sums its own windows. If the channels come IN_QUADS, it is
// depthwise, and a thread takes four of them at once. Integer weights come as floats, less their zero point.

fn left_four(at: u32) -> vec4<Sum> {
    let first = select(at, at / 4u * 4u, IN_QUADS);
    let elements = select(vec4(x(first)), vec4(x(first), x(first + 1u), x(first + 2u), x(first + 3u)), IN_QUADS);
    return elements - Sum(x_zero(0u));
}

fn right_four(k: u32, channel: u32) -> vec4<Sum> {
    let at = k * p.depth_step + channel * p.column_step;
    let each = vec4(w(at), w(at + p.column_step), w(at + 2u * p.column_step), w(at + 3u * p.column_step));
    return vec4<Sum>(select(each, w_quad(at / 4u), IN_QUADS && WEIGHTS_IN_QUADS));
}

// The sums from position `at` of the output on. Unless the channels come in quads, only the first counts.
fn sums_at(at: u32) -> vec4<Sum> {
    let pixel = pixel_at(at / p.channels);
    let channel = at % p.channels;
    let first_input = select(channel / p.columns * p.group_inputs, channel, IN_QUADS);
    let inputs = select(p.group_inputs, 1u, IN_QUADS);
    var sums = vec4<Sum>();
    var k = 0u;
    var tap = vec3(0u);
    for (; tap.z < p.taps.z; tap.z++) {
        for (tap.y = 0u; tap.y < p.taps.y; tap.y++) {
            for (tap.x = 0u; tap.x < p.taps.x; tap.x++) {
                let source = tapped(pixel, tap);
                for (var input = 0u; input < inputs; input++) {
                    let elements = left_four(u32(max(source, 0)) * p.row_len + first_input + input);
                    sums += select(vec4<Sum>(), elements, source >= 0) * right_four(k + input, channel);
                }
                k += inputs;
            }
        }
    }
    return sums;
}

fn four(quad: u32) -> array<Bits, 4> {
    let at = 4u * quad;
    var sums = sums_at(at);
    if !IN_QUADS {
        sums = vec4(sums.x, sums_at(at + 1u).x, sums_at(at + 2u).x, sums_at(at + 3u).x);
    }
    var bits: array<Bits, 4>;
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        bits[lane] = result_of(sums[lane], select((at + lane) % p.channels, at % p.channels + lane, IN_QUADS), at + lane);
    }
    return bits;
}
