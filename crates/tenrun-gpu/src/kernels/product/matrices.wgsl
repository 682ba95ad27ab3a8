// The loops of a product, on cooperative matrices of 8 × 8 floats. The tile is 64 × 64, and each of
// four subgroups has a quarter of it. Where subgroups are smaller than 32 threads, several compute the same.
enable wgpu_cooperative_matrix;

const SIDE = 64u;
const DEPTH = 4u * STEPS;

alias Sums = coop_mat8x8<f32, C>;

var<workgroup> lefts: array<f32, SIDE * DEPTH>;
var<workgroup> rights: array<f32, DEPTH * SIDE>;
var<workgroup> results: array<f32, SIDE * SIDE>;

fn stage(corner: Corner, thread: u32, first: u32) {
    for (var load = thread; load < SIDE * STEPS; load += THREADS) {
        let loaded = left(tile_row(corner, load / STEPS), first + load % STEPS);
        for (var k = 0u; k < 4u; k++) { // unrolled
            lefts[4u * load + k] = loaded[k];
        }
    }
    if thread < STEPS * TILE_QUADS {
        let loaded = staged_right(corner, first + thread / TILE_QUADS, thread % TILE_QUADS);
        for (var k = 0u; k < 4u; k++) { // unrolled
            for (var lane = 0u; lane < 4u; lane++) { // unrolled
                rights[(thread / TILE_QUADS * 4u + k) * SIDE + thread % TILE_QUADS * 4u + lane] = loaded[k][lane];
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let corner = corner_of(p.first_group + group.x);
    let top = subgroup / 2u % 2u * 32u;
    let start = subgroup % 2u * 32u;
    var sums: array<Sums, 16>;
    for (var first = 0u; first < p.steps; first += STEPS) {
        stage(corner, thread, first);
        workgroupBarrier();
        for (var half = 0u; half < 2u; half++) { // unrolled
            for (var row = 0u; row < 4u; row++) { // unrolled
                let a = coopLoadT<coop_mat8x8<f32, A>>(&lefts[(top + 8u * row) * DEPTH + 8u * half], DEPTH);
                for (var column = 0u; column < 4u; column++) { // unrolled
                    let b = coopLoadT<coop_mat8x8<f32, B>>(&rights[8u * half * SIDE + start + 8u * column], SIDE);
                    sums[4u * row + column] = coopMultiplyAdd(a, b, sums[4u * row + column]);
                }
            }
        }
        workgroupBarrier();
    }
    for (var at = 0u; at < 16u; at++) { // unrolled
        coopStoreT(sums[at], &results[(top + at / 4u * 8u) * SIDE + start + at % 4u * 8u], SIDE);
    }
    workgroupBarrier();
    for (var quad = thread; quad < SIDE * TILE_QUADS; quad += THREADS) {
        let four = vec4(results[4u * quad], results[4u * quad + 1u], results[4u * quad + 2u], results[4u * quad + 3u]);
        put(corner, quad / TILE_QUADS, quad % TILE_QUADS, four);
    }
}
