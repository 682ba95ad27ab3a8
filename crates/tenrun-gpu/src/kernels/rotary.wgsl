const HALVES = 0u;
const NEIGHBOURS = 1u;
const SWAPPED = 2u;

// `p.widths` has the lengths of a row of `x`, of each table and of the output. One of length 1 broadcasts.
// `p.cut` is the number of pairs, or where a row is cut to be swapped.
fn element(at: u32) -> Bits {
    let column = at % p.widths.w;
    let starts = positions_of(at / p.widths.w) * p.widths.xyz;
    let own = select(column, 0u, p.widths.x == 1u);
    if PAIRING != SWAPPED && column >= 2u * p.cut {
        return x_bits(starts.x + own);
    }
    var is_first = own + p.cut < p.widths.x;
    var partner = own + p.cut - select(p.widths.x, 0u, is_first);
    var angle = column;
    if PAIRING == HALVES {
        is_first = column < p.cut;
        partner = select(column - p.cut, column + p.cut, is_first);
        angle = min(column, partner);
    } else if PAIRING == NEIGHBOURS {
        is_first = column % 2u == 0u;
        partner = column ^ 1u;
        angle = column / 2u;
    }
    let angles = starts.yz + min(vec2(angle), p.widths.yz - 1u);
    let across = x(starts.x + partner) * sines(angles.y);
    return to_float32(x(starts.x + own) * cosines(angles.x) + select(across, -across, is_first));
}
