// Reads attention's operands, and turns a product into a score. Strides are those of the sequence,
// the head, the row and the column. Keys have a column each, and queries and values a row.

const DROPPED = 0u;
const REPLACED = 1u;

const VISIBLE = 0u;
const INVISIBLE = 1u;
const BIAS = 2u;
const HIDING_BIAS = 3u;

// The part of the work that one group has.
struct Job {
    sequence: u32,
    head: u32,
    tile: u32,
    slab: u32,
    // Where the head's queries, keys and values start.
    starts: vec3<u32>,
    // The first query's position among the keys, and how many keys there are.
    position: i32,
    key_count: i32,
}

fn job_of(group: u32) -> Job {
    let head = group / p.slabs / p.tiles % p.heads;
    let sequence = group / p.slabs / p.tiles / p.heads;
    let firsts = vec3(
        dot(vec2(sequence, head), p.query_strides.xy),
        dot(vec2(sequence, head / p.repeats.x), p.key_strides.xy),
        dot(vec2(sequence, head / p.repeats.y), p.value_strides.xy),
    );
    let position = clamp(saturated(starts(sequence * p.vector_steps.x)), -0x20000000, 0x20000000);
    let given = clamp(saturated(lengths(sequence * p.vector_steps.y)), 0, i32(p.key_count));
    let count = select(i32(p.key_count), given, HAS_LENGTHS);
    return Job(sequence, head, group / p.slabs % p.tiles, group % p.slabs, firsts, position, count);
}

// The first key in a query's band, and the one after the last.
fn band(job: Job, query: u32) -> vec2<u32> {
    let edges = job.position + i32(query) + vec2(-i32(p.before), i32(p.after) + 1);
    return vec2<u32>(select(vec2(0, job.key_count), clamp(edges, vec2(0), vec2(job.key_count)), HAS_BAND));
}

// The keys that a query has a score for.
fn scored(job: Job, query: u32) -> vec2<u32> {
    return select(vec2(0u, u32(job.key_count)), band(job, query), HIDING == DROPPED);
}

fn is_within(key: u32, range: vec2<u32>) -> bool { return (key >= range.x) & (range.y > key); }

// Four elements from a row's `quad` on, with zeros past its end.
fn within_row(elements: vec4<f32>, quad: u32, len: u32) -> vec4<f32> {
    return select(vec4(0.0), elements, vec4(len) > 4u * quad + vec4(0u, 1u, 2u, 3u));
}

fn query_four(job: Job, query: u32, quad: u32) -> vec4<f32> {
    let first = job.starts.x + min(query, p.query_count - 1u) * p.query_strides.z;
    let at = first + (4u * quad + vec4(0u, 1u, 2u, 3u)) * p.query_strides.w;
    let each = vec4(queries(at.x), queries(at.y), queries(at.z), queries(at.w));
    return within_row(select(each, queries_quad(first / 4u + quad), QUERIES_IN_QUADS), quad, p.depth);
}

fn key_four(job: Job, key: u32, quad: u32) -> vec4<f32> {
    let first = job.starts.y + min(key, p.key_count - 1u) * p.key_strides.w;
    let at = first + (4u * quad + vec4(0u, 1u, 2u, 3u)) * p.key_strides.z;
    let each = vec4(keys(at.x), keys(at.y), keys(at.z), keys(at.w));
    return within_row(select(each, keys_quad(first / 4u + quad), KEYS_IN_QUADS), quad, p.depth);
}

// What lies past the row's end is never stored.
fn value_four(job: Job, key: u32, quad: u32) -> vec4<f32> {
    let first = job.starts.z + min(key, p.key_count - 1u) * p.value_strides.z;
    let at = first + (4u * quad + vec4(0u, 1u, 2u, 3u)) * p.value_strides.w;
    let each = vec4(values(at.x), values(at.y), values(at.z), values(at.w));
    return select(each, values_quad(first / 4u + quad), VALUES_IN_QUADS);
}

fn shows(kind: u32, flag: f32) -> bool {
    return !((kind == VISIBLE) & (flag == 0.0)) & !((kind == INVISIBLE) & (flag != 0.0));
}

fn biased(score: f32, kind: u32, bias: f32) -> f32 {
    let sum = select(score + bias, bias, (kind == HIDING_BIAS) & is_minus_infinity(bias));
    return select(score, sum, kind == BIAS || kind == HIDING_BIAS);
}

// Minus infinity for a key that the query has no score for.
fn score_of(job: Job, query: u32, key: u32, product: f32) -> f32 {
    var score = product * scale(0u);
    if HAS_SOFTCAP {
        score = hyperbolic_tangent(score / p.softcap) * p.softcap;
    }
    let place = vec4(job.sequence, job.head, min(query, p.query_count - 1u), key);
    let masks = vec2(f32(mask0(dot(place, p.mask0_strides))), f32(mask1(dot(place, p.mask1_strides))));
    let hidden = select(select(score + p.hidden, p.hidden, HIDING == REPLACED), -infinity(), HIDING == DROPPED);
    score = select(hidden, score, is_within(key, band(job, query)) & shows(MASK0, masks.x) & shows(MASK1, masks.y));
    score = biased(biased(score, MASK0, masks.x), MASK1, masks.y);
    return select(-infinity(), score, is_within(key, scored(job, query)));
}

// The top score before any key. A sink comes first.
fn first_top(job: Job) -> f32 {
    return select(-infinity(), sinks(job.head * p.vector_steps.z), HAS_SINKS);
}

// The weight of a score, where the top one has 1. While all are minus infinity, they weigh nothing.
fn weight_of(score: f32, top: f32) -> f32 {
    let shifted = score - select(top, 0.0, is_minus_infinity(top));
    return select(exp(max(shifted, -100.0)), 0.0, shifted < -87.0) + select(0.0, shifted, is_nan(shifted));
}

// Stores four columns of a query's result, given the weights of all its keys.
fn put(job: Job, query: u32, quad: u32, mixed: vec4<f32>, top: f32, weights: f32) {
    if query >= p.query_count {
        return;
    }
    let sum = weights + select(0.0, weight_of(first_top(job), top), HAS_SINKS);
    let is_blind = magnitude(sum) == 0u;
    var result = select(mixed / sum, select(vec4(not_a_number()), mixed, BLIND_GIVES_ZERO), is_blind);
    if NAN_GIVES_ZERO && is_nan(sum) {
        // Weights of zero do not hide a value that is not finite.
        var largest = vec4(0u);
        let range = scored(job, query);
        for (var key = range.x; key < range.y; key++) {
            largest = max(largest, bitcast<vec4<u32>>(abs(value_four(job, key, quad))));
        }
        result = select(vec4(0.0), vec4(not_a_number()), largest >= vec4(0x7f800000u));
    }
    let first = ((job.sequence * p.query_count + query) * p.heads + job.head) * p.value_depth;
    for (var lane = 0u; lane < 4u; lane++) { // unrolled
        if 4u * quad + lane < p.value_depth {
            y[first + 4u * quad + lane] = result[lane];
        }
    }
}
