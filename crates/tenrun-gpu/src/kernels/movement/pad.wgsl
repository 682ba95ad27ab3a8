const CONSTANT = 0u;
const EDGE = 1u;
const REFLECT = 2u;
const SYMMETRIC = 3u;
const WRAP = 4u;

// The index among `len` elements that fills `index`, when `before` others come first.
fn source_of(index: u32, before: u32, len: u32) -> u32 {
    if MODE == CONSTANT || MODE == EDGE {
        return min(max(index, before) - before, len - 1u);
    }
    let period = select(select(2u * len, max(2u * len - 2u, 1u), MODE == REFLECT), len, MODE == WRAP);
    let phase = (index + period - before % period) % period;
    return select(period - u32(MODE == SYMMETRIC) - phase, phase, phase < len);
}

// `p.axes`, innermost first: the output's size, the input's stride, the margin before, and the
// elements that are kept.
fn element(at: u32) -> Bits {
    var rest = at;
    var position = p.first;
    var is_inside = true;
    for (var axis = 0u; axis < RANK; axis++) { // unrolled
        let sizes = p.axes[axis];
        let index = rest % sizes.x;
        is_inside &= index - sizes.z < sizes.w;
        position += source_of(index, sizes.z, sizes.w) * sizes.y;
        rest /= sizes.x;
    }
    return select(filler_bits(0u), x_bits(position), is_inside || MODE != CONSTANT);
}
