@compute @workgroup_size(1)
fn main() {
    let step = select(quotient(range(1u) - range(0u), 255.0), 1.0, range(0u) == range(1u));
    scale[0] = step;
    zero_point[0] = quantize(-range(0u), step, 0, vec2(0.0, 255.0));
}
