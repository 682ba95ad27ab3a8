//! One view of the many types that Arrow has for strings, numbers, lists and categories.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use tenrun_graph::Result;

pub type ByRow<'a, T> = Box<dyn Fn(usize) -> T + 'a>;

/// Each row's bytes, in a column of strings or bytes.
pub fn bytes_of(array: &dyn Array) -> Option<ByRow<'_, &[u8]>> {
    macro_rules! by_row {
        ($typed:expr) => {{
            let typed = $typed;
            Some(Box::new(move |row| typed.value(row).as_ref()))
        }};
    }
    match array.data_type() {
        DataType::Utf8 => by_row!(array.as_string::<i32>()),
        DataType::LargeUtf8 => by_row!(array.as_string::<i64>()),
        DataType::Utf8View => by_row!(array.as_string_view()),
        DataType::Binary => by_row!(array.as_binary::<i32>()),
        DataType::LargeBinary => by_row!(array.as_binary::<i64>()),
        DataType::BinaryView => by_row!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => by_row!(array.as_fixed_size_binary()),
        _ => None,
    }
}

/// The bytes of a column whose values all have one size, such as numbers or dates.
pub fn fixed_width_bytes(array: &dyn Array) -> Option<Buffer> {
    let (size, data) = (array.data_type().primitive_width()?, array.to_data());
    Some(data.buffers().first()?.slice_with_length(data.offset() * size, data.len() * size))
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
