use tenrun_kernels::Cpu;
use tenrun_threads::ThreadPool;

#[test]
fn chunks_hold_whole_units() {
    let mut values = vec![0; 100_003];
    Cpu::new(&ThreadPool::oversubscribed(3)).for_each_chunk(&mut values, 7, 100, |first, chunk| {
        chunk.iter_mut().zip(first * 7..).for_each(|(value, index)| *value += index);
    });
    assert!(values.into_iter().eq(0..100_003));
}
