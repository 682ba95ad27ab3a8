fn store(quad: u32, bits: array<Bits, 4>) {
    y[quad] = vec2(bits[0].x | (bits[1].x << 16u), bits[2].x | (bits[3].x << 16u));
}
