use std::hint::select_unpredictable;

use bytemuck::Pod;
use tenrun_kernels::Cpu;

use crate::support::*;

/// Takes `[condition, if_true, if_false]`, and picks each element from one of the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Select;

impl Operator for Select {
    has_role!(Decides);

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [condition, if_true, if_false] = inputs.exactly()?;
        ensure!(condition.dtype == DType::Bool, "the condition must be bool, not {condition}");
        Ok(vec![broadcast_facts(check_same_type([if_true, if_false])?, inputs.iter())?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let output = &mut outputs[0];
        match_width!(output.dtype(), T => select_bits::<T>(&context.cpu(), inputs, output),
            _ => select_one_by_one(inputs, output))
    }
}

fn select_bits<T: Pod + Send + Sync>(
    cpu: &Cpu,
    inputs: &[&Tensor],
    output: &mut Tensor,
) -> Result<()> {
    let operand = |at: usize| bits::<T>(inputs[at]).map(|values| (values, &inputs[at].shape()[..]));
    let (flags, shape) = ((inputs[0].as_bytes()?, &inputs[0].shape()[..]), &output.shape().clone());
    let (if_true, if_false) = (operand(1)?, operand(2)?);
    let fill = |first: usize, part: &mut [T]| {
        let mut flags = Spread::new(flags, shape);
        let (mut if_true, mut if_false) =
            (Spread::new(if_true, shape), Spread::new(if_false, shape));
        for (at, piece) in (first..).step_by(PIECE).zip(part.chunks_mut(PIECE)) {
            let len = piece.len();
            let choices = if_true.piece(at, len).iter().zip(if_false.piece(at, len));
            let operands = flags.piece(at, len).iter().zip(choices);
            vectorized!(cpu, {
                for (result, (&flag, (&a, &b))) in piece.iter_mut().zip(operands) {
                    *result = select_unpredictable(flag != 0, a, b);
                }
            });
        }
    };
    write_bits(output, |output| for_each_part(cpu, 1, output, &fill))
}

fn select_one_by_one(inputs: &[&Tensor], output: &mut Tensor) -> Result<()> {
    let runs = Runs::new(output.shape(), [0, 1, 2].map(|input| &inputs[input].shape()[..]));
    let (condition, count) = (inputs[0].as_slice::<bool>()?, output.len());
    [(1, true), (2, false)].into_iter().try_for_each(|(operand, wanted)| {
        copy_runs(inputs[operand], output, |copy| {
            (0..count).try_for_each(|element| match runs.positions(element) {
                at if condition[at[0]] == wanted => copy(at[operand], element, 1),
                _ => Ok(pace(1)?),
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn all_three_inputs_broadcast() {
        for dtype in [DType::F32, DType::U8, DType::Complex64] {
            let cast = |values: Tensor| values.cast(dtype).unwrap();
            let inputs = [tensor(&[2, 1], [true, false]), cast(ints([1, 2])), cast(ints([9]))];
            assert_eq!(run(Select, &inputs), cast(tensor(&[2, 2], [1, 2, 9, 9])));
        }
    }
}
