// Products of floats. RUN is 4 if the left operand's rows are made of aligned quads.

alias Element = f32;

fn left_element(row: Row, k: u32) -> f32 {
    let at = locate(row, k);
    return select(0.0, x(u32(max(at, 0))), at >= 0);
}

// One step of a row, with zeros where it has nothing.
fn left(row: Row, step: u32) -> vec4<f32> {
    let k = 4u * step;
    if RUN == 4u {
        let at = locate(row, k);
        return select(vec4(0.0), x_quad(u32(max(at, 0)) / 4u), at >= 0);
    }
    return vec4(left_element(row, k), left_element(row, k + 1u), left_element(row, k + 2u), left_element(row, k + 3u));
}

// `b` has four columns for each element of `a`.
fn add_products(sums: vec4<f32>, a: vec4<f32>, b: array<vec4<f32>, 4>) -> vec4<f32> {
    return fma(b[3], a.wwww, fma(b[2], a.zzzz, fma(b[1], a.yyyy, fma(b[0], a.xxxx, sums))));
}

// Floats have no zero points to correct for.
fn row_total(a: vec4<f32>) -> f32 { return 0.0; }
fn less_weight_zeros(sums: vec4<f32>, first: u32, quad: u32, total: f32) -> vec4<f32> { return sums; }
fn less_left_zeros(sums: vec4<f32>, first: u32, quad: u32) -> vec4<f32> { return sums; }
