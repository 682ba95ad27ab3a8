// What a lane has found: one float's bits or two, or a rank and an index.
alias Found = vec2<u32>;

const SUM = 0u;
const PRODUCT = 1u;
const LEAST = 2u;
const GREATEST = 3u;
// The least and the greatest, with zero and without NaN.
const RANGE = 4u;
// The higher first word, and of equal ones the higher second.
const BEST = 5u;

fn combined(left: Found, right: Found, how: u32) -> Found {
    let a = bitcast<vec2<f32>>(left);
    let b = bitcast<vec2<f32>>(right);
    switch how {
        case SUM: { return bitcast<Found>(a + b); }
        case PRODUCT: { return bitcast<Found>(a * b); }
        case LEAST: { return to_float32(lesser(a.x, b.x)); }
        case GREATEST: { return to_float32(greater(a.x, b.x)); }
        case RANGE: { return bitcast<Found>(vec2(min(a.x, b.x), max(a.y, b.y))); }
        default: { return select(left, right, right.x > left.x || (right.x == left.x && right.y > left.y)); }
    }
}

fn widened_range(range: Found, value: f32) -> Found {
    return combined(range, bitcast<Found>(vec2(select(value, 0.0, is_nan(value)))), RANGE);
}

fn pooled_float(thread: u32, own: f32, how: u32) -> f32 {
    return from_float32(pooled(thread, to_float32(own), how));
}

fn lane_of(thread: u32) -> u32 {
    return select(thread / (THREADS / LANES), thread % LANES, ARE_NEIGHBOURS);
}
