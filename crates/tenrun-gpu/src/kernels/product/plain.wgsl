// Four columns of a matrix of floats, at position `k` of its depth.
fn right_quad(first: u32, k: u32, quad: u32) -> vec4<f32> {
    let start = first + k * p.depth_step;
    let at = start + min(4u * quad + vec4(0u, 1u, 2u, 3u), vec4(p.columns - 1u)) * p.column_step;
    let weights = select(vec4(w(at.x), w(at.y), w(at.z), w(at.w)), w_quad(start / 4u + quad), WEIGHTS_IN_QUADS);
    return select(weights, vec4(0.0), IS_RAGGED & (k >= p.depth));
}

fn right(first: u32, step: u32, quad: u32) -> array<vec4<f32>, 4> {
    let k = 4u * step;
    return array(right_quad(first, k, quad), right_quad(first, k + 1u, quad), right_quad(first, k + 2u, quad), right_quad(first, k + 3u, quad));
}
