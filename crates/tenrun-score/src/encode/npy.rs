//! An npy file that grows by rows.

use tenrun_graph::{Result, unsupported};
use tenrun_tensor::DType;
use tenrun_tensor::npy::{self, RowMember};

use super::field::{Field, in_field};

#[derive(Default)]
pub struct Array {
    members: Vec<Member>,
}

struct Member {
    stored: RowMember,
    dtype: DType,
}

impl Array {
    pub fn new(names: Vec<String>, first: &[Field]) -> Result<Self> {
        let member = |(name, field): (String, &Field)| {
            let (dtype, shape) = (field.values().dtype(), field.values().shape.into());
            let type_code = type_code(dtype).map_err(|error| in_field(error, &name))?;
            Ok(Member { stored: RowMember { name, type_code, shape }, dtype })
        };
        Ok(Self { members: names.into_iter().zip(first).map(member).collect::<Result<_>>()? })
    }

    /// Its length does not depend on `rows`, so it can be written again at the end.
    pub fn header(&self, rows: u64) -> Result<Vec<u8>> {
        let members = Vec::from_iter(self.members.iter().map(|member| &member.stored));
        Ok(npy::growing_header(&members, rows)?)
    }

    pub fn write_row(&self, fields: &[Field], to: &mut Vec<u8>) -> Result<()> {
        let mut pairs = self.members.iter().zip(fields);
        pairs.try_for_each(|(it, field)| {
            it.write(field.values(), to).map_err(|error| in_field(error, &it.stored.name))
        })
    }
}

impl Member {
    fn write(&self, field: Field, to: &mut Vec<u8>) -> Result<()> {
        field.require_shape(&self.stored.shape)?;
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
