fn work(thread: u32, line: Line) {
    var mean = 0.0;
    if IS_CENTRED {
        for (var index = line.lane; index < line.len; index += LANES) {
            mean += x(position(line, index));
        }
        mean = pooled_float(thread, mean, SUM) / f32(p.split.x);
    }
    var squares = 0.0;
    for (var index = line.lane; index < line.len; index += LANES) {
        let centred = x(position(line, index)) - mean;
        squares += centred * centred;
    }
    let factor = 1.0 / sqrt(pooled_float(thread, squares, SUM) / f32(p.split.x) + p.epsilon);
    for (var index = line.lane; index < line.len; index += LANES) {
        let at = position(line, index);
        y[at] = (x(at) - mean) * factor * select(1.0, scale(index), HAS_SCALE) + bias(index);
    }
}
