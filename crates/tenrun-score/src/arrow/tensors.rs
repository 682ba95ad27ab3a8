//! A column's values as a tensor.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use tenrun_graph::{Result, ensure, invalid, unsupported};
use tenrun_tensor::{ByteString, DType, Shape, Tensor};

use super::arrays::{fixed_width_bytes, lists_of, without_dictionary};
use super::texts;
use crate::cell::{Cell, require_nan};

const NUMBER_TYPES: [(DataType, DType); 11] = [
    (DataType::Float32, DType::F32),
    (DataType::Float64, DType::F64),
    (DataType::Float16, DType::F16),
    (DataType::Int64, DType::I64),
    (DataType::Int32, DType::I32),
    (DataType::Int16, DType::I16),
    (DataType::Int8, DType::I8),
    (DataType::UInt64, DType::U64),
    (DataType::UInt32, DType::U32),
    (DataType::UInt16, DType::U16),
    (DataType::UInt8, DType::U8),
];

pub fn number_type(dtype: DType) -> Option<DataType> {
    NUMBER_TYPES.iter().find(|(_, own)| *own == dtype).map(|(data_type, _)| data_type.clone())
}

pub struct Conversion<'a> {
    /// `None` for the column's own type.
    pub dtype: Option<DType>,
    pub decimal_comma: bool,
    /// Counts the nulls that are filled in.
    pub missing: &'a mut u64,
}

impl Conversion<'_> {
    /// The first axis runs over the rows, and each level of lists adds one.
    pub fn all(&mut self, array: &ArrayRef) -> Result<Tensor> {
        let array = &without_dictionary(array)?;
        if let Some((elements, places)) = lists_of(array) {
            ensure!(array.null_count() == 0, "the list is missing");
            let first = places.first().cloned().unwrap_or_default();
            ensure!(places.iter().all(|it| it.len() == first.len()), "its lists differ in length");
            let elements = self.all(&elements.slice(first.start, places.len() * first.len()))?;
            let outer = [places.len(), first.len()];
            let shape: Shape = outer.iter().chain(&elements.shape()[1..]).copied().collect();
            return Ok(elements.into_shape(shape)?);
        }
        let numbers = match array.data_type() {
            DataType::Boolean => Tensor::from(Vec::from_iter(array.as_boolean().values())),
            DataType::Null => Tensor::zeros(self.dtype.unwrap_or(DType::F64), [array.len()])?,
            own => {
                match (NUMBER_TYPES.iter().find(|(it, _)| it == own), fixed_width_bytes(array)) {
                    (Some(&(_, dtype)), Some(bytes)) => {
                        Tensor::from_bytes(dtype, [array.len()], &bytes)?
                    }
                    _ => return self.texts(array),
                }
            }
        };
        self.numbers(numbers, array.logical_nulls().filter(|nulls| nulls.null_count() > 0))
    }

    fn numbers(&mut self, mut numbers: Tensor, nulls: Option<NullBuffer>) -> Result<Tensor> {
        let (own, dtype) = (numbers.dtype(), self.dtype.unwrap_or(numbers.dtype()));
        ensure!(
            dtype != DType::String || own == dtype,
            "it holds {own} numbers, and the input takes strings"
        );
        *self.missing += nulls.as_ref().map_or(0, NullBuffer::null_count) as u64;
        if let Some(nulls) = nulls.filter(|_| dtype != DType::String) {
            require_nan(dtype)?;
            numbers = numbers.cast(DType::F64)?;
            let values = numbers.as_mut_slice::<f64>()?;
            (!nulls.inner()).set_indices().for_each(|row| values[row] = f64::NAN);
        }
        // `convert_to` looks at each element through its most general form, which is slow.
        let own = numbers.dtype();
        let always_fits = match dtype {
            DType::F32 if own == DType::F64 => {
                let is_too_large = |it: &f64| it.abs() > f32::MAX.into() && it.is_finite();
                !numbers.as_slice()?.iter().fold(false, |found, it| found | is_too_large(it))
            }
            DType::F32 | DType::F64 => true,
            DType::I64 => own.is_integer() && own != DType::U64,
            _ => false,
        };
        Ok(match always_fits {
            true => numbers.cast(dtype)?,
            // An integer rounds to a float, as its text in a CSV file would.
            false if dtype.is_float() => numbers.cast(DType::F64)?.convert_to(dtype)?,
            false => numbers.convert_to(dtype)?,
        })
    }

    /// Strings and bytes, and the dates and decimals that tensors can only hold as text.
    fn texts(&mut self, array: &ArrayRef) -> Result<Tensor> {
        const ADVICE: &str = "can only be kept, and only in Parquet or Arrow";
        let strings = texts::strings(array)?.ok_or_else(|| {
            unsupported!("its type, {:.80}, {ADVICE}", array.data_type().to_string())
        })?;
        ensure!(
            self.dtype.is_some() || array.null_count() == 0,
            "a list with null strings {ADVICE}"
        );
        let Some(dtype) = self.dtype.filter(|&dtype| dtype != DType::String) else {
            *self.missing += array.null_count() as u64;
            return Ok(strings);
        };
        let own = array.data_type();
        if !own.is_string() && !own.is_numeric() && array.null_count() < array.len() {
            return Err(invalid!("it holds {own}, and the input takes {dtype}"));
        }
        let mut bytes = Vec::new();
        for text in strings.as_slice::<ByteString>()? {
            let cell = Cell { bytes: text, decimal_comma: self.decimal_comma && own.is_string() };
            match dtype {
                DType::F32 => bytes.extend(cell.to_f32(self.missing)?.to_le_bytes()),
                _ => bytes.extend_from_slice(cell.to_tensor(dtype, self.missing)?.as_bytes()?),
            }
        }
        Ok(Tensor::from_bytes(dtype, [array.len()], &bytes)?)
    }
}
