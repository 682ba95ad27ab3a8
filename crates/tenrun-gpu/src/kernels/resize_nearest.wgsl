// `p.sizes`: the elements after the axis, and its new length and its old.
fn element(at: u32) -> Bits {
    let line = at / p.sizes.x;
    return x_bits((line / p.sizes.y * p.sizes.z + u32(indices(line % p.sizes.y))) * p.sizes.x + at % p.sizes.x);
}
