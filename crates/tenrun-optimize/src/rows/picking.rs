//! Follows the rows through a gather whose indices are computed from shapes.
//!
//! Exported transformers read their mask as `mask[arange(rows), ..]`, which reaches along the rows
//! and still leaves each where it was. Gathering labels in place of the data shows that.

use tenrun_graph::{Context, Role, evaluate};
use tenrun_tensor::Tensor;

use super::step::{LARGEST_COMPUTED, Step};
use super::traced::{Place, Side, Traced};

impl<'a> Step<'_, 'a> {
    /// Where the rows are, if they come one after another, each with what its single call picks.
    pub fn place_of_picks(&self, output: &Traced) -> Option<Place<'a>> {
        let (x, rows) = (self.inputs.first()?, self.batch.rows);
        let Place::Rows { run: run @ 1.. } = x.place else { return None };
        let is_small = |it: &Traced| {
            it.together.fact.element_count().known().is_some_and(|count| count <= LARGEST_COMPUTED)
        };
        (self.operator.role() == Role::Selects && is_small(x) && is_small(output)).then_some(())?;
        // A label is an element's position among those of its row, and then the row's number.
        let picks = |side: for<'t> fn(&'t Traced) -> &'t Side, count: usize| {
            let label = |at: usize| (at / run / count * run + at % run) * rows + at / run % count;
            let labels = Tensor::from_fn(side(x).fact.shape()?, |at| label(at) as i64).ok()?;
            let others = self.inputs[1..].iter().map(|it| side(it).value.as_ref());
            let inputs = [Some(&labels)].into_iter().chain(others).collect::<Option<Vec<_>>>()?;
            let outputs = evaluate(self.operator, &inputs, &mut Context::serial()).ok()?;
            let [picked] = &outputs[..] else { return None };
            picked.cast_to_vec::<i64>().ok()
        };
        let together = picks(|it| &it.together, rows)?;
        let alone = picks(|it| &it.alone, self.batch.rows_alone)?;
        let run = alone.len() / self.batch.rows_alone;
        let expected = (0..rows as i64).flat_map(|row| alone[..run].iter().map(move |it| it + row));
        let is_own = alone[..run].iter().all(|label| label % rows as i64 == 0);
        (is_own && together.into_iter().eq(expected)).then_some(Place::Rows { run })
    }
}
