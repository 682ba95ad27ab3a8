use super::*;

/// The 32-bit MurmurHash3 of each string, or of each number's little-endian bytes, as `uint32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MurmurHash {
    /// The state that each hash starts from.
    pub seed: u32,
}

impl MurmurHash {
    fn of(self, bytes: &[u8]) -> Result<u32> {
        pace_text(bytes)?;
        let scrambled =
            |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        let (words, tail) = bytes.as_chunks();
        let mut hash = words.iter().fold(self.seed, |hash, &word| {
            let mixed = (hash ^ scrambled(u32::from_le_bytes(word))).rotate_left(13);
            mixed.wrapping_mul(5).wrapping_add(0xe654_6b64)
        });
        hash ^= scrambled(tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        hash ^= bytes.len() as u32;
        hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        Ok(hash ^ hash >> 16)
    }
}

impl Operator for MurmurHash {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        ensure!(x.dtype != DType::Variant, "cannot hash {x}");
        Ok(vec![x.with_dtype(DType::U32)])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        for (at, hash) in outputs[0].as_mut_slice()?.iter_mut().enumerate() {
            *hash = self.of(match inputs[0].dtype().size() {
                Some(size) => &inputs[0].as_bytes()?[at * size..][..size],
                None => &inputs[0].as_slice::<ByteString>()?[at],
            })?;
        }
        Ok(())
    }
}
