// Stores the results of those of four columns from `column` on that exist.
fn put_results(sums: vec4<Sum>, column: u32, channel: u32, at: u32) {
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        if column + lane < p.columns {
            y[at + lane] = result_of(sums[lane], channel + lane, at + lane).x;
        }
    }
}
