//! A record of any format, as named features.

mod column;
mod feature;
mod json_line;
mod payload;
mod plain;
mod varints;

use std::borrow::Cow;

pub use column::Column;
pub use feature::Feature;
use feature::Features;
use tenrun_graph::{Result, ensure, invalid};
use tenrun_recordio::payload::PayloadKind;
use tenrun_tensor::{DType, Tensor};

use crate::cell::{Cell, Cells};
use crate::chunk::Chunk;
use crate::names::{Key, VALUES, is_index_column, plain_name, shorten};
use crate::origin::Encoding;

#[derive(Default)]
pub struct Record<'a> {
    /// A table's are in the order of its columns, and any other's are sorted by name.
    features: Features<'a>,
    encoding: Option<&'a Encoding>,
}

impl<'a> Record<'a> {
    /// Becomes the chunk's record at `index`, in the memory of the last one.
    pub fn decode(&mut self, chunk: &'a Chunk, index: usize) -> Result<()> {
        let features = &mut self.features;
        features.clear();
        #[cfg(feature = "parquet")]
        if let Some(block) = &chunk.block {
            self.encoding = Some(&block.origin.encoding);
            features.extend(block.row(index).map(|(name, it)| (name.into(), Feature::Arrow(it))));
            return Ok(());
        }
        let (encoding, bytes) = chunk.record(index)?;
        self.encoding = Some(encoding);
        match encoding {
            Encoding::Payload(kind) => payload::decode(*kind, bytes, features)?,
            Encoding::JsonLine => json_line::decode(bytes, features)?,
            Encoding::TextLine => {
                // A shard reads the file's bytes as they are, its mark included.
                let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
                ensure!(
                    !bytes.contains(&b'\r'),
                    "it is unclear whether a carriage return ends a line; save the file with line feeds"
                );
                features.push(("text".into(), Feature::Cell(Cell { bytes, decimal_comma: false })));
            }
            Encoding::Table { columns, decimal_comma } => {
                let cell = |bytes| Feature::Cell(Cell { bytes, decimal_comma: *decimal_comma });
                features.extend(columns.iter().map(Cow::from).zip(Cells(bytes).of_row().map(cell)));
                return Ok(());
            }
            Encoding::Array { dtype: DType::String, shape } => {
                let strings = Tensor::from_strings(Cells(bytes)).into_shape(shape)?;
                features.push((VALUES.into(), Feature::Tensor(strings)));
            }
            &Encoding::Array { dtype, ref shape } => {
                features
                    .push((VALUES.into(), Feature::Numbers { dtype, bytes, shape: Some(shape) }));
            }
            Encoding::Image { name } => {
                features.push(("file".into(), Feature::Bytes(name.as_bytes())));
                features.push(("image".into(), Feature::Bytes(bytes)));
            }
        }
        features.sort_by(|(first, _), (second, _)| first.cmp(second));
        Ok(())
    }

    pub fn get(&self, key: &Key) -> Result<&Feature<'a>> {
        // Of two features with one name, the later counts, in protobuf as in JSON.
        let last =
            || self.features.partition_point(|(name, _)| **name <= *key.name).wrapping_sub(1);
        match self.features.get(key.column.unwrap_or_else(last)) {
            Some((name, feature)) if key.column.is_some() || *name == key.name => Ok(feature),
            _ => Err(invalid!("there is no {key}; the record has: {}", self.describe())),
        }
    }

    /// The key of the feature called `name`. A table's columns match whatever their case.
    pub fn key(&self, name: &str) -> Result<Option<Key>> {
        let mut found = self.keys(|it| it == name);
        if self.is_table() {
            if found.is_empty() {
                let plain = plain_name(name);
                found = self.keys(|it| plain_name(it) == plain);
            }
            ensure!(found.len() <= 1, "{} columns are named {name:?}", found.len());
        }
        Ok(found.pop())
    }

    pub fn require(&self, name: &str) -> Result<Key> {
        let missing = || invalid!("nothing is named {name:?}; the record has: {}", self.describe());
        self.key(name)?.ok_or_else(missing)
    }

    /// What a model's only input takes if nothing has its name; empty if that is not clear.
    pub fn data_besides(&self, kept: &[Key]) -> Vec<Key> {
        let is_data = |name: &str| match self.encoding {
            Some(Encoding::Payload(Some(PayloadKind::Protobuf))) => !payload::is_annotation(name),
            Some(Encoding::Payload(Some(PayloadKind::Image)) | Encoding::Image { .. }) => {
                name == "image"
            }
            _ => !is_index_column(name),
        };
        let mut keys = self.keys(is_data);
        if keys.len() > 1 {
            keys.retain(|key| !kept.contains(key));
        }
        if keys.len() == 1 || self.is_table() { keys } else { Vec::new() }
    }

    /// The features' names, for messages.
    pub fn describe(&self) -> String {
        const MOST: usize = 20;
        let names = self.features.iter().take(MOST).map(|(name, _)| format!("{:?}", shorten(name)));
        let more = self.features.len().checked_sub(MOST + 1).map(|it| format!("{} more", it + 1));
        let nothing = self.features.is_empty().then(|| "nothing".to_owned());
        Vec::from_iter(names.chain(more).chain(nothing)).join(", ")
    }

    fn keys(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Key> {
        let wanted = self.features.iter().enumerate().filter(|(_, (name, _))| is_wanted(name));
        let key = |at, name: &str| Key { name: name.into(), column: self.is_table().then_some(at) };
        wanted.map(|(at, (name, _))| key(at, name)).collect()
    }

    pub fn is_table(&self) -> bool {
        matches!(self.encoding, Some(Encoding::Table { .. }))
    }
}
