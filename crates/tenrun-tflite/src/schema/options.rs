//! The options of the builtin operators: each table's number in its union, and its fields in order.
//!
//! A field that starts with `_` cannot change a result: it repeats what a tensor declares, or tunes
//! the precision of LiteRT's own kernels.

use tenrun_graph::{Result, unsupported};
use tenrun_ops::{Padding, Unary};

use crate::flatbuffer::{Field, FlatBuffer, Table};

/// Added to the numbers of the second union, `BuiltinOptions2`.
pub const SECOND: u16 = 256;

pub trait Options: Sized {
    const NUMBER: u16;

    /// Without a table, all fields have their defaults.
    fn read(table: Option<Table>) -> Result<Self>;
}

/// Takes a table's fields one after another.
struct Fields<'a> {
    table: Option<Table<'a>>,
    next: usize,
}

impl<'a> Fields<'a> {
    fn take<T: Field<'a>>(&mut self, name: &str) -> Result<Option<T>> {
        self.next += 1;
        let field = self.table.map_or(Ok(None), |table| table.optional(self.next - 1));
        field.map_err(|error| error.at(format_args!("option {name}")))
    }

    fn finish(self, name: &str) -> Result<()> {
        match self.table.map_or(Ok(None), |table| table.first_set_from(self.next))? {
            Some(slot) => Err(unsupported!("field {slot} of {name}Options is not supported")),
            None => Ok(()),
        }
    }
}

macro_rules! options {
    ($($name:ident = $number:expr => { $($field:ident: $type:ty $(= $default:expr)?),* })*) => {$(
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Options for $name {
            const NUMBER: u16 = $number;

            fn read(table: Option<Table>) -> Result<Self> {
                let mut fields = Fields { table, next: 0 };
                $(let $field = fields.take(stringify!($field))?$(.or(Some($default)))?;)*
                fields.finish(stringify!($name))?;
                Ok(Self { $($field: $field.unwrap_or_default()),* })
            }
        }
    )*};
}

options! {
    Conv2D = 1 => {
        padding: Border, stride_w: usize, stride_h: usize, activation: Activation,
        dilation_w: usize = 1, dilation_h: usize = 1, _bias_type: u8
    }
    DepthwiseConv2D = 2 => {
        padding: Border, stride_w: usize, stride_h: usize, depth_multiplier: usize,
        activation: Activation, dilation_w: usize = 1, dilation_h: usize = 1
    }
    Pool2D = 5 => {
        padding: Border, stride_w: usize, stride_h: usize, filter_w: usize, filter_h: usize,
        activation: Activation
    }
    Svdf = 6 => { rank: usize, activation: Activation, _asymmetric_inputs: bool }
    Rnn = 7 => { activation: Activation, _asymmetric_inputs: bool }
    FullyConnected = 8 => {
        activation: Activation, weights_format: u8, keep_num_dims: bool, asymmetric_inputs: bool,
        _bias_type: u8
    }
    Softmax = 9 => { beta: f32 }
    Concatenation = 10 => { axis: i32, activation: Activation }
    Add = 11 => { activation: Activation, _power_of_two_scale: bool }
    L2Norm = 12 => { activation: Activation }
    LocalResponseNormalization = 13 => { radius: usize, bias: f32, alpha: f32, beta: f32 }
    Lstm = 14 => {
        activation: Activation, cell_clip: f32, projection_clip: f32, is_basic: bool,
        _asymmetric_inputs: bool
    }
    ResizeBilinear = 15 => {
        _height: i32, _width: i32, align_corners: bool, half_pixel_centers: bool
    }
    Reshape = 17 => { new_shape: Vec<i32> }
    SpaceToDepth = 19 => { block_size: usize }
    EmbeddingLookupSparse = 20 => { combiner: u8 }
    Mul = 21 => { activation: Activation }
    Gather = 23 => { axis: i32, batch_dims: i32 }
    Reducer = 27 => { keep_dims: bool }
    Sub = 28 => { activation: Activation, _power_of_two_scale: bool }
    Div = 29 => { activation: Activation }
    Squeeze = 30 => { squeeze_dims: Vec<i32> }
    SequenceRnn = 31 => { time_major: bool, activation: Activation, _asymmetric_inputs: bool }
    StridedSlice = 32 => {
        begin_mask: u32, end_mask: u32, ellipsis_mask: u32, new_axis_mask: u32,
        shrink_axis_mask: u32, offset: bool
    }
    TransposeConv = 49 => {
        padding: Border, stride_w: usize, stride_h: usize, activation: Activation, _bias_type: u8
    }
    FakeQuant = 58 => { min: f32, max: f32, num_bits: usize, narrow_range: bool }
    Pack = 59 => { _count: i32, axis: i32 }
    OneHot = 61 => { axis: i32 }
    Unpack = 64 => { _count: i32, axis: i32 }
    BidirectionalSequenceLstm = 69 => {
        activation: Activation, cell_clip: f32, projection_clip: f32, merge_outputs: bool,
        time_major: bool = true, _asymmetric_inputs: bool
    }
    BidirectionalSequenceRnn = 70 => {
        time_major: bool, activation: Activation, merge_outputs: bool, _asymmetric_inputs: bool
    }
    UnidirectionalSequenceLstm = 71 => {
        activation: Activation, cell_clip: f32, projection_clip: f32, time_major: bool,
        _asymmetric_inputs: bool, _diagonal_recurrent_tensors: bool
    }
    ResizeNearestNeighbor = 74 => { align_corners: bool, half_pixel_centers: bool }
    LeakyRelu = 75 => { alpha: f32 }
    MirrorPad = 77 => { mode: u8 }
    ReverseSequence = 87 => { seq_dim: i32, batch_dim: i32 }
    If = 92 => { then_subgraph: usize, else_subgraph: usize }
    While = 93 => { cond_subgraph: usize, body_subgraph: usize }
    DepthToSpace = 94 => { block_size: usize }
    BatchMatMul = 101 => { adj_x: bool, adj_y: bool, _asymmetric_inputs: bool }
    Cumsum = 102 => { exclusive: bool, reverse: bool }
    CallOnce = 103 => { init_subgraph: usize }
    Conv3D = 106 => {
        padding: Border, stride_d: usize, stride_w: usize, stride_h: usize, activation: Activation,
        dilation_d: usize = 1, dilation_w: usize = 1, dilation_h: usize = 1
    }
    Hashtable = 107 => { table_id: i32, _key_type: u8, _value_type: u8 }
    VarHandle = 111 => { container: String, shared_name: String }
    Random = 114 => { seed: u64, seed2: u64 }
    Bucketize = 115 => { boundaries: Vec<f32> }
    Gelu = 116 => { approximate: bool }
    StableHloScatter = SECOND + 7 => {
        _indices_are_sorted: bool, update_window_dims: Vec<i64>, inserted_window_dims: Vec<i64>,
        scatter_dims_to_operand_dims: Vec<i64>, index_vector_dim: i64, _unique_indices: bool,
        update_computation_subgraph: usize
    }
    StableHloPad = SECOND + 10 => { low: Vec<i64>, high: Vec<i64>, interior: Vec<i64> }
    StableHloReduceWindow = SECOND + 13 => {
        window_dimensions: Vec<i64>, window_strides: Vec<i64>, base_dilations: Vec<i64>,
        window_dilations: Vec<i64>, padding: Vec<i64>, body_subgraph: usize
    }
    StableHloGather = SECOND + 16 => {
        offset_dims: Vec<i64>, collapsed_slice_dims: Vec<i64>, start_index_map: Vec<i64>,
        index_vector_dim: i64, slice_sizes: Vec<i64>, _indices_are_sorted: bool
    }
    StableHloRng = SECOND + 19 => { algorithm: u8 }
    ReduceWindow = SECOND + 20 => { reduce_function: i32 }
    StableHloComposite = SECOND + 21 => {
        _name: String, decomposition_subgraph: usize, _attributes: u32, _attributes_format: u8,
        _version: i32
    }
    StableHloCase = SECOND + 23 => { branches: Vec<usize> }
}

/// A fused activation function.
#[derive(Clone, Copy)]
pub struct Activation(pub Unary);

impl Default for Activation {
    fn default() -> Self {
        Self(Unary::Identity)
    }
}

impl Field<'_> for Activation {
    fn read(file: &FlatBuffer, at: usize) -> Result<Self> {
        Ok(Self(match u8::read(file, at)? {
            0 => Unary::Identity,
            1 => Unary::Relu,
            2 => Unary::Clamp { min: -1.0, max: 1.0 },
            3 => Unary::Clamp { min: 0.0, max: 6.0 },
            4 => Unary::Tanh,
            5 => return Err(unsupported!("SIGN_BIT is not supported")),
            other => return Err(unsupported!("function {other} is not supported")),
        }))
    }
}

/// The schema's `Padding`.
#[derive(Clone, Copy, Default)]
pub enum Border {
    #[default]
    Same,
    Valid,
}

impl Border {
    pub fn padding(self, spatial_rank: usize) -> Padding {
        match self {
            Self::Same => Padding::SameUpper,
            Self::Valid => Padding::Explicit(vec![(0, 0); spatial_rank]),
        }
    }
}

impl Field<'_> for Border {
    fn read(file: &FlatBuffer, at: usize) -> Result<Self> {
        match u8::read(file, at)? {
            0 => Ok(Self::Same),
            1 => Ok(Self::Valid),
            other => Err(unsupported!("kind {other} is not supported")),
        }
    }
}
