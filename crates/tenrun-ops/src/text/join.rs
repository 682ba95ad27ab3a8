use tenrun_tensor::Budget;

use super::*;

/// Takes `[left, right]`, which broadcast, and appends each right string to its left one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinStrings;

impl Operator for JoinStrings {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let operands = inputs.exactly::<2>()?;
        operands.iter().try_for_each(check_strings)?;
        Ok(vec![broadcast_facts(DType::String, operands)?])
    }

    keeps_apart!(elements);

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        // Broadcasting repeats every string of an operand equally often.
        let mut bytes = 0usize;
        for input in inputs {
            let own: usize = input.as_slice::<ByteString>()?.iter().map(|it| it.len()).sum();
            bytes = bytes.saturating_add(own.saturating_mul(outputs[0].len() / input.len()));
        }
        Budget::check(bytes.saturating_add(outputs[0].len() * ByteString::OVERHEAD))?;
        zip_broadcast(inputs[0], inputs[1], &mut outputs[0], |left: &ByteString, right| {
            ByteString::from([&left[..], right].concat())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn a_suffix_broadcasts() {
        assert_eq!(
            run(JoinStrings, &[strings(&["a", ""]), strings(&["é"])]),
            strings(&["aé", "é"])
        );
    }
}
