// One thread for each quad of the output. The last may reach past the elements, into the padding.
@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let quad = p.first_group * THREADS + id.x;
    if 4u * quad < p.count {
        store(quad, four(quad));
    }
}
