var<workgroup> findings: array<Found, THREADS>;

// What all the threads of a group have found. Every one of them must call it.
//
// Each subgroup pools in its registers. In a group of one dimension, a subgroup is a run of threads.
fn pooled(thread: u32, own: Found, how: u32) -> Found {
    let size = subgroupAdd(1u);
    var found = own;
    for (var apart = size / 2u; apart > 0u; apart /= 2u) {
        found = combined(found, subgroupShuffleXor(found, apart), how);
    }
    workgroupBarrier();
    if thread % size == 0u {
        findings[thread / size] = found;
    }
    workgroupBarrier();
    found = findings[0];
    for (var other = 1u; other < THREADS / size; other++) {
        found = combined(found, findings[other], how);
    }
    return found;
}
