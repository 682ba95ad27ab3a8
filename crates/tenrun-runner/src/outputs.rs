use std::ops::{Deref, Index};
use std::sync::Arc;
use std::vec;

use smallvec::SmallVec;
use tenrun_graph::{Port, Signature};
use tenrun_tensor::{Element, Tensor};

use crate::entry::output_position;
use crate::{Error, Result};

/// The results of one run, in the signature's order or the one that was asked for.
///
/// `outputs["name"]` and `outputs[0]` panic if there is no such output; [`get`](Self::get) does not.
#[derive(Clone, Debug)]
pub struct Outputs {
    signature: Arc<Signature>,
    /// Where each tensor is among the signature's outputs.
    positions: SmallVec<[usize; 4]>,
    tensors: Vec<Tensor>,
}

impl Outputs {
    pub(crate) fn new(
        signature: Arc<Signature>,
        positions: impl Iterator<Item = usize>,
        tensors: Vec<Tensor>,
    ) -> Self {
        Self { signature, positions: positions.collect(), tensors }
    }

    /// The output called `name`.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        Ok(&self.tensors[self.index_of(name)?])
    }

    /// Takes the output called `name` out, without a copy. Those after it move up.
    pub fn remove(&mut self, name: &str) -> Result<Tensor> {
        let index = self.index_of(name)?;
        self.positions.remove(index);
        Ok(self.tensors.remove(index))
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// Each output with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tensor)> {
        self.names().zip(&self.tensors)
    }

    /// The tensors alone.
    pub fn into_vec(self) -> Vec<Tensor> {
        self.tensors
    }

    fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.positions.iter().map(|&position| self.signature.outputs[position].name.as_str())
    }

    fn index_of(&self, name: &str) -> Result<usize> {
        if let Some(index) = self.names().position(|it| it == name) {
            return Ok(index);
        }
        output_position(&self.signature, name)?;
        let expected = "it was not asked for, or has been removed".into();
        Err(Error::UnknownOutput { name: name.into(), expected })
    }
}

impl Index<usize> for Outputs {
    type Output = Tensor;

    fn index(&self, index: usize) -> &Tensor {
        &self.tensors[index]
    }
}

impl<S: AsRef<str> + ?Sized> Index<&S> for Outputs {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, name: &S) -> &Tensor {
        match self.get(name.as_ref()) {
            Ok(tensor) => tensor,
            Err(error) => panic!("{error}"),
        }
    }
}

/// Each output with its name, as another model takes its inputs.
impl IntoIterator for Outputs {
    type Item = (String, Tensor);
    type IntoIter = vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        let names = Vec::from_iter(self.names().map(String::from));
        Vec::from_iter(names.into_iter().zip(self.tensors)).into_iter()
    }
}

impl<'a> IntoIterator for &'a Outputs {
    type Item = (&'a str, &'a Tensor);
    type IntoIter = vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.iter()).into_iter()
    }
}

/// A runner's input or output. It dereferences to the [`Tensor`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NamedTensor<'a> {
    /// How the model declares it.
    pub port: &'a Port,
    /// Its current value.
    pub tensor: &'a Tensor,
}

impl<'a> NamedTensor<'a> {
    /// The tensor's own name in the model's file, such as `add_x:0` for the input `x`.
    #[allow(clippy::misnamed_getters, reason = "the port's name is the alias")]
    pub fn name(&self) -> &'a str {
        &self.port.tensor_name
    }

    /// The elements, if `T` is their type.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        Ok(self.tensor.as_slice()?)
    }
}

impl Deref for NamedTensor<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.tensor
    }
}
