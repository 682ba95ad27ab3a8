/// The rest of `impl Operator` for an operator that changes its first input, or else a copy of it.
macro_rules! evaluated_in_place {
    () => {
        fn evaluate(
            &self,
            inputs: &[&Tensor],
            outputs: &mut [Tensor],
            context: &mut Context,
        ) -> Result<()> {
            copy_runs(inputs[0], &mut outputs[0], |copy| copy(0, 0, inputs[0].len()))?;
            self.evaluate_in_place(&mut outputs[0], &inputs[1..], context)
        }

        fn memory(&self, _: DType) -> Memory {
            Memory::InPlace
        }
    };
}
pub(crate) use evaluated_in_place;
