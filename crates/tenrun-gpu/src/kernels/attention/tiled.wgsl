// A tile of queries, on 32 keys at a time. The threads are 8 down by 8 across. Each has ROWS queries:
// it scores four keys for them, and then mixes QUADS quads of the values' columns.

const SIDE = 8u;
const TILE_QUERIES = ROWS * SIDE;
const TILE_KEYS = 4u * SIDE;
// A row of eight quads, and a spare one, so that the rows start in different banks.
const PITCH = SIDE + 1u;
// The weight of a key that a query has no score for. Zero would not hide a value that is not finite.
const LEFT_OUT = -1.0;

// Part of the depth of each query. Later, its top scores and then its weights.
var<workgroup> of_queries: array<vec4<f32>, TILE_QUERIES * PITCH>;
var<workgroup> of_keys: array<vec4<f32>, TILE_KEYS * PITCH>;

var<private> mixed: array<array<vec4<f32>, QUADS>, ROWS>;

// For each of a thread's queries, the products with the keys `across`, `across + 8` and so on.
fn products_with(job: Job, down: u32, across: u32, first_key: u32) -> array<vec4<f32>, ROWS> {
    var products: array<vec4<f32>, ROWS>;
    for (var first = 0u; 4u * first < p.depth; first += SIDE) {
        workgroupBarrier();
        for (var row = 0u; row < ROWS; row++) { // unrolled
            let at = row * SIDE + down;
            of_queries[at * PITCH + across] = query_four(job, job.tile * TILE_QUERIES + at, first + across);
        }
        for (var row = 0u; row < 4u; row++) { // unrolled
            let at = row * SIDE + down;
            of_keys[at * PITCH + across] = key_four(job, first_key + at, first + across);
        }
        workgroupBarrier();
        for (var quad = 0u; quad < SIDE; quad++) {
            let at = across * PITCH + quad;
            let four_keys = mat4x4(of_keys[at], of_keys[at + SIDE * PITCH], of_keys[at + 2u * SIDE * PITCH], of_keys[at + 3u * SIDE * PITCH]);
            for (var row = 0u; row < ROWS; row++) { // unrolled
                products[row] += of_queries[(row * SIDE + down) * PITCH + quad] * four_keys;
            }
        }
    }
    return products;
}

fn mix_values(job: Job, down: u32, across: u32, first_key: u32, is_ragged: bool) {
    for (var column = 0u; column < SIDE; column++) {
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            let at = (job.slab * QUADS + quad) * SIDE + across;
            for (var lane = 0u; lane < 4u; lane++) { // unrolled
                let value = value_four(job, first_key + lane * SIDE + column, at);
                for (var row = 0u; row < ROWS; row++) { // unrolled
                    let weight = of_queries[(row * SIDE + down) * PITCH + column][lane];
                    let with_key = fma(vec4(weight), value, mixed[row][quad]);
                    mixed[row][quad] = select(with_key, mixed[row][quad], is_ragged & (weight == LEFT_OUT));
                }
            }
        }
    }
}

// Shares a number for each query among the threads across, which then read the row.
fn share(down: u32, across: u32, numbers: array<f32, ROWS>) {
    workgroupBarrier();
    for (var row = 0u; row < ROWS; row++) { // unrolled
        of_queries[(row * SIDE + down) * PITCH + across] = vec4(numbers[row]);
    }
    workgroupBarrier();
}

@compute @workgroup_size(SIDE * SIDE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let job = job_of(p.first_group + group.x);
    let down = thread / SIDE;
    let across = thread % SIDE;
    let first_query = job.tile * TILE_QUERIES;
    let earliest = scored(job, first_query);
    let latest = scored(job, min(first_query + TILE_QUERIES, p.query_count) - 1u);
    var tops: array<f32, ROWS>;
    var sums: array<f32, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unrolled
        tops[row] = first_top(job);
    }

    for (var first_key = earliest.x; first_key < latest.y; first_key += TILE_KEYS) {
        var scores = products_with(job, down, across, first_key);
        var own_tops: array<f32, ROWS>;
        for (var row = 0u; row < ROWS; row++) { // unrolled
            own_tops[row] = tops[row];
            for (var lane = 0u; lane < 4u; lane++) { // unrolled
                scores[row][lane] = score_of(job, first_query + row * SIDE + down, first_key + lane * SIDE + across, scores[row][lane]);
                // A NaN that this misses still reaches the sum.
                own_tops[row] = max(own_tops[row], scores[row][lane]);
            }
        }
        share(down, across, own_tops);
        for (var row = 0u; row < ROWS; row++) { // unrolled
            var top = tops[row];
            for (var other = 0u; other < 8u; other++) { // unrolled
                top = max(top, of_queries[(row * SIDE + down) * PITCH + other].x);
            }
            let decay = weight_of(tops[row], top);
            tops[row] = top;
            sums[row] *= decay;
            for (var quad = 0u; quad < QUADS; quad++) { // unrolled
                mixed[row][quad] *= decay;
            }
        }
        workgroupBarrier();
        for (var row = 0u; row < ROWS; row++) { // unrolled
            let range = scored(job, first_query + row * SIDE + down);
            var weights: vec4<f32>;
            for (var lane = 0u; lane < 4u; lane++) { // unrolled
                let weight = weight_of(scores[row][lane], tops[row]);
                sums[row] += weight;
                weights[lane] = select(LEFT_OUT, weight, is_within(first_key + lane * SIDE + across, range));
            }
            of_queries[(row * SIDE + down) * PITCH + across] = weights;
        }
        workgroupBarrier();
        if first_key < latest.x || first_key + TILE_KEYS > earliest.y {
            mix_values(job, down, across, first_key, true);
        } else {
            mix_values(job, down, across, first_key, false);
        }
    }

    share(down, across, sums);
    for (var row = 0u; row < ROWS; row++) { // unrolled
        var sum = 0.0;
        for (var other = 0u; other < 8u; other++) { // unrolled
            sum += of_queries[(row * SIDE + down) * PITCH + other].x;
        }
        for (var quad = 0u; quad < QUADS; quad++) { // unrolled
            put(job, first_query + row * SIDE + down, (job.slab * QUADS + quad) * SIDE + across, mixed[row][quad], tops[row], sum);
        }
    }
}
