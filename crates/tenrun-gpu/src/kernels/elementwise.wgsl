// `p.axes` and `p.more_axes` each have the size of an axis, and the strides of three inputs.
// WHOLE has a bit for each input that is as large as the output.
fn element(at: u32) -> Bits {
    var rest = at;
    var first = vec3(0u);
    var second = vec3(0u);
    for (var axis = 0u; axis < RANK; axis++) { // unrolled
        let outer = select(rest / p.axes[axis].x, 0u, axis + 1u == RANK);
        let index = rest - outer * p.axes[axis].x;
        first += index * p.axes[axis].yzw;
        second += index * p.more_axes[axis].yzw;
        rest = outer;
    }
    first = select(first, vec3(at), (vec3(WHOLE) & vec3(1u, 2u, 4u)) != vec3(0u));
    second = select(second, vec3(at), (vec3(WHOLE) & vec3(8u, 16u, 32u)) != vec3(0u));
    return formula(at, array(first.x, first.y, first.z, second.x, second.y, second.z));
}
