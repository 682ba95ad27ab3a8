//! A column's values as strings.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, TimeUnit};
use tenrun_graph::{Result, invalid};
use tenrun_tensor::{ByteString, Tensor};

use super::arrays::{ByRow, bytes_of};
use super::digest::hash_bytes;

/// The strings that are remembered, so that a category is allocated once and not for each row.
const RECENT: usize = 256;
const LONGEST_CATEGORY: usize = 64;

/// A vector in which a null is an empty string, or `None` if the type has no text.
pub fn strings(array: &dyn Array) -> Result<Option<Tensor>> {
    let mut strings = vec![ByteString::default(); array.len()];
    let nulls = array.nulls();
    let rows =
        strings.iter_mut().enumerate().filter(|(row, _)| nulls.is_none_or(|it| it.is_valid(*row)));
    if let Some(bytes_at) = bytes_of(array) {
        let mut recent = vec![ByteString::default(); RECENT.min(array.len().next_power_of_two())];
        for (row, string) in rows {
            let (bytes, slots) = (bytes_at(row), recent.len());
            let hash = if bytes.len() <= LONGEST_CATEGORY { hash_bytes(bytes) >> 32 } else { 0 };
            let known = &mut recent[hash as usize & (slots - 1)];
            if **known != *bytes {
                *known = bytes.into();
            }
            string.clone_from(known);
        }
    } else if let Some(text_at) = text_of(array) {
        for (row, string) in rows {
            *string = text_at(row).ok_or_else(|| invalid!("the date is out of range"))?.into();
        }
    } else {
        return Ok(None);
    }
    Ok(Some(strings.into()))
}

/// Decimals with all their digits, and dates and times as ISO 8601 writes them.
fn text_of(array: &dyn Array) -> Option<ByRow<'_, Option<String>>> {
    fn decimal<T: DecimalType>(array: &dyn Array) -> ByRow<'_, Option<String>> {
        Box::new(|row| Some(array.as_primitive::<T>().value_as_string(row)))
    }

    fn temporal<T>(array: &dyn Array) -> ByRow<'_, Option<String>>
    where
        T: ArrowTemporalType + ArrowPrimitiveType<Native: Into<i64>>,
        i64: From<T::Native>,
    {
        let values = array.as_primitive::<T>();
        Box::new(move |row| match values.data_type() {
            DataType::Date32 | DataType::Date64 => Some(values.value_as_date(row)?.to_string()),
            DataType::Timestamp(_, zone) => {
                // With any zone, the stored time is UTC.
                let (time, zone) =
                    (values.value_as_datetime(row)?, zone.as_ref().map_or("", |_| "Z"));
                Some(format!("{}T{}{zone}", time.date(), time.time()))
            }
            _ => Some(values.value_as_time(row)?.to_string()),
        })
    }

    Some(match array.data_type() {
        DataType::Decimal32(..) => decimal::<Decimal32Type>(array),
        DataType::Decimal64(..) => decimal::<Decimal64Type>(array),
        DataType::Decimal128(..) => decimal::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimal::<Decimal256Type>(array),
        DataType::Date32 => temporal::<Date32Type>(array),
        DataType::Date64 => temporal::<Date64Type>(array),
        DataType::Time32(TimeUnit::Second) => temporal::<Time32SecondType>(array),
        DataType::Time32(TimeUnit::Millisecond) => temporal::<Time32MillisecondType>(array),
        DataType::Time64(TimeUnit::Microsecond) => temporal::<Time64MicrosecondType>(array),
        DataType::Time64(TimeUnit::Nanosecond) => temporal::<Time64NanosecondType>(array),
        DataType::Timestamp(TimeUnit::Second, _) => temporal::<TimestampSecondType>(array),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            temporal::<TimestampMillisecondType>(array)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            temporal::<TimestampMicrosecondType>(array)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => temporal::<TimestampNanosecondType>(array),
        _ => return None,
    })
}
