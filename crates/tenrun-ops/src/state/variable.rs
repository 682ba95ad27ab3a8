use tenrun_graph::StateId;
use tenrun_tensor::Variant;

use crate::support::*;

/// Takes `[initial?]`, and gives a variable's value, or the initial one until it is assigned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadVariable {
    /// The variable.
    pub state: StateId,
    /// What must hold for the value.
    pub fact: Fact,
}

impl Operator for ReadVariable {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.leading::<0>(1)?;
        Ok(vec![self.fact.clone()])
    }

    fn only_reads_state(&self) -> bool {
        true
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let value = context.state(self.state).get::<Tensor>().or(inputs.first().copied());
        let value = value.ok_or_else(|| invalid!("a variable is read before it is assigned"))?;
        let fits = value.dtype() == self.fact.dtype && self.fact.admits(value.shape());
        ensure!(fits, "a variable holds {}, but is read as {}", Fact::of(value), self.fact);
        outputs[0] = value.clone();
        Ok(())
    }

    assigns_outputs!();
    stateful!();
}

/// Makes its input the value of a variable, and gives nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AssignVariable {
    /// The variable.
    pub state: StateId,
}

impl Operator for AssignVariable {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.exactly::<1>()?;
        Ok(Vec::new())
    }

    fn evaluate(&self, inputs: &[&Tensor], _: &mut [Tensor], context: &mut Context) -> Result<()> {
        let (state, value) = (context.state(self.state), inputs[0].clone());
        match state.get_mut::<Tensor>() {
            Some(held) => {
                let old = std::mem::replace(held, value);
                context.recycle(old);
            }
            None => *state = Variant::new(value),
        }
        Ok(())
    }

    stateful!();
}

#[cfg(test)]
mod tests {
    use tenrun_graph::{Builder, evaluate};

    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_initial_value_holds_until_an_assignment() {
        let (state, context) = (Builder::new().new_state(), &mut Context::serial());
        let read = ReadVariable { state, fact: Fact::new(DType::I64, [1]) };
        assert!(refusal(read.clone(), &[]).contains("before it is assigned"));
        for expected in 0..3 {
            assert_eq!(evaluate(&read, &[&ints([0])], context).unwrap(), [ints([expected])]);
            evaluate(&AssignVariable { state }, &[&ints([expected + 1])], context).unwrap();
        }
        evaluate(&AssignVariable { state }, &[&ints([1, 2])], context).unwrap();
        assert!(
            evaluate(&read, &[], context).unwrap_err().to_string().contains("is read as int64[1]")
        );
    }
}
