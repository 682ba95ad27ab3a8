// If the elements come IN_QUADS, each quad of the output is one of `x`.
fn four(quad: u32) -> array<Bits, 4> {
    var bits: array<Bits, 4>;
    let first = (p.first + positions_of(4u * quad).x) / 4u * 4u;
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        bits[lane] = x_bits(select(p.first + positions_of(4u * quad + lane).x, first + lane, IN_QUADS));
    }
    return bits;
}
