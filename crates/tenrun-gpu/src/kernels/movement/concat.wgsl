// A row of the output has a row of each part. `p.spans` says where each starts, and how long it is.

// The part that has output element `at`, and its position there.
fn source_of(at: u32) -> vec2<u32> {
    let row = at / p.row_len;
    let column = at - row * p.row_len;
    var source = vec2(0u);
    for (var part = 0u; part < PARTS; part++) { // unrolled
        let span = p.spans[part];
        source = select(source, vec2(part, row * span.y + column - span.x), column >= span.x);
    }
    return source;
}

fn fetch(part: u32, at: u32) -> Bits {
    switch part {
        case 0u: { return x0_bits(at); }
        case 1u: { return x1_bits(at); }
        case 2u: { return x2_bits(at); }
        case 3u: { return x3_bits(at); }
        case 4u: { return x4_bits(at); }
        default: { return x5_bits(at); }
    }
}

fn four(quad: u32) -> array<Bits, 4> {
    var bits: array<Bits, 4>;
    let first = source_of(4u * quad);
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        let source = select(source_of(4u * quad + lane), vec2(first.x, first.y / 4u * 4u + lane), IN_QUADS);
        bits[lane] = fetch(source.x, source.y);
    }
    return bits;
}
