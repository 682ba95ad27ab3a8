//! One row of one column.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use tenrun_graph::{Result, invalid};
use tenrun_tensor::{DType, Shape, Tensor, Variant};

use super::tensors::Conversion;
use super::texts;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// `None` for a column that was not read.
    pub array: Option<&'a dyn Array>,
    pub row: usize,
    pub decimal_comma: bool,
}

impl<'a> Value<'a> {
    fn alone(self) -> Result<ArrayRef> {
        self.array.map(|it| it.slice(self.row, 1)).ok_or_else(|| invalid!("it was not read"))
    }

    /// The elements as `dtype`, or else in their own type.
    pub fn to_tensor(self, dtype: Option<DType>, missing: &mut u64) -> Result<Tensor> {
        let mut conversion = Conversion { dtype, decimal_comma: self.decimal_comma, missing };
        let rows = conversion.all(&self.alone()?)?;
        let shape = Shape::from(&rows.shape()[1..]);
        Ok(rows.into_shape(shape)?)
    }

    pub fn to_kept(self) -> Result<Tensor> {
        if self.alone()?.logical_null_count() > 0 {
            return Ok(Tensor::scalar(Variant::default()));
        }
        let tensor = self.to_tensor(None, &mut 0)?;
        Ok(if tensor.dtype() == DType::F16 { tensor.cast(DType::F32)? } else { tensor })
    }

    /// An encoded image: bytes, or a struct that has them, as Hugging Face's datasets store it.
    pub fn bytes(self) -> Option<&'a [u8]> {
        let array = self.array.filter(|array| array.is_valid(self.row))?;
        match array.as_struct_opt() {
            Some(parts) => Self { array: Some(parts.column_by_name("bytes")?), ..self }.bytes(),
            None => {
                Some(texts::bytes_of(array).filter(|_| !array.data_type().is_string())?(self.row))
            }
        }
    }

    /// Whether a quantized input takes it as real numbers, and not as its own integers.
    pub fn is_real(self) -> bool {
        self.array.is_none_or(|array| !element_type(array.data_type()).is_integer())
    }
}

fn element_type(column: &DataType) -> &DataType {
    match column {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            element_type(item.data_type())
        }
        DataType::Dictionary(_, values) => element_type(values),
        element => element,
    }
}

/// The elements of a column of lists, and each row's place among them.
pub fn lists_of(array: &dyn Array) -> Option<(&ArrayRef, Vec<Range<usize>>)> {
    fn places<T: Copy + Into<i64>>(offsets: &[T]) -> Vec<Range<usize>> {
        offsets.windows(2).map(|ends| ends[0].into() as usize..ends[1].into() as usize).collect()
    }

    match array.data_type() {
        DataType::List(_) => {
            array.as_list_opt::<i32>().map(|it| (it.values(), places(it.offsets())))
        }
        DataType::LargeList(_) => {
            array.as_list_opt::<i64>().map(|it| (it.values(), places(it.offsets())))
        }
        &DataType::FixedSizeList(_, size) => {
            let place = |row: usize| row * size as usize..(row + 1) * size as usize;
            Some((array.as_fixed_size_list().values(), (0..array.len()).map(place).collect()))
        }
        _ => None,
    }
}

/// The column with a dictionary's values in place of its keys.
pub fn without_dictionary(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(coded) = array.as_any_dictionary_opt() else { return Ok(array.clone()) };
    arrow_select::take::take(coded.values(), coded.keys(), None).map_err(super::damaged)
}
