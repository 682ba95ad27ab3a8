//! One row of one column.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use tenrun_graph::{Result, invalid};
use tenrun_tensor::{DType, Shape, Tensor, Variant};

use super::arrays::bytes_of;
use super::tensors::Conversion;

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
            None => Some(bytes_of(array).filter(|_| !array.data_type().is_string())?(self.row)),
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
