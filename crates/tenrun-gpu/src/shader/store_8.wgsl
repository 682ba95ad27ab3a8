fn store(quad: u32, bits: array<Bits, 4>) {
    y[2u * quad] = vec4(bits[0], bits[1]);
    y[2u * quad + 1u] = vec4(bits[2], bits[3]);
}
