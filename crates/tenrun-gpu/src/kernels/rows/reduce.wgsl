fn work(thread: u32, line: Line) {
    let neutral = array(0.0, 1.0, infinity(), -infinity(), 0.0)[HOW];
    var found = bitcast<Found>(vec2(neutral));
    for (var index = line.lane; index < line.len; index += LANES) {
        let value = x(position(line, index));
        found = select(combined(found, to_float32(value), HOW), widened_range(found, value), HOW == RANGE);
    }
    let result = bitcast<vec2<f32>>(pooled(thread, found, HOW));
    if speaks_for(line) && HOW == RANGE {
        y[2u * line.number] = result.x;
        y[2u * line.number + 1u] = result.y;
    } else if speaks_for(line) {
        y[line.number] = select(result.x / p.divisor, result.x, p.divisor == 1.0);
    }
}
