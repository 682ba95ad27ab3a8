//! The parts of TFLite's schema that tenrun reads. Numbers are positions of fields in their table.

mod builtins;
pub mod options;
mod tensor;

use std::collections::{HashMap, HashSet};

use tenrun_graph::{Result, Signature, ensure, invalid, unsupported};
use tenrun_io::{Blob, ModelFile};

pub use self::tensor::{Blocks, TensorInfo};
use crate::flatbuffer::{FlatBuffer, Table};

/// The only version that has been published since 2017.
pub const VERSION: u32 = 3;

/// A model whose indices of tensors, buffers and operator codes are all in range.
pub struct Model<'a> {
    pub description: String,
    pub codes: Vec<Code>,
    pub subgraphs: Vec<Subgraph<'a>>,
    pub buffers: Vec<Blob>,
    pub signatures: Vec<SignatureDef>,
    /// If not, the one signature is implied by the first subgraph.
    pub declares_signatures: bool,
    pub metadata: Vec<(String, Blob)>,
}

/// A kind of operator.
pub struct Code {
    pub name: String,
    pub version: u32,
    pub is_custom: bool,
}

pub struct Subgraph<'a> {
    pub tensors: Vec<TensorInfo<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'a>>,
}

pub struct Operator<'a> {
    pub code: usize,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// Tensors that carry only the quantization of an integer LSTM's inner values.
    pub intermediates: Vec<usize>,
    /// The options' number in their union, and their table.
    options: Option<(u16, Table<'a>)>,
    pub custom_options: Blob,
}

/// A subgraph, with public names for its inputs and outputs.
pub struct SignatureDef {
    pub key: String,
    pub subgraph: usize,
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

impl<'a> Model<'a> {
    pub fn read(flatbuffer: &'a FlatBuffer, file: &ModelFile) -> Result<Self> {
        let root = flatbuffer.root()?;
        let version: u32 = root.get(0)?;
        if version != VERSION {
            return Err(unsupported!("the schema has version {version}, not {VERSION}"));
        }
        let codes = root.each(1, Code::read)?;
        let mut buffers = root.each(4, |buffer| stored_bytes(buffer, [0, 1, 2], file.blob()))?;
        let metadata = root.each(6, |entry| {
            Ok((entry.get(0)?, buffers[checked(entry.get(1)?, "buffer", buffers.len())?].clone()))
        })?;
        // A tensor without data names buffer 0, which some writers leave out.
        buffers.resize(buffers.len().max(1), Blob::default());
        let subgraphs = root.each(2, |it| Subgraph::read(it, &codes, &buffers, file.blob()))?;
        ensure!(!subgraphs.is_empty(), "the model has no subgraph");
        let mut signatures = root.each(7, |it| SignatureDef::read(it, &subgraphs))?;
        let declares_signatures = !signatures.is_empty();
        if !declares_signatures {
            signatures.push(SignatureDef::implied(&subgraphs[0]));
        }
        for signature in &signatures {
            // Each signature gets copies of its tensors' names.
            let tensors = &subgraphs[signature.subgraph].tensors;
            let ports = signature.inputs.iter().chain(&signature.outputs).map(|it| &tensors[it.1]);
            flatbuffer.unfold(tensors.iter().chain(ports).map(|it| it.name.len() + 1).sum())?;
        }
        let description = root.get(3)?;
        Ok(Self {
            description,
            codes,
            subgraphs,
            buffers,
            signatures,
            declares_signatures,
            metadata,
        })
    }

    pub fn subgraph(&self, index: usize) -> Result<&Subgraph<'a>> {
        Ok(&self.subgraphs[checked(index, "subgraph", self.subgraphs.len())?])
    }

    /// The operators of all subgraphs.
    pub fn operators(&self) -> impl Iterator<Item = &Operator<'a>> {
        self.subgraphs.iter().flat_map(|subgraph| &subgraph.operators)
    }
}

impl Code {
    fn read(table: Table) -> Result<Self> {
        // Old files have only the 8-bit field, and new ones put 127 there for larger codes.
        let number = usize::from(table.get::<u8>(0)?).max(table.get(3)?);
        let (name, is_custom) = match builtins::name(number) {
            Some("CUSTOM") => (table.get(1)?, true),
            Some(name) => (name.into(), false),
            None => (format!("builtin {number}"), false),
        };
        Ok(Self { name, version: table.optional(2)?.unwrap_or(1), is_custom })
    }
}

impl<'a> Subgraph<'a> {
    fn read(table: Table<'a>, codes: &[Code], buffers: &[Blob], file: &Blob) -> Result<Self> {
        let tensors = TensorInfo::read_all(table, buffers.len())?;
        let count = tensors.len();
        Ok(Self {
            tensors,
            inputs: tensor_indices(table, 1, count)?,
            outputs: tensor_indices(table, 2, count)?,
            operators: table.each(3, |it| Operator::read(it, codes.len(), count, file))?,
        })
    }
}

impl<'a> Operator<'a> {
    /// Options of another kind count as absent, as they do for LiteRT.
    pub fn options<O: options::Options>(&self) -> Result<O> {
        O::read(self.options.filter(|it| it.0 == O::NUMBER).map(|it| it.1))
    }

    fn read(table: Table<'a>, codes: usize, tensors: usize, file: &Blob) -> Result<Self> {
        let input = |index: i32| (index != -1).then(|| checked(index as usize, "tensor", tensors));
        let inputs = table.get::<Vec<i32>>(1)?.into_iter().map(|index| input(index).transpose());
        let options = match (table.get::<u8>(3)?, table.get::<u8>(11)?) {
            (0, second) => table.optional(12)?.map(|it| (options::SECOND + u16::from(second), it)),
            (first, _) => table.optional(4)?.map(|it| (first.into(), it)),
        };
        Ok(Self {
            code: checked(table.get(0)?, "operator code", codes)?,
            inputs: inputs.collect::<Result<_>>()?,
            outputs: tensor_indices(table, 2, tensors)?,
            intermediates: tensor_indices(table, 8, tensors)?,
            options,
            custom_options: stored_bytes(table, [5, 9, 10], file)?,
        })
    }
}

impl SignatureDef {
    fn read(table: Table, subgraphs: &[Subgraph]) -> Result<Self> {
        let subgraph = checked(table.get(4)?, "subgraph", subgraphs.len())?;
        let count = subgraphs[subgraph].tensors.len();
        let alias = |entry: Table| Ok((entry.get(0)?, checked(entry.get(1)?, "tensor", count)?));
        let (mut inputs, mut outputs) = (table.each(0, alias)?, table.each(1, alias)?);
        // Callers who go by position expect the subgraph's order, and not the aliases'.
        let Subgraph { inputs: taken, outputs: given, .. } = &subgraphs[subgraph];
        for (aliases, order) in [(&mut inputs, taken), (&mut outputs, given)] {
            let positions: HashMap<_, _> = order.iter().copied().zip(0usize..).collect();
            aliases.sort_by_key(|(_, tensor)| positions.get(tensor).copied());
        }
        Ok(Self { key: table.get(2)?, subgraph, inputs, outputs })
    }

    /// The main subgraph under its tensors' names, or under numbers where those are ambiguous.
    fn implied(main: &Subgraph) -> Self {
        let named = |indices: &[usize], role: &str| {
            let name = |&index: &usize| &main.tensors[index].name;
            let mut seen = HashSet::new();
            let are_distinct = indices.iter().map(name).all(|it| !it.is_empty() && seen.insert(it));
            let alias = |(position, index)| match are_distinct {
                true => (name(index).clone(), *index),
                false => (format!("{role}_{position}"), *index),
            };
            indices.iter().enumerate().map(alias).collect()
        };
        let (inputs, outputs) = (named(&main.inputs, "input"), named(&main.outputs, "output"));
        Self { key: Signature::DEFAULT_KEY.into(), subgraph: 0, inputs, outputs }
    }
}

/// Bytes that lie in a table or, in a model too large for one FlatBuffer, after it.
fn stored_bytes(table: Table, [data, offset, size]: [usize; 3], file: &Blob) -> Result<Blob> {
    let wide = |slot| table.get::<u64>(slot).map(|it| it.try_into().unwrap_or(usize::MAX));
    match wide(offset)? {
        0 | 1 => table.get(data),
        offset => Ok(file.slice_at(offset, wide(size)?)?),
    }
}

fn tensor_indices(table: Table, slot: usize, count: usize) -> Result<Vec<usize>> {
    table.get::<Vec<_>>(slot)?.into_iter().map(|it| checked(it, "tensor", count)).collect()
}

pub fn checked(index: usize, what: &str, count: usize) -> Result<usize> {
    let missing = || invalid!("{what} {} is named, but there are {count}", index as isize);
    (index < count).then_some(index).ok_or_else(missing)
}
