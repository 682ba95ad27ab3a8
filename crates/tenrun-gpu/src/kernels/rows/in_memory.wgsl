var<workgroup> findings: array<Found, THREADS>;

// What all the lanes of a thread's line have found. Every thread of the group must call it.
fn pooled(thread: u32, own: Found, how: u32) -> Found {
    if LANES == 1u {
        return own;
    }
    let lane = lane_of(thread);
    let apart = select(THREADS / LANES, 1u, ARE_NEIGHBOURS);
    workgroupBarrier();
    findings[thread] = own;
    for (var half = LANES / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if lane < half {
            findings[thread] = combined(findings[thread], findings[thread + half * apart], how);
        }
    }
    workgroupBarrier();
    return findings[thread - lane * apart];
}
