// `p.sizes`: the elements after the axis, its new length and its old, and the taps of each output.
fn element(at: u32) -> Bits {
    let line = at / p.sizes.x;
    let first = line / p.sizes.y * p.sizes.z * p.sizes.x + at % p.sizes.x;
    let row = line % p.sizes.y * p.sizes.w;
    var sum = 0.0;
    for (var tap = row; tap < row + p.sizes.w; tap++) {
        sum += x(first + u32(indices(tap)) * p.sizes.x) * weights(tap);
    }
    return to_float32(sum);
}
