use crate::support::*;

/// Takes `[x, flags]`, and gives `x` if all flags are true. Otherwise it fails with its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Require(pub &'static str);

impl Operator for Require {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, flags] = inputs.exactly()?;
        ensure!(flags.dtype == DType::Bool, "a condition must be bool, but is {flags}");
        Ok(vec![x.clone()])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        // The flags decide whether there is a result, and not what it is.
        Some(vec![Reach::Along(axis.position), Reach::Sizes])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        ensure!(!inputs[1].as_slice::<bool>()?.contains(&false), "{}", self.0);
        outputs[0] = inputs[0].clone();
        Ok(())
    }

    assigns_outputs!();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn one_false_flag_fails() {
        assert_eq!(run(Require("no"), &[ints([7]), Tensor::from([true, true])]), ints([7]));
        assert_eq!(refusal(Require("no"), &[ints([7]), Tensor::from([true, false])]), "no");
    }
}
