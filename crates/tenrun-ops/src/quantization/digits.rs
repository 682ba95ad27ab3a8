//! Small codes, packed densely into words along the last axis.

use crate::support::*;

/// How codes become a stream of bits: each group is one number, whose lowest digit is the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    radix: u64,
    group: usize,
    /// The bits of one group.
    width: usize,
}

impl Digits {
    /// Groups of `group` codes, each less than `radix`.
    pub fn new(radix: usize, group: usize) -> Result<Self> {
        let fits = (2..=256).contains(&radix) && (1..63).contains(&group);
        let count = (radix as i64).checked_pow(group as u32).filter(|_| fits);
        let count = count
            .ok_or_else(|| invalid!("cannot pack groups of {group} digits of radix {radix}"))?;
        Ok(Self { radix: radix as u64, group, width: (count - 1).ilog2() as usize + 1 })
    }

    fn words(self, codes: usize, word: DType) -> usize {
        codes.div_ceil(self.group).saturating_mul(self.width).div_ceil(word.bits())
    }

    fn pack(self, codes: &[u8], bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        for (index, group) in codes.chunks(self.group).enumerate() {
            pace(16 + self.group)?;
            let digit = |code: &u8| u64::from(*code) % self.radix;
            let number = group.iter().rfold(0, |higher, code| higher * self.radix + digit(code));
            let first = index * self.width;
            let shifted = (u128::from(number) << (first % 8)).to_le_bytes();
            bytes[first / 8..].iter_mut().zip(shifted).for_each(|(byte, bits)| *byte |= bits);
        }
        Ok(())
    }

    fn unpack(self, bytes: &[u8], codes: &mut [u8]) -> Result<()> {
        for (index, group) in codes.chunks_mut(self.group).enumerate() {
            pace(16 + self.group)?;
            let first = index * self.width;
            let nearby = bytes[first / 8..].iter().take(9);
            let shifted = nearby.rfold(0, |higher, &byte| higher << 8 | u128::from(byte));
            let mut number = (shifted >> (first % 8)) as u64 & u64::MAX >> (64 - self.width);
            for code in group {
                (*code, number) = ((number % self.radix) as u8, number / self.radix);
            }
        }
        Ok(())
    }
}

fn check_word(word: DType) -> Result<()> {
    ensure!(matches!(word, DType::U8 | DType::U32), "words must be uint8 or uint32, not {word}");
    Ok(())
}

/// Calls `convert` with the bytes of each row of `from` and of `to`, which is not empty.
fn each_row(
    from: &Tensor,
    to: &mut Tensor,
    convert: impl Fn(&[u8], &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (source, rows) = (from.as_bytes()?, to.len() / to.shape()[to.rank() - 1]);
    to.write_bytes(|target| {
        let mut pairs =
            source.chunks(source.len() / rows).zip(target.chunks_mut(target.len() / rows));
        pairs.try_for_each(|(from, to)| convert(from, to))
    })?
}

/// Packs each row of `uint8` codes into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackDigits {
    /// How the codes are laid out.
    pub digits: Digits,
    /// `uint8` or `uint32`.
    pub word: DType,
}

impl Operator for PackDigits {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [codes] = inputs.exactly()?;
        ensure!(codes.dtype == DType::U8, "the codes must be uint8, but are {codes}");
        check_word(self.word)?;
        let words = axis_size(codes, -1)?.map(|count| self.digits.words(count, self.word));
        Ok(vec![replace_axis(&codes.with_dtype(self.word), -1, &[words])?])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        each_row(inputs[0], &mut outputs[0], |codes, bytes| self.digits.pack(codes, bytes))
    }
}

/// Takes `[words, count]`, and gives the `count` codes that [`PackDigits`] put in each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnpackDigits(pub Digits);

impl Operator for UnpackDigits {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [words, count] = inputs.exactly()?;
        check_word(words.dtype)?;
        ensure!(count.element_count().may_equal(1), "the count must be one number, not {count}");
        let count = Dim::from(inputs.integers(1)?.map(|count| to_size(count[0])).transpose()?);
        let needed = count.map(|count| self.0.words(count, words.dtype));
        ensure!(
            axis_size(words, -1)?.may_equal(needed),
            "{count} codes take {needed} words, not {words}"
        );
        Ok(vec![replace_axis(&words.with_dtype(DType::U8), -1, &[count])?])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        each_row(inputs[0], &mut outputs[0], |bytes, codes| self.0.unpack(bytes, codes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_examples_of_the_onnx_standard_hold() {
        let cases: [(_, _, Tensor, Tensor); 3] = [
            (8, 1, [0u8, 1, 2, 3, 4, 5, 6, 7].into(), [136u8, 198, 250].into()),
            (32, 1, [1u8, 2, 3].into(), [3137u32].into()),
            (3, 5, [0u8, 1, 2, 0, 1, 1, 2].into(), [102u8, 7].into()),
        ];
        for (radix, group, codes, words) in cases {
            let (digits, count) = (Digits::new(radix, group).unwrap(), ints([codes.len() as i64]));
            assert_eq!(run(UnpackDigits(digits), &[words.clone(), count]), codes);
            assert_eq!(run(PackDigits { digits, word: words.dtype() }, &[codes]), words);
        }
    }
}
