//! Hash tables from strings or integers to elements of any type.

use std::collections::HashMap;
use std::sync::Arc;

use tenrun_graph::StateId;
use tenrun_tensor::{Budget, ByteString, Reservation, Variant, VariantValue};

use crate::support::*;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Integer(i64),
    Text(ByteString),
}

#[derive(Clone)]
struct Table {
    positions: HashMap<Key, usize>,
    values: Tensor,
    has_text_keys: bool,
    _counted: Arc<Reservation>,
}

impl VariantValue for Table {}

fn check_keys(keys: &Fact) -> Result<()> {
    let fits = matches!(keys.dtype, DType::String | DType::I32 | DType::I64);
    ensure!(fits, "a table's keys must be strings, int32 or int64, not {keys}");
    Ok(())
}

fn key_at(keys: &Tensor, at: usize) -> Result<Key> {
    let key = match keys.dtype() {
        DType::String => Key::Text(keys.as_slice::<ByteString>()?[at].clone()),
        _ => Key::Integer(Indices::of(keys)?.get(at)),
    };
    pace(if let Key::Text(text) = &key { 8 + text.len() } else { 8 })?;
    Ok(key)
}

/// Takes `[keys, values]`, fills a table with them, and gives nothing. A key's last value wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableImport {
    /// The table.
    pub state: StateId,
    /// Whether a table that is already filled is filled anew; otherwise it stays as it is.
    pub replaces: bool,
}

impl Operator for TableImport {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [keys, values] = inputs.exactly()?;
        check_keys(keys)?;
        ensure!(
            keys.element_count().may_equal(values.element_count()),
            "{values} is not one value for each of the keys {keys}"
        );
        Ok(Vec::new())
    }

    fn evaluate(&self, inputs: &[&Tensor], _: &mut [Tensor], context: &mut Context) -> Result<()> {
        let (state, keys) = (context.state(self.state), inputs[0]);
        if self.replaces || state.is_empty() {
            // A hash map keeps up to twice as many buckets as entries.
            let counted =
                Budget::reserve(keys.len().saturating_mul(2 * size_of::<(Key, usize)>()))?;
            #[allow(clippy::mutable_key_type, reason = "a string's reservation is not hashed")]
            let positions =
                (0..keys.len()).map(|at| Ok((key_at(keys, at)?, at))).collect::<Result<_>>()?;
            let has_text_keys = keys.dtype() == DType::String;
            *state = Variant::new(Table {
                positions,
                values: inputs[1].clone(),
                has_text_keys,
                _counted: counted.into(),
            });
        }
        Ok(())
    }

    stateful!();
}

/// Takes `[keys, default]`, and gives each key's value, or the default for one that is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableFind {
    /// The table.
    pub state: StateId,
}

impl Operator for TableFind {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [keys, default] = inputs.exactly()?;
        check_keys(keys)?;
        ensure!(
            default.element_count().may_equal(1),
            "a table's default must be one element, not {default}"
        );
        Ok(vec![keys.with_dtype(default.dtype)])
    }

    fn reach(&self, _: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        axis.kept_if(true)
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
        let (keys, default, to) = (inputs[0], inputs[1], View::whole(inputs[0].shape()));
        copy_view(
            &context.cpu(),
            default,
            &View::broadcast(&Shape::default(), &to.shape),
            &mut outputs[0],
            &to,
        )?;
        let Some(table) = context.state(self.state).get::<Table>() else { return Ok(()) };
        let fits = table.values.dtype() == default.dtype()
            && table.has_text_keys == (keys.dtype() == DType::String);
        ensure!(fits, "the table does not map {} to {}", keys.dtype(), default.dtype());
        copy_runs(&table.values, &mut outputs[0], |copy| {
            for at in 0..keys.len() {
                if let Some(&position) = table.positions.get(&key_at(keys, at)?) {
                    copy(position, at, 1)?;
                }
            }
            Ok(())
        })
    }

    stateful!();
}

/// The number of keys in a table, as an `int64` scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableSize {
    /// The table.
    pub state: StateId,
}

impl Operator for TableSize {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        inputs.exactly::<0>()?;
        Ok(vec![Fact::scalar(DType::I64)])
    }

    fn only_reads_state(&self) -> bool {
        true
    }

    fn evaluate(&self, _: &[&Tensor], outputs: &mut [Tensor], context: &mut Context) -> Result<()> {
        let size =
            context.state(self.state).get::<Table>().map_or(0, |table| table.positions.len());
        outputs[0].as_mut_slice()?.fill(size as i64);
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
    fn missing_keys_get_the_default() {
        let (state, context) = (Builder::new().new_state(), &mut Context::serial());
        let (import, find) = (TableImport { state, replaces: false }, TableFind { state });
        evaluate(&import, &[&Tensor::from_strings(["a", "b"]), &ints([1, 2])], context).unwrap();
        evaluate(&import, &[&Tensor::from_strings(["c"]), &ints([3])], context).unwrap();
        let found = evaluate(&find, &[&Tensor::from_strings(["b", "c"]), &ints([-1])], context);
        assert_eq!(found.unwrap(), [ints([2, -1])]);
        assert_eq!(evaluate(&TableSize { state }, &[], context).unwrap(), [Tensor::scalar(2i64)]);
        let error = evaluate(&find, &[&ints([0]), &ints([-1])], context).unwrap_err();
        assert_eq!(error.to_string(), "the table does not map int64 to int64");
    }
}
