use crate::support::*;

/// Takes a `float32` matrix of costs, and gives a cheap path from its first element to its last, as
/// `int32[2, steps]`: the rows, and then the columns. Each step goes down, right or both.
///
/// As in Whisper, a cell is entered from the left unless one other way is cheaper than both others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeWarp;

/// The bits that say how a cell was entered.
const DOWN: u8 = 1;
const RIGHT: u8 = 2;

/// Fills `moves`. `totals` holds the cost of reaching each cell of one row.
fn find_moves(costs: &[f32], totals: &mut [f32], moves: &mut [u8]) -> Result<()> {
    let columns = totals.len();
    totals.fill(f32::INFINITY);
    for (row, (costs, moves)) in costs.chunks(columns).zip(moves.chunks_mut(columns)).enumerate() {
        let (mut diagonal, mut left) = (if row == 0 { 0.0 } else { f32::INFINITY }, f32::INFINITY);
        for ((cost, way), total) in costs.iter().zip(moves).zip(&mut *totals) {
            pace(2)?;
            let above = *total;
            (*way, left) = if diagonal < above && diagonal < left {
                (DOWN | RIGHT, diagonal + cost)
            } else if above < diagonal && above < left {
                (DOWN, above + cost)
            } else {
                (RIGHT, left + cost)
            };
            (diagonal, *total) = (above, left);
        }
    }
    Ok(())
}

impl Operator for TimeWarp {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [costs] = inputs.exactly()?;
        let mut sizes = costs.dims_of_rank::<2>("the costs")?.into_iter().filter_map(Dim::known);
        let fits = sizes.all(|size| i32::try_from(size).is_ok_and(|size| size > 0));
        ensure!(costs.dtype == DType::F32 && fits, "cannot find a path through {costs}");
        Ok(vec![Fact::new(DType::I32, [Dim::Known(2), Dim::Unknown])])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (rows, columns) = (inputs[0].shape()[0], inputs[0].shape()[1]);
        let mut totals = context.allocate(DType::F32, &[columns].into())?;
        let mut moves = context.allocate(DType::U8, inputs[0].shape())?;
        find_moves(inputs[0].as_slice()?, totals.as_mut_slice()?, moves.as_mut_slice()?)?;
        let ways = moves.as_slice::<u8>()?;
        let backwards = std::iter::successors(Some([rows - 1, columns - 1]), |&[row, column]| {
            let way = ways[row * columns + column];
            let [up, back] = [DOWN, RIGHT].map(|bit| usize::from(way & bit != 0));
            Some([row.checked_sub(up)?, column.checked_sub(back)?])
        });
        let steps = backwards.clone().try_fold(0, |steps, _| pace(1).map(|()| steps + 1))?;
        outputs[0] = context.allocate(DType::I32, &[2, steps].into())?;
        let path = outputs[0].as_mut_slice::<i32>()?;
        for (step, [row, column]) in (0..steps).rev().zip(backwards) {
            pace(1)?;
            (path[step], path[steps + step]) = (row as i32, column as i32);
        }
        context.recycle(totals);
        context.recycle(moves);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::*;

    #[test]
    fn the_path_follows_the_valley() {
        let costs = tensor(&[3, 3], [1f32, 1.0, 9.0, 9.0, 8.0, 1.0, 9.0, 9.0, 1.0]);
        assert_eq!(run(TimeWarp, &[costs]), tensor(&[2, 4], [0, 0, 1, 2, 0, 1, 2, 2]));
        assert_eq!(
            refusal(TimeWarp, &[counting(&[0, 2])]),
            "cannot find a path through float32[0, 2]"
        );
    }
}
