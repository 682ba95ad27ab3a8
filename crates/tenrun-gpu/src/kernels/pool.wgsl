// The results from position `at` on: four if the channels come IN_QUADS, and otherwise one.
fn pooled(at: u32) -> vec4<f32> {
    let pixel = pixel_at(at / p.channels);
    let channel = at % p.channels;
    var total = vec4(select(0.0, -infinity(), IS_MAX));
    var count = 0.0;
    var tap = vec3(0u);
    for (; tap.z < p.taps.z; tap.z++) {
        for (tap.y = 0u; tap.y < p.taps.y; tap.y++) {
            for (tap.x = 0u; tap.x < p.taps.x; tap.x++) {
                let source = tapped(pixel, tap);
                let is_in_margin = all(p.padded.xyz > pixel.corner + p.before.xyz + tap * p.dilations.xyz);
                count += f32(select(source >= 0, is_in_margin, COUNTS_PADDING));
                if source >= 0 {
                    let first = u32(source) * p.channels + channel;
                    let v = select(vec4(x(first)), x_quad(first / 4u), IN_QUADS);
                    let top = vec4(greater(total.x, v.x), greater(total.y, v.y), greater(total.z, v.z), greater(total.w, v.w));
                    total = select(total + v, top, IS_MAX);
                }
            }
        }
    }
    return select(total / count, total, IS_MAX);
}

fn four(quad: u32) -> array<Bits, 4> {
    var v = pooled(4u * quad);
    if !IN_QUADS {
        v = vec4(v.x, pooled(4u * quad + 1u).x, pooled(4u * quad + 2u).x, pooled(4u * quad + 3u).x);
    }
    return array(to_float32(v.x), to_float32(v.y), to_float32(v.z), to_float32(v.w));
}
