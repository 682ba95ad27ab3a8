// `p.picked` has the size and the stride of each axis that an index picks along.
fn element(at: u32) -> Bits {
    let starts = positions_of(at);
    var position = starts.x;
    for (var axis = 0u; axis < PICKED; axis++) { // unrolled
        let bits = indices_bits(starts.y + axis);
        let index = select(to_long(from_int32(bits)), bits, ARE_LONG);
        position += checked_index(at, index, p.picked[axis].x) * p.picked[axis].y;
    }
    return x_bits(position);
}
