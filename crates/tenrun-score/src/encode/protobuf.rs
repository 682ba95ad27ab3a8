//! recordio-protobuf, laid out as SageMaker's own algorithms answer.

use tenrun_graph::{Result, invalid};
use tenrun_recordio::payload::{ProtobufRecord, ProtobufValue};
use tenrun_recordio::{Framing, Multipart, Writer};
use tenrun_tensor::{ByteString, DType, Tensor, Variant};

use super::field::Field;

pub struct Records {
    pub names: Vec<String>,
    /// How many of the names are of kept features.
    pub kept: usize,
}

impl Records {
    pub fn write_row(&self, fields: &[Field], to: &mut Vec<u8>) -> Result<()> {
        let mut record = ProtobufRecord::default();
        for (at, (name, field)) in self.names.iter().zip(fields).enumerate() {
            if field.variant().is_some_and(Variant::is_empty) {
                continue;
            }
            let tensor = field.values().to_tensor()?;
            let uid = tensor.item::<ByteString>().ok().and_then(|it| it.to_str().ok());
            match uid.filter(|_| at < self.kept && name == "uid") {
                Some(uid) => record.uid = Some(uid.into()),
                None if at < self.kept => _ = record.features.insert(name.clone(), value(tensor)),
                None => _ = record.label.insert(name.clone(), value(tensor)),
            }
        }
        let payload = record.encode().map_err(|error| invalid!("cannot write the row: {error}"))?;
        let mut writer = Writer::new(to, Framing::RecordIo).multipart(Multipart::Concat);
        let written = writer.write_record(&payload).and_then(|_| writer.finish());
        written.map(drop).map_err(|error| invalid!("{}", error.kind()))
    }
}

fn value(values: Tensor) -> ProtobufValue {
    match values.dtype() {
        DType::String => ProtobufValue::Bytes { values, content_type: None },
        _ => values.into(),
    }
}
