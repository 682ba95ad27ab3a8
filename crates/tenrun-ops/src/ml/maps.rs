//! Between tensors and maps.

use tenrun_graph::Content;
use tenrun_tensor::{TensorList, TensorMap, try_with_capacity};

use crate::support::*;

/// Makes a list with a map for each row of a `float32` matrix.
#[derive(Clone, Debug)]
pub struct ZipMaps {
    /// A vector with the key of each column.
    pub keys: Tensor,
}

impl ZipMaps {
    /// Puts new values in an earlier result, if it has as many maps. Whatever is shared is copied.
    fn refill(&self, mut list: Tensor, values: &[f32]) -> Option<Tensor> {
        let maps = &mut list.as_variant_mut::<TensorList>().ok()?.tensors;
        (!values.is_empty() && maps.len() * self.keys.len() == values.len()).then_some(())?;
        for (map, row) in maps.iter_mut().zip(values.chunks(self.keys.len())) {
            pace(8 + row.len()).ok()?;
            let TensorMap { keys, values } = map.as_variant_mut().ok()?;
            (values.shape()[..] == [row.len()]).then_some(())?;
            values.as_mut_slice().ok()?.copy_from_slice(row);
            keys.clone_from(&self.keys);
        }
        Some(list)
    }
}

impl Operator for ZipMaps {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [x] = inputs.exactly()?;
        let ([_, columns], count) = (x.dims_of_rank("the input")?, self.keys.len());
        let fits = x.dtype == DType::F32 && columns.may_equal(count);
        ensure!(fits, "{count} keys need as many columns of float32, but the input is {x}");
        let map = Fact::holding(Content::Map { key: self.keys.dtype(), value: x.dtype });
        Ok(vec![Fact::holding(Content::List(map))])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        let (values, rows, columns) =
            (inputs[0].as_slice::<f32>()?, inputs[0].shape()[0], self.keys.len());
        if let Some(list) = context.take_spare_maps().and_then(|list| self.refill(list, values)) {
            outputs[0] = list;
            return Ok(());
        }
        let mut maps = try_with_capacity(rows)?;
        for row in 0..rows {
            let row = Tensor::from_fn([columns], |column| values[row * columns + column])?;
            maps.push(Tensor::from_variant(TensorMap::new(self.keys.clone(), row)?));
        }
        outputs[0] = Tensor::from_variant(TensorList::new(DType::Variant, maps));
        Ok(())
    }
}

/// Gives the keys and the values of a map, as two vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapEntries {
    /// The type of the keys.
    pub key: DType,
    /// The type of the values.
    pub value: DType,
}

impl Operator for MapEntries {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let [map] = inputs.exactly()?;
        ensure!(map.dtype == DType::Variant, "takes a map, not {map}");
        Ok(vec![Fact::ranked(self.key, Some(1)), Fact::ranked(self.value, Some(1))])
    }

    fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
        let TensorMap { keys, values } = inputs[0].as_variant()?;
        outputs[0] = keys.convert_to(self.key)?.into_shape([keys.len()])?;
        outputs[1] = values.convert_to(self.value)?.into_shape([keys.len()])?;
        Ok(())
    }
}
