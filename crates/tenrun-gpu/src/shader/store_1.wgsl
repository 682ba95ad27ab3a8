fn store(quad: u32, bits: array<Bits, 4>) {
    y[quad] = bits[0].x | (bits[1].x << 8u) | (bits[2].x << 16u) | (bits[3].x << 24u);
}
