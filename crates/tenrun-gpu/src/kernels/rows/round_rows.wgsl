// A row with an element that is not finite becomes NaN.
fn work(thread: u32, line: Line) {
    var found = Found(0u, 0u);
    for (var index = line.lane; index < line.len; index += LANES) {
        let value = x(position(line, index));
        found = widened_range(found, select(infinity(), value, is_finite(value)));
    }
    let range = bitcast<vec2<f32>>(pooled(thread, found, RANGE));
    let scale = max(range.y / 255.0 - range.x / 255.0, 1.1754944e-38);
    let zero_point = min(floor(0.5 - range.x / scale), 255.0);
    for (var index = line.lane; index < line.len; index += LANES) {
        let at = position(line, index);
        let level = round(clamp(x(at) * (1.0 / scale), -zero_point, 255.0 - zero_point));
        y[at] = select(not_a_number(), level * scale, is_finite(range.y));
    }
}
