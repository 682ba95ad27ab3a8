use crate::Transpose;
use crate::support::*;

/// Takes `[x, permutation]`: a [`Transpose`] whose order is computed at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransposeBy;

impl Transpose {
    /// From axes that may count from the end.
    pub(crate) fn from_signed(axes: &[i64]) -> Result<Self> {
        let permutation = axes.iter().map(|&axis| resolve_axis(axis, axes.len()));
        Ok(Self { permutation: permutation.collect::<Result<_>>()? })
    }
}

impl Operator for TransposeBy {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x, permutation] = inputs.exactly()?;
        let rank = x.rank().or(axis_count(permutation)?);
        match inputs.integers(1)? {
            Some(axes) => Transpose::from_signed(&axes)?.infer(&Facts::new(&inputs[..1], &[])),
            None => Ok(vec![Fact::ranked(x.dtype, rank)]),
        }
    }

    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        Transpose::from_signed(&inputs.integers(1).ok()??).ok()?.reach(inputs, axis)
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        Transpose::from_signed(&integers(inputs[1])?)?.evaluate(&inputs[..1], outputs, context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_order_is_an_input() {
        let x = tensor(&[2, 2], [1, 2, 3, 4]);
        assert_eq!(run(TransposeBy, &[x.clone(), ints([-1, 0])]), tensor(&[2, 2], [1, 3, 2, 4]));
        assert!(refusal(TransposeBy, &[x, ints([0, 0])]).contains("not a permutation"));
    }
}
