fn work(thread: u32, line: Line) {
    var top = -infinity();
    for (var index = line.lane; index < line.len; index += LANES) {
        top = greater(top, x(position(line, index)));
    }
    top = pooled_float(thread, top, GREATEST);
    // The top scores' ones are summed apart, or they would swallow the others when those are tiny.
    var sums = vec2(0.0);
    for (var index = line.lane; index < line.len; index += LANES) {
        let term = exponential(x(position(line, index)) - top);
        sums += select(vec2(0.0, term), vec2(1.0, 0.0), bitcast<u32>(term) == 0x3f800000u);
    }
    sums = bitcast<vec2<f32>>(pooled(thread, bitcast<Found>(sums), SUM));
    let excess = sums.y + (sums.x - 1.0);
    for (var index = line.lane; index < line.len; index += LANES) {
        let at = position(line, index);
        y[at] = select(exponential(x(at) - top) / (1.0 + excess), x(at) - top - log_one_plus(excess), IS_LOG);
    }
}
