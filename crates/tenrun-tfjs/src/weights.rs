//! The model's weights, each of which becomes one constant however often it is used.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use tenrun_graph::Constant;
use tenrun_io::{ModelArtifacts, Weight};
use tenrun_tensor::Shape;

use crate::prelude::*;

pub(crate) struct Weights {
    stored: Vec<(Weight, OnceCell<Value>)>,
    positions: HashMap<String, usize>,
}

impl Weights {
    pub fn locate(artifacts: &ModelArtifacts) -> Result<Self> {
        let weights = artifacts.weights()?.into_iter().filter(|it| !it.is_optimizer_state());
        let stored: Vec<_> = weights.map(|weight| (weight, OnceCell::new())).collect();
        let positions = stored.iter().map(|(weight, _)| weight.name().into()).zip(0..).collect();
        Ok(Self { stored, positions })
    }

    /// All names, in the manifest's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.stored.iter().map(|(weight, _)| weight.name())
    }

    pub fn constant(&self, builder: &Builder, name: &str) -> Result<Value> {
        let position = self.positions.get(name);
        let position = position.ok_or_else(|| invalid!("the manifest has no weight {name:?}"))?;
        let (weight, value) = &self.stored[*position];
        if let Some(value) = value.get() {
            return Ok(*value);
        }
        let constant = unread(weight.clone())?;
        Ok(*value.get_or_init(|| builder.constant(constant)))
    }
}

fn unread(weight: Weight) -> Result<Constant> {
    let (dtype, shape) = (weight.dtype(), Shape::from(weight.shape()));
    let Some((stored_type, bytes)) = weight.as_stored() else {
        return Constant::deferred(dtype, shape, move || Ok(weight.decode()?));
    };
    let (place, bytes) = ((bytes.position(), bytes.stamp()), bytes.clone());
    let read = move |at, to: &mut [u8]| Ok(bytes.read_at(at, to)?);
    let stored = Constant::stored(stored_type, shape.clone(), place, read)?;
    match stored_type == dtype {
        true => Ok(stored),
        false => Constant::folded(dtype, shape, Arc::new(Cast(dtype)), vec![stored]),
    }
}
