// Functions of numbers, to about the CPU's accuracy.
//
// WGSL's own are loose where models are not: `log` near 1, `sin` and `cos` of large angles, and `tanh`
// and `pow` at the ends of their ranges. Polynomials are those of `tenrun-kernels`.

fn are_ordered(a: f32, b: f32) -> bool { return !is_nan(a) & !is_nan(b); }
fn unit(x: f32) -> f32 { return lesser(greater(x, 0.0), 1.0); }
fn with_sign_of(size: f32, x: f32) -> f32 {
    return bitcast<f32>(magnitude(size) | (bitcast<u32>(x) & 0x80000000u));
}

// A GPU's division may be off in the last place, which would show when a whole quotient is rounded.
fn quotient(a: f32, b: f32) -> f32 {
    let rough = a / b;
    let near = round(2.0 * rough) * 0.5;
    return select(rough, near, (magnitude(fma(-near, b, a)) == 0u) & (near != 0.0));
}

// `range` is the least and the greatest level. NaN gives the least.
fn quantize(x: f32, scale: f32, zero_point: i32, range: vec2<f32>) -> i32 {
    let level = round(quotient(x, scale)) + f32(zero_point);
    return i32(select(clamp(level, range.x, range.y), range.x, is_nan(level)));
}

fn square_root(x: f32) -> f32 { return select(sqrt(x), not_a_number(), x < 0.0); }

fn exponential(x: f32) -> f32 {
    // A whole power of two is taken out first, since `exp` loses a bit for each doubling of `x`.
    let held = clamp(x, -104.0, 89.0);
    let n = round(held * 1.442695);
    let rest = fma(n, 2.1219444e-4, fma(n, -0.693359375, held));
    let half = i32(n) >> 1u;
    let powers = bitcast<vec2<f32>>((vec2(half, i32(n) - half) + 127) << vec2(23u));
    return select((1.0 + small_exp_minus_one(rest)) * powers.x * powers.y, x, is_nan(x));
}

// For |x| ≤ ln(2) / 2.
fn small_exp_minus_one(x: f32) -> f32 {
    return x + x * x * (0.5 + x * (0.16666543 + x * (0.04166628 + x * (0.008366602 + x * 0.0013946479))));
}

fn exp_minus_one(x: f32) -> f32 {
    return select(exponential(x) - 1.0, small_exp_minus_one(x), magnitude(x) < 0x3eb00000u);
}

// ln(1 + x) = 2 atanh(x / (2 + x)), for -0.3 ≤ x ≤ 0.42.
fn small_log_one_plus(x: f32) -> f32 {
    let twice = x / (0.5 * x + 1.0);
    let s = twice * twice * 0.25;
    return twice + twice * s * (1.0 / 3.0 + s * (0.2 + s * (1.0 / 7.0 + s * (1.0 / 9.0))));
}

fn logarithm(x: f32) -> f32 {
    // The fraction is brought between √2 / 2 and √2. A subnormal number counts in its least bit.
    let is_subnormal = magnitude(x) < 0x00800000u;
    let bits = bitcast<i32>(select(x, f32(magnitude(x)), is_subnormal));
    let exponent = (bits - 0x3f3504f3) >> 23u;
    let fraction = bitcast<f32>(bits - (exponent << 23u));
    let usual = f32(exponent - select(0, 149, is_subnormal)) * 0.6931472 + small_log_one_plus(fraction - 1.0);
    let of_positive = select(x, usual, is_finite(x));
    return select(select(of_positive, not_a_number(), bitcast<i32>(x) < 0), -infinity(), magnitude(x) == 0u);
}

fn log_one_plus(x: f32) -> f32 {
    return select(logarithm(1.0 + x), small_log_one_plus(x), magnitude(x) < 0x3e900000u);
}

fn sigmoid(x: f32) -> f32 { return gated(1.0, x); }

// `x` times the sigmoid of `gate`. The far tail is zero, as on the CPU.
fn gated(x: f32, gate: f32) -> f32 {
    return select(x / (1.0 + exponential(-greater(gate, -87.0))), 0.0, gate < -87.0);
}

fn hyperbolic_tangent(x: f32) -> f32 {
    let grown = exp_minus_one(2.0 * lesser(abs(x), 10.0));
    return with_sign_of(grown / (grown + 2.0), x);
}

// The normal distribution's share beyond `a`, for 0 ≤ a ≤ 14.5.
fn normal_tail(a: f32) -> f32 {
    let t = 3.0 / (3.0 + a);
    let u = t - 0.5;
    let high = -0.055893835 + u * (-0.07381342 + u * (0.022927674 + u * (0.038304284 + u * -0.022441983)));
    return t * exponential(-0.5 * a * a) * (0.2430279 + u * (0.33955488 + u * (0.30669254 + u * (0.1260141 + u * high))));
}

fn erf(x: f32) -> f32 {
    let a = lesser(abs(x), 4.5);
    let s = a * a;
    let high = -0.026853811 + s * (0.0051883277 + s * (-8.0101925e-4 + s * 7.853858e-5));
    let near = a * (1.1283792 + s * (-0.37612626 + s * (0.112835854 + s * high)));
    return with_sign_of(select(1.0 - 2.0 * normal_tail(a * 1.4142135), near, a < 1.0), x);
}

fn gelu(x: f32) -> f32 {
    let a = min(abs(x), 13.0);
    return greater(x, 0.0) - select(0.0, a * normal_tail(a), a < 13.0);
}

fn power(base: f32, exponent: f32) -> f32 {
    let is_whole = floor(exponent) == exponent;
    var size = exponential(exponent * logarithm(abs(base)));
    if is_whole && abs(exponent) <= 32.0 {
        // Squaring is exact where the result is.
        var square = abs(base);
        size = 1.0;
        for (var bits = u32(abs(exponent)); bits > 0u; bits /= 2u) {
            size *= select(1.0, square, bits % 2u == 1u);
            square *= square;
        }
        size = select(size, 1.0 / size, exponent < 0.0);
    }
    let is_odd = is_whole && floor(0.5 * exponent) * 2.0 != exponent;
    let has_no_root = base < 0.0 && is_finite(base) && !is_whole;
    let usual = select(select(size, with_sign_of(size, base), is_odd), not_a_number(), has_no_root);
    let is_one = bitcast<u32>(base) == 0x3f800000u || (base == -1.0 && magnitude(exponent) == 0x7f800000u);
    return select(usual, 1.0, is_one);
}

// The full product of two words.
fn wide_product(a: u32, b: u32) -> Long {
    let parts = vec2(a & 0xffffu, a >> 16u).xyxy * vec2(b & 0xffffu, b >> 16u).xxyy;
    let middle = (parts.x >> 16u) + (parts.y & 0xffffu) + (parts.z & 0xffffu);
    return Long(a * b, parts.w + (parts.y >> 16u) + (parts.z >> 16u) + (middle >> 16u));
}

// The 32 bits of 1 / 2π from this one on, where bit 32 is the first after the point.
fn turn_bits(first: u32) -> u32 {
    var words = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
    let shift = first % 32u;
    return (words[first / 32u] << shift) | ((words[first / 32u + 1u] >> 1u) >> (31u - shift));
}

// sin(x + quarters · π/2). Whole turns are taken off in integers, which is exact for any angle.
fn sine(x: f32, quarters: u32) -> f32 {
    var angle = abs(x);
    var quadrant = quarters;
    if angle > 0.75 && is_finite(x) {
        let fraction = (magnitude(x) & 0x7fffffu) | 0x800000u;
        let first = (magnitude(x) >> 23u) - 118u;
        let low = long_sum(wide_product(fraction, turn_bits(first + 32u)), Long(wide_product(fraction, turn_bits(first + 64u)).y, 0u));
        let turns = Long(low.x, low.y + fraction * turn_bits(first));
        let nearest = (turns.y + 0x20000000u) >> 30u;
        angle = long_to_float(Long(turns.x, turns.y - (nearest << 30u))) * 3.4061216e-19;
        quadrant += nearest;
    }
    let s = angle * angle;
    let odd = angle + angle * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s / 362880.0)));
    let even = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40320.0 - s / 3628800.0))));
    let value = select(odd, even, quadrant % 2u == 1u);
    let is_negated = (quadrant % 4u >= 2u) != (quarters == 0u && bitcast<i32>(x) < 0);
    return select(not_a_number(), select(value, -value, is_negated), is_finite(x));
}

// Some drivers leave `%` of negative numbers undefined.
fn remainder(a: i32, b: i32) -> i32 { return a - a / b * b; }

fn floor_quotient(a: i32, b: i32) -> i32 {
    return a / b - i32(remainder(a, b) != 0 && (a < 0) != (b < 0));
}

fn long_sum(a: Long, b: Long) -> Long { return Long(a.x + b.x, a.y + b.y + u32(b.x > a.x + b.x)); }
fn long_difference(a: Long, b: Long) -> Long { return Long(a.x - b.x, a.y - b.y - u32(b.x > a.x)); }
fn long_product(a: Long, b: Long) -> Long { return wide_product(a.x, b.x) + Long(0u, a.x * b.y + a.y * b.x); }

// Negative, zero or positive, as `a` is less than `b`, equal to it or greater.
fn long_order(a: Long, b: Long) -> i32 {
    let high = vec2(bitcast<i32>(a.y), bitcast<i32>(b.y));
    return select(i32(a.x > b.x) - i32(b.x > a.x), select(-1, 1, high.x > high.y), a.y != b.y);
}

fn long_to_float(x: Long) -> f32 {
    let is_negative = bitcast<i32>(x.y) < 0;
    let size = select(x, long_difference(Long(), x), is_negative);
    // The top 32 bits are kept, and the lowest of those tells whether any others are set.
    let shift = countLeadingZeros(size.y | 1u);
    let top = (size.y << shift) | ((size.x >> 1u) >> (31u - shift)) | u32((size.x << shift) != 0u);
    let value = select(f32(top) * bitcast<f32>((159u - shift) << 23u), f32(size.x), size.y == 0u);
    return select(value, -value, is_negative);
}

// Rounds towards zero and saturates. NaN gives zero.
fn float_to_long(x: f32) -> Long {
    let whole = floor(abs(x) / 4294967296.0);
    let size = Long(u32(abs(x) - whole * 4294967296.0), u32(whole));
    let usual = select(size, long_difference(Long(), size), x < 0.0);
    let extreme = select(Long(0xffffffffu, 0x7fffffffu), Long(0u, 0x80000000u), x < 0.0);
    return select(select(usual, extreme, magnitude(x) >= 0x5f000000u), Long(), is_nan(x));
}
