// The loops of a product. A thread keeps ROWS × QUADS quads of sums in registers for the whole depth.
// Its rows are DOWN apart and its quads ACROSS apart, so that neighbouring threads read and write
// neighbouring quads.

// A tile that is sliced is not staged, and keeps its partial sums here. The largest tile has no room to spare.
var<workgroup> lefts: array<vec4<Element>, select(select(1u, THREADS * ROWS * QUADS, SLICES > 1u), STEPS * TILE_ROWS, IS_STAGED)>;
var<workgroup> rights: array<vec4<Element>, select(1u, 4u * STEPS * TILE_QUADS, IS_STAGED)>;

var<private> sums: array<array<vec4<Sum>, QUADS>, ROWS>;
// For each row, the sum that the weights' zero points multiply.
var<private> totals: array<Sum, ROWS>;

fn add_step(a: array<vec4<Element>, ROWS>, b: array<array<vec4<Element>, 4>, QUADS>) {
    for (var row = 0u; row < ROWS; row++) { // unrolled
        totals[row] += row_total(a[row]);
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            sums[row][quad] = add_products(sums[row][quad], a[row], b[quad]);
        }
    }
}

fn sum_staged(corner: Corner, thread: u32, down: u32, across: u32) {
    var rows: array<Row, LEFT_LOADS>;
    for (var load = 0u; load < LEFT_LOADS; load++) { // unrolled
        rows[load] = tile_row(corner, (load * THREADS + thread) / STEPS);
    }
    for (var first = 0u; first < p.steps; first += STEPS) {
        for (var load = 0u; load < LEFT_LOADS; load++) { // unrolled
            lefts[load * THREADS + thread] = left(rows[load], first + thread % STEPS);
        }
        if thread < STEPS * TILE_QUADS {
            let step = thread / TILE_QUADS;
            let loaded = staged_right(corner, first + step, thread % TILE_QUADS);
            for (var k = 0u; k < 4u; k++) { // unrolled
                rights[(4u * step + k) * TILE_QUADS + thread % TILE_QUADS] = loaded[k];
            }
        }
        workgroupBarrier();
        for (var step = 0u; step < 4u; step++) { // unrolled
            var a: array<vec4<Element>, ROWS>;
            var b: array<array<vec4<Element>, 4>, QUADS>;
            for (var row = 0u; row < ROWS; row++) { // unrolled
                a[row] = lefts[(row * DOWN + down) * STEPS + step];
            }
            for (var quad = 0u; quad < QUADS; quad++) { // unrolled
                let at = 4u * step * TILE_QUADS + quad * ACROSS + across;
                b[quad] = array(rights[at], rights[at + TILE_QUADS], rights[at + 2u * TILE_QUADS], rights[at + 3u * TILE_QUADS]);
            }
            add_step(a, b);
        }
        workgroupBarrier();
    }
}

fn sum_streamed(corner: Corner, slice: u32, down: u32, across: u32) {
    var rows: array<Row, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unrolled
        rows[row] = tile_row(corner, row * DOWN + down);
    }
    for (var step = slice; step < p.steps; step += SLICES) {
        var a: array<vec4<Element>, ROWS>;
        var b: array<array<vec4<Element>, 4>, QUADS>;
        for (var row = 0u; row < ROWS; row++) { // unrolled
            a[row] = left(rows[row], step);
        }
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            b[quad] = right(corner.firsts.y, step, tile_quad(corner, quad * ACROSS + across));
        }
        add_step(a, b);
    }
}

// Each slice adds up, and finishes, a share of the outputs.
fn put_sliced(corner: Corner, thread: u32, down: u32, across: u32) {
    for (var row = 0u; row < ROWS; row++) { // unrolled
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            lefts[(row * QUADS + quad) * THREADS + thread] = bitcast<vec4<Element>>(sums[row][quad]);
        }
    }
    workgroupBarrier();
    const SLICE_LEN = DOWN * ACROSS;
    for (var output = thread / SLICE_LEN; output < ROWS * QUADS; output += SLICES) {
        var sum = vec4<Sum>();
        for (var slice = 0u; slice < SLICES; slice++) {
            sum += bitcast<vec4<Sum>>(lefts[output * THREADS + slice * SLICE_LEN + thread % SLICE_LEN]);
        }
        put(corner, output / QUADS * DOWN + down, output % QUADS * ACROSS + across, sum);
    }
}

// An epilogue for each row would make the shader huge, and a variable index would put the sums in
// memory. So there is one, and the rows move up to it.
fn put_whole(corner: Corner, down: u32, across: u32) {
    for (var row = 0u; row < ROWS; row++) {
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            put(corner, row * DOWN + down, quad * ACROSS + across, sums[0][quad]);
        }
        for (var next = 0u; next < ROWS; next++) { // unrolled
            sums[next] = sums[min(next + 1u, ROWS - 1u)];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let corner = corner_of(p.first_group + group.x);
    let across = thread % ACROSS;
    let down = thread / ACROSS % DOWN;
    if IS_STAGED {
        sum_staged(corner, thread, down, across);
    } else {
        sum_streamed(corner, thread / (DOWN * ACROSS), down, across);
    }
    for (var row = 0u; row < ROWS; row++) { // unrolled
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            sums[row][quad] = less_weight_zeros(sums[row][quad], corner.firsts.y, tile_quad(corner, quad * ACROSS + across), totals[row]);
        }
    }
    if SLICES > 1u {
        put_sliced(corner, thread, down, across);
    } else {
        put_whole(corner, down, across);
    }
}
