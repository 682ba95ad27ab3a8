use super::*;

/// Two operations for each weight of a filter, for each element of `tensor`.
pub fn multiply_adds(tensor: &Tensor, filter: &[usize]) -> u64 {
    filter.iter().fold(2 * tensor.len() as u64, |flops, &len| flops.saturating_mul(len as u64))
}
