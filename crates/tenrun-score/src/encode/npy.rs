//! An npy file that grows by rows.

use tenrun_graph::{Result, invalid, unsupported};
use tenrun_tensor::{DType, Shape, npy};

use super::field::{Field, in_field};

#[derive(Default)]
pub struct Array {
    members: Vec<Member>,
}

struct Member {
    name: String,
    dtype: DType,
    /// Such as `<f4`.
    type_code: &'static str,
    shape: Shape,
}

impl Array {
    pub fn new(names: Vec<String>, first: &[Field]) -> Result<Self> {
        let member = |(name, field): (String, &Field)| {
            let (dtype, shape) = (field.values().dtype(), field.values().shape.into());
            let type_code = type_code(dtype).map_err(|error| in_field(error, &name))?;
            Ok(Member { name, dtype, type_code, shape })
        };
        Ok(Self { members: names.into_iter().zip(first).map(member).collect::<Result<_>>()? })
    }

    /// Its length does not depend on `rows`, so it can be written again at the end.
    pub fn header(&self, rows: u64) -> Result<Vec<u8>> {
        const PREAMBLE: &[u8] = b"\x93NUMPY\x01\x00";
        let (description, row_sizes) = match &self.members[..] {
            [] => ("'<f4'".to_owned(), String::new()),
            [only] => (format!("'{}'", only.type_code), sizes(&only.shape)),
            members => (
                format!("[{}]", String::from_iter(members.iter().map(Member::describe))),
                String::new(),
            ),
        };
        let text = |rows: u64| {
            format!(
                "{{'descr': {description}, 'fortran_order': False, 'shape': ({rows}, {row_sizes}), }}"
            )
        };
        let start = PREAMBLE.len() + size_of::<u16>();
        let length = (start + text(u64::MAX).len() + 1).next_multiple_of(64) - start;
        let stored =
            u16::try_from(length).map_err(|_| invalid!("the names are too long for npy"))?;
        let padded = format!("{:width$}\n", text(rows), width = length - 1);
        Ok([PREAMBLE, &stored.to_le_bytes(), padded.as_bytes()].concat())
    }

    pub fn write_row(&self, fields: &[Field], to: &mut Vec<u8>) -> Result<()> {
        let mut pairs = self.members.iter().zip(fields);
        pairs.try_for_each(|(it, field)| {
            it.write(field.values(), to).map_err(|error| in_field(error, &it.name))
        })
    }
}

impl Member {
    /// An entry of a structured type. The header is ASCII, and Python reads the escapes.
    fn describe(&self) -> String {
        let escape = |letter: char| match letter.is_ascii_alphanumeric() || letter == '_' {
            true => letter.to_string(),
            false => format!("\\U{:08x}", u32::from(letter)),
        };
        let name = String::from_iter(self.name.chars().map(escape));
        format!("('{name}', '{}', ({})), ", self.type_code, sizes(&self.shape))
    }

    fn write(&self, field: Field, to: &mut Vec<u8>) -> Result<()> {
        field.require_shape(&self.shape)?;
        match field.dtype() == self.dtype {
            true => to.extend_from_slice(field.bytes()?),
            false => to.extend_from_slice(field.to_tensor()?.convert_to(self.dtype)?.as_bytes()?),
        }
        Ok(())
    }
}

fn type_code(dtype: DType) -> Result<&'static str> {
    npy::type_code(dtype)
        .ok_or_else(|| unsupported!("npy rows hold only numbers; write JSON lines or CSV"))
}

fn sizes(shape: &[usize]) -> String {
    shape.iter().map(|size| format!("{size}, ")).collect()
}
