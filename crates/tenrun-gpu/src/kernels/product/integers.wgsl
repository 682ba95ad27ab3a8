// Exact products of bytes, four to an instruction. Both operands are made signed. With their zero
// points, Σ (a - za)(b - zb) = Σ ab - zb Σ (a - za) - za Σ b, and the last sum is packed with the weights.
//
// RUN is the length of the aligned runs that the left operand's rows are made of: 16, 4 or 1.

alias Element = u32;

const FLIP = select(0x80808080u, 0u, IS_SIGNED);

fn left_zero() -> i32 { return x_zero(0u) - select(128, 0, IS_SIGNED); }

// The padding, and all past the depth, is the zero point.
fn left_word(row: Row, k: u32) -> u32 {
    let zeros = x_zero_bits(0u).x * 0x01010101u;
    if RUN > 1u {
        let at = locate(row, k);
        return select(zeros, x_word(u32(max(at, 0)) / 4u), at >= 0);
    }
    var word = zeros;
    for (var byte = 0u; byte < 4u; byte++) {
        let at = locate(row, k + byte);
        word = select(word, insertBits(word, x_bits(u32(max(at, 0))).x, 8u * byte, 8u), at >= 0);
    }
    return word;
}

fn left(row: Row, step: u32) -> vec4<u32> {
    let k = 16u * step;
    if RUN == 16u {
        let at = locate(row, k);
        return select(vec4(x_zero_bits(0u).x * 0x01010101u), x_words(u32(max(at, 0)) / 16u), at >= 0) ^ vec4(FLIP);
    }
    return vec4(left_word(row, k), left_word(row, k + 4u), left_word(row, k + 8u), left_word(row, k + 12u)) ^ vec4(FLIP);
}

fn packed_row(first: u32, row: u32, quad: u32) -> vec4<u32> { return w_words((first + row * p.depth_step) / 4u + quad); }

fn right(first: u32, step: u32, quad: u32) -> array<vec4<u32>, 4> {
    let row = 4u * step;
    return array(packed_row(first, row, quad), packed_row(first, row + 1u, quad), packed_row(first, row + 2u, quad), packed_row(first, row + 3u, quad));
}

fn dots(a: u32, b: vec4<u32>) -> vec4<i32> {
    return vec4(dot4I8Packed(a, b.x), dot4I8Packed(a, b.y), dot4I8Packed(a, b.z), dot4I8Packed(a, b.w));
}

fn add_products(sums: vec4<i32>, a: vec4<u32>, b: array<vec4<u32>, 4>) -> vec4<i32> {
    return sums + dots(a.x, b[0]) + dots(a.y, b[1]) + dots(a.z, b[2]) + dots(a.w, b[3]);
}

fn row_total(a: vec4<u32>) -> i32 {
    return select(0, dot(dots(0x01010101u, a), vec4(1)) - 16 * left_zero(), HAS_ZERO_POINTS);
}

fn less_weight_zeros(sums: vec4<i32>, first: u32, quad: u32, total: i32) -> vec4<i32> {
    return select(sums, sums - total * bitcast<vec4<i32>>(packed_row(first, 4u * p.steps + 1u, quad)), HAS_ZERO_POINTS);
}

fn less_left_zeros(sums: vec4<i32>, first: u32, quad: u32) -> vec4<i32> {
    return sums - left_zero() * bitcast<vec4<i32>>(packed_row(first, 4u * p.steps, quad));
}
