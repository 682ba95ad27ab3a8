// Stores the results of four columns from `column` on. They are aligned, and all exist.
fn put_results(sums: vec4<Sum>, column: u32, channel: u32, at: u32) {
    var bits: array<Bits, 4>;
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        bits[lane] = result_of(sums[lane], channel / 4u * 4u + lane, at / 4u * 4u + lane);
    }
    store(at / 4u, bits);
}
