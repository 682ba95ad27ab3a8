use crate::support::*;
use crate::{Expand, Reshape};

/// Takes `[x, expanded shape, final shape]`, and stands for `reshape(expand(unsqueeze(x, 2)))`.
///
/// Where that only repeats each head of `x`, as it does in a decoder, it gives `x` itself and the
/// number of repeats. Otherwise it gives the whole result, and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepeatHeads(pub Reshape);

impl RepeatHeads {
    /// The results, if they need no element of `x`.
    pub fn without_copying(inputs: &[&Tensor]) -> Result<Option<[Tensor; 2]>> {
        let (x, expanded, last) = (inputs[0], integers(inputs[1])?, integers(inputs[2])?);
        let [batch, heads, tokens, depth] = [0, 1, 2, 3].map(|axis| x.shape()[axis] as i64);
        let &[b, h, repeats, t, d] = &expanded[..] else { return Ok(None) };
        let keeps = |&(asked, size): &(i64, i64)| asked == 1 || asked == size;
        let only_repeats = repeats > 0
            && [(b, batch), (h, heads), (t, tokens), (d, depth)].iter().all(keeps)
            && last[..] == [batch, repeats.saturating_mul(heads), tokens, depth]
            && !x.is_empty();
        Ok(only_repeats.then(|| [x.clone(), Tensor::scalar(repeats)]))
    }
}

impl Operator for RepeatHeads {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, _, _] = inputs.exactly()?;
        x.dims_of_rank::<4>("the heads")?;
        Ok(vec![Fact::ranked(x.dtype, Some(4)), Fact::new(DType::I64, [0usize; 0])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        if let Some(results) = Self::without_copying(inputs)? {
            outputs.clone_from_slice(&results);
            return Ok(());
        }
        let x = inputs[0];
        let [batch, heads, tokens, depth] = [0, 1, 2, 3].map(|axis| x.shape()[axis]);
        let unsqueezed = x.reshape([batch, heads, 1, tokens, depth])?;
        let copies = tenrun_graph::evaluate(&Expand, &[&unsqueezed, inputs[1]], context)?;
        outputs[0] = tenrun_graph::evaluate(&self.0, &[&copies[0], inputs[2]], context)?.remove(0);
        outputs[1] = Tensor::scalar(1i64);
        Ok(())
    }

    assigns_outputs!();
}

/// Takes the inputs of [`RepeatHeads`], and gives the four sizes of what that stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepeatedShape(pub Reshape);

impl Operator for RepeatedShape {
    fn only_measures(&self, input: usize) -> bool {
        input == 0
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        RepeatHeads(self.0).infer(inputs)?;
        Ok(vec![Fact::new(DType::I64, [4usize])])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let after = |operator: &dyn Operator, x: Fact, shape: &Tensor| -> Result<Fact> {
            Ok(operator.infer(&Facts::new(&[x, Fact::of(shape)], &[None, Some(shape)]))?.remove(0))
        };
        let [batch, heads, tokens, depth] = [0, 1, 2, 3].map(|axis| inputs[0].shape()[axis]);
        let unsqueezed = Fact::new(inputs[0].dtype(), [batch, heads, 1, tokens, depth]);
        let result = after(&self.0, after(&Expand, unsqueezed, inputs[1])?, inputs[2])?;
        for (size, dim) in
            outputs[0].as_mut_slice()?.iter_mut().zip(result.dims_of_rank::<4>("the heads")?)
        {
            let known = dim.known().and_then(|it| i64::try_from(it).ok());
            *size = known.ok_or_else(|| invalid!("the heads cannot be {result}"))?;
        }
        Ok(())
    }
}
