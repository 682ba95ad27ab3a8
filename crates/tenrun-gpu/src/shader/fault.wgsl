// Faults, which the next download turns into an error. Only the first is kept.

fn report(kind: u32, index: Long, size: u32) {
    if atomicMax(&fault[0], kind) == 0u {
        atomicStore(&fault[1], index.x);
        atomicStore(&fault[2], index.y);
        atomicStore(&fault[3], size);
    }
}

// An index that may count from the end, for output element `at`. That may lie past the last.
fn checked_index(at: u32, index: Long, size: u32) -> u32 {
    let near = saturated(index);
    let position = bitcast<u32>(select(near, near + i32(size), near < 0));
    if position >= size && at < p.count {
        report(1u, index, size);
    }
    return select(0u, position, position < size);
}

fn checked_divisor(at: u32, divisor: i32) -> i32 {
    if divisor == 0 && at < p.count {
        report(2u, Long(), 0u);
    }
    return divisor;
}
