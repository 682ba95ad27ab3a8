//! What the file declares about a tensor.

use std::sync::Arc;

use tenrun_graph::{Extent, Fact, Port, Result, ensure, unsupported};
use tenrun_tensor::{DType, LimitExceeded, Limits, Quantization, Shape, Tensor};

use super::checked;
use crate::flatbuffer::Table;

const RESOURCE: u8 = 13;
const HAS_RANK: usize = 8;

pub struct TensorInfo<'a> {
    pub name: String,
    pub dtype: DType,
    /// Whether it is the handle of a variable or a table, which is lowered to an `int32` constant.
    pub is_resource: bool,
    /// Has 1 for each free size.
    pub shape: Shape,
    pub extents: Vec<Extent>,
    /// Without it, an empty shape may mean a scalar or a rank that the converter did not know.
    pub has_rank: bool,
    /// Whether it is certain to be the latter, since the converter has marked other ranks as known.
    pub is_unranked: bool,
    pub buffer: usize,
    pub is_variable: bool,
    /// Floats may have it too, in which case it means nothing.
    pub quantization: Option<Arc<Quantization>>,
    pub blocks: Option<Blocks>,
    pub sparsity: Option<Table<'a>>,
    /// A feature of this tensor that cannot be run, though the model can still be described.
    pub obstacle: Option<&'static str>,
}

/// Quantization with a scale for each run of elements along the last axis.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// The tensor that holds them.
    pub scales: usize,
    pub zero_points: Option<usize>,
    pub size: usize,
}

impl<'a> TensorInfo<'a> {
    /// The tensors of a subgraph.
    pub fn read_all(subgraph: Table<'a>, buffers: usize) -> Result<Vec<Self>> {
        let mut marks_ranks = false;
        let mut tensors = subgraph.each(0, |table| {
            marks_ranks |= table.get::<bool>(HAS_RANK)?;
            Self::read(table, buffers)
        })?;
        tensors.iter_mut().for_each(|it| it.is_unranked = marks_ranks && !it.has_rank);
        Ok(tensors)
    }

    fn read(table: Table<'a>, buffers: usize) -> Result<Self> {
        let name: String = table.get(3)?;
        Self::read_named(table, &name, buffers).map_err(|it| it.at(format_args!("tensor {name:?}")))
    }

    fn read_named(table: Table<'a>, name: &str, buffers: usize) -> Result<Self> {
        let (sizes, signature): (Vec<i32>, Vec<i32>) = (table.get(0)?, table.get(7)?);
        LimitExceeded::check("rank", Limits::current().rank, sizes.len())?;
        let signature = if signature.len() == sizes.len() { &signature } else { &sizes };
        let mut tensor = Self {
            name: name.into(),
            dtype: dtype(table.get(1)?)?,
            is_resource: table.get::<u8>(1)? == RESOURCE,
            shape: sizes.iter().map(|&size| size.try_into().unwrap_or(1)).collect(),
            extents: signature
                .iter()
                .map(|&it| it.try_into().map_or(Extent::Any, Extent::Fixed))
                .collect(),
            has_rank: !sizes.is_empty() || table.get(HAS_RANK)?,
            is_unranked: false,
            buffer: checked(table.get(2)?, "buffer", buffers)?,
            is_variable: table.get(5)?,
            quantization: None,
            blocks: None,
            sparsity: table.optional(6)?,
            obstacle: (table.get::<u32>(10)? != 0).then_some("data in an external file"),
        };
        if let Some(parameters) = table.optional(4)? {
            tensor.read_quantization(parameters)?;
        }
        Ok(tensor)
    }

    fn read_quantization(&mut self, table: Table) -> Result<()> {
        match (table.get::<u8>(4)?, table.optional::<Table>(5)?) {
            (0, _) | (_, None) => {}
            (2, Some(blocks)) if blocks.first_set_from(3)?.is_none() => {
                let zero_points = blocks.get::<i32>(1)?.try_into().ok();
                self.blocks =
                    Some(Blocks { scales: blocks.get(0)?, zero_points, size: blocks.get(2)? });
                return Ok(());
            }
            _ => self.obstacle = Some("custom or multi-axis quantization"),
        }
        let (scales, mut zero_points): (Vec<f32>, Vec<i64>) = (table.get(2)?, table.get(3)?);
        if matches!(scales[..], [] | [0.0]) {
            return Ok(());
        }
        if zero_points.len() <= 1 {
            zero_points = vec![zero_points.pop().unwrap_or(0); scales.len()];
        }
        let (count, other) = (scales.len(), zero_points.len());
        ensure!(count == other, "there are {count} scales and {other} zero points");
        // Old converters gave a depthwise bias the axis of its weights.
        let axis = if count == 1 || self.shape.len() == 1 { 0 } else { table.get(6)? };
        let shape = &self.shape;
        ensure!(
            count == 1 || shape.get(axis) == Some(&count),
            "{count} scales do not fit axis {axis} of shape {shape}"
        );
        self.quantization = Some(Arc::new(Quantization { scales, zero_points, axis }));
        Ok(())
    }

    /// The quantization, if the elements are integers that stand for real numbers.
    pub fn levels(&self) -> Option<&Arc<Quantization>> {
        self.quantization.as_ref().filter(|_| self.dtype.is_integer())
    }

    /// The scalar that stands for 0.
    pub fn zero(&self) -> Result<Tensor> {
        Ok(match self.levels() {
            Some(levels) => Tensor::scalar(levels.zero_points[0]).cast(self.dtype)?,
            None => Tensor::zeros(self.dtype, [])?,
        })
    }

    /// What holds however the model's inputs are resized.
    pub fn fact(&self) -> Fact {
        Fact::ranked(self.dtype, (!self.is_unranked).then(|| self.shape.len()))
    }

    pub fn port(&self, name: &str) -> Port {
        let mut port = Port::new(name, &self.fact());
        port.tensor_name.clone_from(&self.name);
        port.shape = (!self.is_unranked).then(|| self.extents.clone());
        port.quantization = self.levels().cloned();
        port
    }
}

/// The element type of a `TensorType`.
fn dtype(code: u8) -> Result<DType> {
    use DType::*;
    const TYPES: [DType; 23] = [
        F32, F16, I32, U8, I64, String, Bool, I16, Complex64, I8, F64, Complex128, U64, I32,
        Variant, U32, U16, I4, BF16, I2, U4, F8E4M3FN, F8E5M2,
    ];
    let known = TYPES.get(usize::from(code)).copied();
    known.ok_or_else(|| unsupported!("element type {code} is newer than this version of tenrun"))
}
