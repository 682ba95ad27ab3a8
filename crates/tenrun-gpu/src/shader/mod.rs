//! Puts a shader together from fixed text and a few declarations.
//!
//! Nothing from a model's file becomes text. Sizes and numbers are fields of the uniform `p`, so one
//! compiled kernel serves every shape. A `const` is a flag, or a kernel's own choice among a few values.

mod pipeline;
mod text;

use std::sync::Arc;

pub use pipeline::Pipeline;
use tenrun_tensor::{DType, Tensor};

/// The room for one dispatch's parameters. Every adapter takes offsets that are multiples of it.
pub const PARAMETER_BYTES: usize = 512;
/// The most axes that a [table](Launch::table) describes.
pub const MOST_AXES: usize = 8;

/// All that decides a shader's text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    name: &'static str,
    declarations: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Declaration {
    Source(Source),
    Generated(Arc<str>),
    Flag(&'static str, bool),
    Choice(&'static str, u32),
    /// A field of `p`, with its type.
    Parameter(&'static str, &'static str),
    Input {
        name: &'static str,
        dtype: DType,
        is_immediate: bool,
    },
    /// An array of this type, which the shader writes.
    Output(&'static str, &'static str),
    Fault,
}

/// A file of WGSL.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Source {
    pub path: &'static str,
    pub text: &'static str,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl std::hash::Hash for Source {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

/// The [`Source`] at a path below `src/`.
macro_rules! source {
    ($path:literal) => {
        $crate::shader::Source {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/", $path)),
        }
    };
}
pub(crate) use source;

/// A shader with its arguments.
pub struct Launch<'a> {
    pub recipe: Recipe,
    /// The fields of `p`. The first is for the first group of a dispatch.
    pub parameters: Vec<u32>,
    pub buffers: Vec<&'a Tensor>,
    pub can_fail: bool,
    pub groups: usize,
    pub group_cost: u64,
}

impl<'a> Launch<'a> {
    /// `name` labels the shader in errors and in graphics debuggers.
    pub fn new(name: &'static str) -> Self {
        let recipe = Recipe { name, declarations: Vec::with_capacity(48) };
        let (parameters, buffers) = (Vec::with_capacity(64), Vec::new());
        let mut launch =
            Self { recipe, parameters, buffers, can_fail: false, groups: 0, group_cost: 0 };
        launch.number("first_group", 0).number("zero", 0).source(source!("shader/elements.wgsl"));
        launch
    }

    pub fn source(&mut self, source: Source) -> &mut Self {
        self.declare(Declaration::Source(source))
    }

    /// Text that a kernel has made of its own fixed pieces.
    pub fn generated(&mut self, text: &Arc<str>) -> &mut Self {
        self.declare(Declaration::Generated(text.clone()))
    }

    /// `const NAME: bool`.
    pub fn flag(&mut self, name: &'static str, value: bool) -> &mut Self {
        self.declare(Declaration::Flag(name, value))
    }

    /// `const NAME: u32`. Each value makes another shader.
    pub fn choice(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.declare(Declaration::Choice(name, value as u32))
    }

    /// `p.name: u32`. A negative number is given wrapped, and sums with it wrap back.
    pub fn number(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.parameter(name, "u32", 1, [value as u32])
    }

    /// `p.name: f32`.
    pub fn float(&mut self, name: &'static str, value: f32) -> &mut Self {
        self.parameter(name, "f32", 1, [value.to_bits()])
    }

    /// `p.name: vec4<u32>`.
    pub fn numbers(&mut self, name: &'static str, values: [usize; 4]) -> &mut Self {
        self.parameter(name, "vec4<u32>", 4, values.map(|it| it as u32))
    }

    /// `p.name: array<vec4<u32>, 8>`, with four numbers for each of up to [`MOST_AXES`] axes.
    pub fn table(
        &mut self,
        name: &'static str,
        rows: impl Iterator<Item = [usize; 4]>,
    ) -> &mut Self {
        let words = rows.flatten().map(|it| it as u32).chain(std::iter::repeat(0));
        self.parameter(name, "array<vec4<u32>, 8>", 4, words.take(4 * MOST_AXES))
    }

    /// Declares the functions that read a tensor, which `text.rs` lists.
    pub fn input(&mut self, name: &'static str, tensor: &'a Tensor) -> &mut Self {
        let is_immediate = tensor.len() <= 1 && !tensor.is_on_device();
        if !is_immediate {
            self.buffers.push(tensor);
        }
        self.immediate(
            name,
            tensor.dtype(),
            is_immediate.then(|| tensor.as_bytes().unwrap_or_default()),
        )
    }

    /// An [`input`](Self::input) that is all zeros if it is missing.
    pub fn optional(
        &mut self,
        name: &'static str,
        tensor: Option<&'a Tensor>,
        dtype: DType,
    ) -> &mut Self {
        match tensor {
            Some(tensor) => self.input(name, tensor),
            None => self.immediate(name, dtype, Some(&[])),
        }
    }

    /// `var<storage, read_write> name: array<element>`.
    pub fn output(
        &mut self,
        name: &'static str,
        element: &'static str,
        tensor: &'a Tensor,
    ) -> &mut Self {
        self.buffers.push(tensor);
        self.declare(Declaration::Output(name, element))
    }

    /// Declares `store(quad, bits)`, which writes four elements of `tensor`.
    pub fn quad_output(&mut self, tensor: &'a Tensor) -> &mut Self {
        let (element, source) = match tensor.dtype().size() {
            Some(1) => ("u32", source!("shader/store_1.wgsl")),
            Some(2) => ("vec2<u32>", source!("shader/store_2.wgsl")),
            Some(4) => ("vec4<u32>", source!("shader/store_4.wgsl")),
            _ => ("vec4<u32>", source!("shader/store_8.wgsl")),
        };
        self.output("y", element, tensor).source(source)
    }

    /// Declares the functions of `fault.wgsl`. It must follow all inputs and outputs.
    pub fn may_fail(&mut self) -> &mut Self {
        self.can_fail = true;
        self.declare(Declaration::Fault).source(source!("shader/fault.wgsl"))
    }

    /// How many groups there are, and what each costs.
    pub fn groups(&mut self, count: usize, cost: usize) -> &mut Self {
        (self.groups, self.group_cost) = (count, cost as u64);
        self
    }

    fn immediate(&mut self, name: &'static str, dtype: DType, bytes: Option<&[u8]>) -> &mut Self {
        if let Some(bytes) = bytes {
            let mut words = [0u32; 2];
            bytemuck::bytes_of_mut(&mut words)
                .iter_mut()
                .zip(bytes)
                .for_each(|(to, from)| *to = *from);
            self.parameter(name, "vec2<u32>", 2, words);
        }
        self.declare(Declaration::Input { name, dtype, is_immediate: bytes.is_some() })
    }

    fn parameter(
        &mut self,
        name: &'static str,
        kind: &'static str,
        alignment: usize,
        words: impl IntoIterator<Item = u32>,
    ) -> &mut Self {
        self.parameters.resize(self.parameters.len().next_multiple_of(alignment), 0);
        self.parameters.extend(words);
        assert!(
            4 * self.parameters.len() <= PARAMETER_BYTES,
            "{} has too many parameters",
            self.recipe.name
        );
        self.declare(Declaration::Parameter(name, kind))
    }

    fn declare(&mut self, declaration: Declaration) -> &mut Self {
        self.recipe.declarations.push(declaration);
        self
    }
}
