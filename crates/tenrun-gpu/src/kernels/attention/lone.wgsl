// One query. Each thread scores one key of a tile. Then the threads regroup: each takes four columns
// of the values, for a slice of the tile's keys.

const SLICES = THREADS / SLAB_QUADS;

var<workgroup> weights: array<f32, THREADS>;
var<workgroup> parts: array<vec4<f32>, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let job = job_of(p.first_group + group.x);
    let query = job.tile;
    let range = scored(job, query);
    let quad = job.slab * SLAB_QUADS + thread % SLAB_QUADS;
    var top = first_top(job);
    var sum = 0.0;
    var mixed = vec4(0.0);
    for (var first = range.x; first < range.y; first += THREADS) {
        var products = vec4(0.0);
        for (var at = 0u; 4u * at < p.depth; at++) {
            products = fma(query_four(job, query, at), key_four(job, first + thread, at), products);
        }
        let score = score_of(job, query, first + thread, dot(products, vec4(1.0)));
        let new_top = greater(top, pooled_float(thread, score, GREATEST));
        let decay = weight_of(top, new_top);
        top = new_top;
        weights[thread] = weight_of(score, top);
        sum = sum * decay + weights[thread];
        mixed *= decay;
        workgroupBarrier();
        for (var at = thread / SLAB_QUADS; at < min(THREADS, range.y - first); at += SLICES) {
            mixed += weights[at] * value_four(job, first + at, quad);
        }
    }
    parts[thread] = mixed;
    sum = pooled_float(thread, sum, SUM);
    if thread < SLAB_QUADS {
        for (var slice = 1u; slice < SLICES; slice++) {
            mixed += parts[slice * SLAB_QUADS + thread];
        }
        put(job, query, quad, mixed, top, sum);
    }
}
