// Where three inputs have their element for a position in the output. `p.axes` has the size and the
// three strides of each axis, innermost first.
fn positions_of(at: u32) -> vec3<u32> {
    var rest = at;
    var positions = vec3(0u);
    for (var axis = 0u; axis < RANK; axis++) { // unrolled
        let outer = select(rest / p.axes[axis].x, 0u, axis + 1u == RANK);
        positions += (rest - outer * p.axes[axis].x) * p.axes[axis].yzw;
        rest = outer;
    }
    return positions;
}
