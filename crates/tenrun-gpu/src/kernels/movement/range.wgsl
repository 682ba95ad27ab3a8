// The low word of the integer is right for 32 bits too.
fn element(at: u32) -> Bits {
    let float = from_float32(start_bits(0u)) + from_float32(stride_bits(0u)) * f32(at);
    let integer = long_sum(start_bits(0u), long_product(stride_bits(0u), Long(at, 0u)));
    return select(integer, to_float32(float), IS_FLOAT);
}
