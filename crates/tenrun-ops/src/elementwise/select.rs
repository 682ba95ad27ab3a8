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

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let output = &mut outputs[0];
        let runs = Runs::new(output.shape(), [0, 1, 2].map(|input| &inputs[input].shape()[..]));
        let condition = inputs[0].as_slice::<bool>()?;
        match_types!(output.dtype(), [f32, i64], T => {
            let choices = [inputs[2].as_slice::<T>()?, inputs[1].as_slice()?];
            select(&runs, condition, choices, output.as_mut_slice()?)?;
        }, _ => {
            let count = output.len();
            for (operand, wanted) in [(1, true), (2, false)] {
                copy_runs(inputs[operand], output, |copy| {
                    (0..count).try_for_each(|element| match runs.positions(element) {
                        at if condition[at[0]] == wanted => copy(at[operand], element, 1),
                        _ => Ok(pace(1)?),
                    })
                })?;
            }
        });
        Ok(())
    }
}

fn select<T: Copy>(
    runs: &Runs<3>,
    condition: &[bool],
    choices: [&[T]; 2],
    output: &mut [T],
) -> Result<()> {
    let [condition_step, true_step, false_step] = runs.steps;
    for (run, results) in output.chunks_mut(runs.len).enumerate() {
        let [condition_start, true_start, false_start] = runs.starts(run);
        in_pieces(results, |first, results| {
            for (at, result) in (first..).zip(results) {
                let if_true = choices[1][true_start + at * true_step];
                let if_false = choices[0][false_start + at * false_step];
                *result = if condition[condition_start + at * condition_step] {
                    if_true
                } else {
                    if_false
                };
            }
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn all_three_inputs_broadcast() {
        for dtype in [DType::F32, DType::U8] {
            let cast = |values: Tensor| values.cast(dtype).unwrap();
            let inputs = [tensor(&[2, 1], [true, false]), cast(ints([1, 2])), cast(ints([9]))];
            assert_eq!(run(Select, &inputs), cast(tensor(&[2, 2], [1, 2, 9, 9])));
        }
    }
}
