// A number that is higher for a better element. NaN is the best, and the two zeros are equal.
fn rank_of(value: f32) -> u32 {
    let size = bitcast<i32>(magnitude(value));
    let is_good = (bitcast<i32>(value) >= 0) == IS_MAX;
    return select(bitcast<u32>(select(-size, size, is_good)) ^ 0x80000000u, 0xffffffffu, is_nan(value));
}

fn work(thread: u32, line: Line) {
    let flip = select(0xffffffffu, 0u, LAST_WINS);
    var best = Found(0u, 0u);
    for (var index = line.lane; index < line.len; index += LANES) {
        best = combined(best, Found(rank_of(x(position(line, index))), index ^ flip), BEST);
    }
    best = pooled(thread, best, BEST);
    if speaks_for(line) {
        y[line.number] = Long(best.y ^ flip, 0u);
    }
}
