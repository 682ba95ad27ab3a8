// A row of the left operand is a window: one group's channels of each pixel that it meets.
struct Row {
    first_channel: u32,
    pixel: Pixel,
}

fn row_at(first: u32, row: u32) -> Row { return Row(first, pixel_at(row)); }

// Where a row has its element `k`, or -1 if that is in the padding or past the depth.
fn locate(row: Row, k: u32) -> i32 {
    let tap = k / p.group_inputs;
    let line = tap / p.taps.x;
    let plane = select(0u, line / p.taps.y, IS_3D);
    let pixel = tapped(row.pixel, vec3(tap - line * p.taps.x, line - plane * p.taps.y, plane));
    let at = u32(pixel) * p.row_len + row.first_channel + k - tap * p.group_inputs;
    return select(-1, i32(at), (pixel >= 0) & (k < p.depth));
}
