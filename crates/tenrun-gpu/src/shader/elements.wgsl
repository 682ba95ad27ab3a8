// The elements of each type, between their bits and the numbers that shaders compute with.
//
// Drivers may assume that no float is NaN or infinite, so those are told and made by their bits.

// The bits of one element, from the lowest on. The rest are zero.
alias Bits = vec2<u32>;
// An int64: the low word, and the high one.
alias Long = vec2<u32>;

// The compiler would refuse these as constants.
fn infinity() -> f32 { return bitcast<f32>(0x7f800000u | p.zero); }
fn not_a_number() -> f32 { return bitcast<f32>(0x7fc00000u | p.zero); }

fn magnitude(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn is_nan(x: f32) -> bool { return magnitude(x) > 0x7f800000u; }
fn is_finite(x: f32) -> bool { return magnitude(x) < 0x7f800000u; }
fn is_minus_infinity(x: f32) -> bool { return bitcast<u32>(x) == 0xff800000u; }

// NaN if either is.
fn greater(a: f32, b: f32) -> f32 { return select(max(a, b), not_a_number(), is_nan(a) | is_nan(b)); }
fn lesser(a: f32, b: f32) -> f32 { return select(min(a, b), not_a_number(), is_nan(a) | is_nan(b)); }

fn from_float32(bits: Bits) -> f32 { return bitcast<f32>(bits.x); }
fn from_float16(bits: Bits) -> f32 { return unpack2x16float(bits.x).x; }
fn from_bfloat16(bits: Bits) -> f32 { return bitcast<f32>(bits.x << 16u); }
fn from_bool(bits: Bits) -> i32 { return i32(bits.x); }
fn from_uint8(bits: Bits) -> i32 { return i32(bits.x); }
fn from_uint16(bits: Bits) -> i32 { return i32(bits.x); }
fn from_int8(bits: Bits) -> i32 { return bitcast<i32>(bits.x << 24u) >> 24u; }
fn from_int16(bits: Bits) -> i32 { return bitcast<i32>(bits.x << 16u) >> 16u; }
fn from_int32(bits: Bits) -> i32 { return bitcast<i32>(bits.x); }
fn from_int64(bits: Bits) -> Long { return bits; }

fn quad_of_float16(low: u32, high: u32) -> vec4<f32> {
    return vec4(unpack2x16float(low), unpack2x16float(high));
}

fn quad_of_bfloat16(low: u32, high: u32) -> vec4<f32> {
    return bitcast<vec4<f32>>(vec4(low << 16u, low & 0xffff0000u, high << 16u, high & 0xffff0000u));
}

fn to_float32(x: f32) -> Bits { return Bits(bitcast<u32>(x), 0u); }
fn to_bool(x: i32) -> Bits { return Bits(u32(x) & 1u, 0u); }
fn to_uint8(x: i32) -> Bits { return Bits(bitcast<u32>(x) & 0xffu, 0u); }
fn to_int8(x: i32) -> Bits { return to_uint8(x); }
fn to_uint16(x: i32) -> Bits { return Bits(bitcast<u32>(x) & 0xffffu, 0u); }
fn to_int16(x: i32) -> Bits { return to_uint16(x); }
fn to_int32(x: i32) -> Bits { return Bits(bitcast<u32>(x), 0u); }
fn to_int64(x: Long) -> Bits { return x; }

// Drops so many low bits, with halves to even.
fn shortened(bits: u32, dropped: u32) -> u32 {
    return (bits + (1u << (dropped - 1u)) - 1u + ((bits >> dropped) & 1u)) >> dropped;
}

fn to_bfloat16(x: f32) -> Bits {
    return Bits(select(shortened(bitcast<u32>(x), 16u), 0x7fc0u, is_nan(x)), 0u);
}

// WGSL leaves the rounding and the overflow of its own conversion open.
fn to_float16(x: f32) -> Bits {
    let normal = min(shortened(max(magnitude(x), 0x38800000u) - 0x38000000u, 13u), 0x7c00u);
    let subnormal = u32(round(min(abs(x), 1.0) * 16777216.0));
    let finite = select(normal, subnormal, magnitude(x) < 0x38800000u);
    return Bits(select(finite, 0x7e00u, is_nan(x)) | ((bitcast<u32>(x) >> 16u) & 0x8000u), 0u);
}

fn to_long(x: i32) -> Long { return bitcast<Long>(vec2(x, x >> 31u)); }

// The nearest `i32`.
fn saturated(x: Long) -> i32 {
    let low = bitcast<i32>(x.x);
    return select(0x7fffffff ^ (bitcast<i32>(x.y) >> 31u), low, to_long(low).y == x.y);
}
