//! JSON lines.

use tenrun_graph::{Result, unsupported};
use tenrun_tensor::{ByteString, DType, json};

use super::field::{Field, in_field};
use crate::json_words;

/// JSON has no such numbers.
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub struct Objects {
    /// Each name, also in quotes and with its colon.
    names: Vec<(String, String)>,
}

impl Objects {
    pub fn new(names: Vec<String>) -> Self {
        let with_key = |name: String| (name.clone(), format!("{}:", serde_json::Value::from(name)));
        Self { names: names.into_iter().map(with_key).collect() }
    }

    pub fn write_row(
        &self,
        fields: &[Field],
        to: &mut Vec<u8>,
        not_finite: &mut u64,
    ) -> Result<()> {
        to.push(b'{');
        for (at, ((name, key), &field)) in self.names.iter().zip(fields).enumerate() {
            to.extend((at > 0).then_some(b','));
            to.extend_from_slice(key.as_bytes());
            let start = to.len();
            write_value(field, to).map_err(|error| in_field(error, name))?;
            if field.dtype() != DType::String && memchr::memchr2(b'N', b'I', &to[start..]).is_some()
            {
                let (valid, count) = json_words::replace(&to[start..], &NOT_FINITE, "null");
                to.splice(start.., valid);
                *not_finite += count;
            }
        }
        to.extend_from_slice(b"}\n");
        Ok(())
    }
}

fn write_value(field: Field, to: &mut Vec<u8>) -> Result<()> {
    if field.has_numbers() && field.len() > 0 {
        return write_block(field, field.shape, 0, to);
    }
    if field.dtype() == DType::String
        && field.elements::<ByteString>()?.iter().any(|it| it.to_str().is_err())
    {
        return Err(unsupported!(
            "it is not UTF-8 text, which only Parquet, Arrow and recordio-protobuf can hold"
        ));
    }
    Ok(json::write(to, &field.to_tensor()?)?)
}

/// Writes the `index`th block of shape `axes`.
fn write_block(field: Field, axes: &[usize], index: usize, to: &mut Vec<u8>) -> Result<()> {
    let Some((&size, inner)) = axes.split_first() else {
        return field.write_numbers(0..1, b',', to);
    };
    to.push(b'[');
    if inner.is_empty() {
        field.write_numbers(index * size..(index + 1) * size, b',', to)?;
    } else {
        for row in 0..size {
            to.extend((row > 0).then_some(b','));
            write_block(field, inner, index * size + row, to)?;
        }
    }
    to.push(b']');
    Ok(())
}
