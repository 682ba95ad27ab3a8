use crate::support::*;

/// Reorders axes: the result's axis `i` is the input's axis `permutation[i]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transpose {
    /// Each axis, once.
    pub permutation: Vec<usize>,
}

impl Operator for Transpose {
    has_role!(Rearranges);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let ([x], order) = (inputs.exactly()?, &self.permutation);
        let mut sorted = order.clone();
        sorted.sort_unstable();
        let is_valid = sorted.into_iter().eq(0..x.rank().unwrap_or(order.len()));
        ensure!(is_valid, "{order:?} is not a permutation of the axes of {x}");
        let dim = |&axis: &usize| x.dims().map_or(Dim::Unknown, |dims| dims[axis]);
        Ok(vec![Fact::new(x.dtype, order.iter().map(dim))])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        Some(vec![Reach::Along(self.permutation[axis.position])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (to, own) = (View::whole(outputs[0].shape()), View::whole(inputs[0].shape()));
        let strides = self.permutation.iter().map(|&axis| own.strides[axis]).collect();
        copy_view(&context.cpu(), inputs[0], &View { strides, ..to.clone() }, &mut outputs[0], &to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn numbers_and_strings_move_alike() {
        let swap = || Transpose { permutation: vec![1, 0] };
        assert_eq!(
            run(swap(), &[tensor(&[2, 3], [1, 2, 3, 4, 5, 6])]),
            tensor(&[3, 2], [1, 4, 2, 5, 3, 6])
        );
        let square = |words| Tensor::from_strings(words).into_shape([2, 2]).unwrap();
        assert_eq!(run(swap(), &[square(["a", "b", "c", "d"])]), square(["a", "c", "b", "d"]));
    }

    #[test]
    fn a_repeated_axis_is_refused() {
        let message = refusal(Transpose { permutation: vec![0, 0] }, &[counting(&[2, 2])]);
        assert_eq!(message, "[0, 0] is not a permutation of the axes of float32[2, 2]");
    }
}
