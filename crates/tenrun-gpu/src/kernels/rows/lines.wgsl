// A line's elements are at `first + index * step`. A lane takes every LANESth.
struct Line {
    number: u32,
    first: u32,
    step: u32,
    // Zero for the spare threads of the last group, which still must reach each barrier.
    len: u32,
    lane: u32,
}

fn position(line: Line, index: u32) -> u32 { return line.first + index * line.step; }

// Whether this thread is the one that writes a line's only result.
fn speaks_for(line: Line) -> bool { return line.lane == 0u && line.number < p.lines; }

// `p.split`: the length of the axis, the elements after it, its pieces, and their length.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    const LINES = THREADS / LANES;
    let number = (p.first_group + group.x) * LINES + select(thread % LINES, thread / LANES, ARE_NEIGHBOURS);
    let piece = number / p.split.y;
    let start = piece % p.split.z * p.split.w;
    let first = (piece / p.split.z * p.split.x + start) * p.split.y + number % p.split.y;
    let len = select(0u, min(p.split.w, p.split.x - min(start, p.split.x)), number < p.lines);
    work(thread, Line(number, first, select(p.split.y, 1u, ARE_NEIGHBOURS), len, lane_of(thread)));
}
