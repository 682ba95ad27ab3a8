//! The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
//!
//! The state is a key and a counter, of 64 bits each. Each count gives one block of 32-bit words.

use super::*;

pub fn generate(node: &Node) -> Result<Vec<Value>> {
    let (state, output) = (node.raw(0)?, node.output(1)?);
    let (length, bits) = (node.tensor(0)?.shape.iter().product(), output.dtype.bits());
    ensure!(node.dtype(state) == DType::U64, "the state must be uint64");
    ensure!(output.dtype.is_integer() && bits >= 32, "{} cannot be generated", output.dtype);
    let shape = Vec::from_iter(output.shape.iter().map(|&size| size as i64));
    let count = shape.iter().fold(bits as i64 / 32, |count, &size| count.saturating_mul(size));
    let part = |at: i64| node.slice(state, 0, at, at + 1);
    let counters = |width: i64| -> Result<_> {
        let blocks = node.ints(&[(count as u64).div_ceil(width as u64) as i64]);
        let counts = node.cast(steps_below(node, blocks, 1)?, DType::U64)?;
        let next = node.add(part(1)?, node.cast(blocks, DType::U64)?)?;
        Ok((words(node, node.add(part(1)?, counts)?)?, next))
    };
    let key = words(node, part(0)?)?;
    let (block, next) = match (node.options::<options::StableHloRng>()?.algorithm, length) {
        (0 | 1, 2 | 3) => {
            let ([a, b], next) = counters(4)?;
            let [c, d] = words(node, part(if length == 3 { 2 } else { 0 })?)?;
            (philox(node, [a, b, c, d], key)?.to_vec(), next)
        }
        (2, 2usize) => {
            let (counter, next) = counters(2)?;
            (threefry(node, counter, key)?.to_vec(), next)
        }
        (other, _) => return Err(unsupported!("algorithm {other} has no state of {length} words")),
    };
    let all = node.slice(node.reshape(compose::stack(node, &block, 1)?, &[-1])?, 0, 0, count)?;
    let all = if bits == 64 { node.reshape_to(all, node.ints(&[count / 2, 2]))? } else { all };
    let numbers = node.reshape_to(node.apply(Bitcast(output.dtype), &[all])?, node.ints(&shape))?;
    Ok(vec![node.concat(&[part(0)?, next, part(2)?], 0)?, numbers])
}

/// The low and the high half of each `uint64`.
fn words(node: &Node, x: Value) -> Result<[Value; 2]> {
    let high = node.binary(Binary::ShiftRight, x, 32)?;
    Ok([node.cast(x, DType::U32)?, node.cast(high, DType::U32)?])
}

fn xor(node: &Node, a: Value, b: Value, c: impl Operand) -> Result<Value> {
    node.binary(Binary::Xor, node.binary(Binary::Xor, a, b)?, c)
}

fn philox(node: &Node, mut x: [Value; 4], mut key: [Value; 2]) -> Result<[Value; 4]> {
    let product = |x, factor: i64| words(node, node.mul(node.cast(x, DType::U64)?, factor)?);
    for _ in 0..10 {
        let [low_0, high_0] = product(x[0], 0xD251_1F53)?;
        let [low_2, high_2] = product(x[2], 0xCD9E_8D57)?;
        x = [xor(node, high_2, x[1], key[0])?, low_2, xor(node, high_0, x[3], key[1])?, low_0];
        key = [node.add(key[0], 0x9E37_79B9_i64)?, node.add(key[1], 0xBB67_AE85_i64)?];
    }
    Ok(x)
}

fn threefry(node: &Node, [a, b]: [Value; 2], [low, high]: [Value; 2]) -> Result<[Value; 2]> {
    const ROTATIONS: [[i64; 4]; 2] = [[17, 29, 16, 24], [13, 15, 26, 6]];
    let keys = [low, high, xor(node, low, high, 0x1BD1_1BDA)?];
    let (mut a, mut b) = (node.add(a, low)?, node.add(b, high)?);
    for round in 1..=5 {
        for left in ROTATIONS[round % 2] {
            a = node.add(a, b)?;
            let wrapped = node.binary(Binary::ShiftRight, b, 32 - left)?;
            b = xor(node, node.binary(Binary::ShiftLeft, b, left)?, wrapped, a)?;
        }
        a = node.add(a, keys[round % 3])?;
        b = node.add(b, node.add(keys[(round + 1) % 3], round as i64)?)?;
    }
    Ok([a, b])
}
