//! Recognizes a model's inputs by the names that exporters give them, and fills them.

use tenrun_graph::{Extent, Port, Result, Signature, unsupported};
use tenrun_tensor::{Shape, Tensor};

use crate::config::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Tokens,
    /// Ones for the cached and the new tokens, and zeros for padding.
    Mask,
    Types,
    Positions,
    /// Positions without a batch axis.
    CachePositions,
    /// Chooses the branch of a merged decoder.
    HasCache,
    /// For how many of the last positions logits are wanted.
    LogitCount,
    /// A part of the cache.
    Past,
    /// The encoder's result, and its mask.
    Encoded,
    EncodedMask,
}

/// The tokens of one call, one row after another.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub rows: usize,
    pub tokens: &'a [u32],
    /// Empty for all zeros.
    pub types: &'a [u8],
    /// How many tokens of each row are not padding.
    pub length: usize,
    /// How many tokens the cache holds.
    pub cached: usize,
}

/// Each input that must be given, with what it takes.
pub fn recognize(signature: &Signature) -> Result<Vec<(Port, Meaning)>> {
    let mut inputs = Vec::new();
    for port in &signature.inputs {
        let meaning = match &*port.name {
            "input_ids" | "decoder_input_ids" => Meaning::Tokens,
            "attention_mask" | "input_mask" | "decoder_attention_mask" => Meaning::Mask,
            "token_type_ids" | "segment_ids" => Meaning::Types,
            "position_ids" => Meaning::Positions,
            "cache_position" => Meaning::CachePositions,
            "use_cache_branch" => Meaning::HasCache,
            "num_logits_to_keep" | "logits_to_keep" => Meaning::LogitCount,
            "encoder_hidden_states" => Meaning::Encoded,
            "encoder_attention_mask" => Meaning::EncodedMask,
            name if name.starts_with("past") && port.dtype.is_float() => Meaning::Past,
            _ if port.default.is_some() => continue,
            _ => return Err(unsupported!("it is unknown what to give the input {port}")),
        };
        inputs.push((port.clone(), meaning));
    }
    Ok(inputs)
}

impl<'a> Call<'a> {
    pub fn of_row(tokens: &'a [u32], cached: usize) -> Self {
        Self { rows: 1, tokens, types: &[], length: tokens.len(), cached }
    }

    /// The value of an input, unless it is one that does not follow from the tokens.
    pub fn input(self, port: &Port, meaning: Meaning) -> Result<Option<Tensor>> {
        let Self { rows, tokens, types, length, cached } = self;
        let width = tokens.len() / rows;
        let position = |at: usize| (cached + at % width) as i64;
        let value = match meaning {
            Meaning::Tokens => Tensor::from_fn([rows, width], |at| i64::from(tokens[at])),
            Meaning::Types => {
                Tensor::from_fn([rows, width], |at| types.get(at).map_or(0, |&it| i64::from(it)))
            }
            Meaning::Mask if length == width => Tensor::from_fn([rows, cached + width], |_| 1i64),
            Meaning::Mask => Tensor::from_fn([rows, width], |at| i64::from(at % width < length)),
            Meaning::Positions => Tensor::from_fn([rows, width], position),
            Meaning::CachePositions => Tensor::from_fn([width], position),
            Meaning::HasCache => Tensor::from_fn(port.initial_shape(), |_| cached > 0),
            Meaning::LogitCount => Tensor::from_fn(port.initial_shape(), |_| 1i64),
            Meaning::Past | Meaning::Encoded | Meaning::EncodedMask => return Ok(None),
        };
        Ok(Some(value?.cast(port.dtype)?))
    }
}

/// The sizes that some exports leave open in their caches.
#[derive(Clone, Copy)]
pub struct Heads {
    count: Option<usize>,
    size: Option<usize>,
}

impl Heads {
    pub fn read(config: &Config) -> Result<Self> {
        let all = config.length(&["num_attention_heads", "n_head", "num_heads"])?;
        let width = config.length(&["hidden_size", "n_embd", "d_model"])?;
        let size = config.length(&["head_size", "head_dim", "d_kv"])?;
        let size = size.or(width.zip(all).map(|(width, all)| width / all));
        Ok(Self { count: config.length(&["num_key_value_heads"])?.or(all), size })
    }

    /// A part of the cache, before any token. A state of a fixed size starts as zeros.
    pub fn empty_cache(self, port: &Port, rows: usize) -> Result<Tensor> {
        let extents = port.shape.as_deref().unwrap_or_default();
        let free = extents.iter().skip(1).filter(|it| it.fixed().is_none()).count();
        let size = |(axis, extent): (usize, &Extent)| match (axis, extent) {
            (_, &Extent::Fixed(size)) => Some(size),
            (0, _) => Some(rows),
            _ if free == 1 => Some(0),
            (1, _) if extents.len() == 4 => self.count,
            (2, _) if extents.len() == 4 => Some(0),
            (3, _) if extents.len() == 4 => self.size,
            _ => None,
        };
        let shape: Option<Shape> = extents.iter().enumerate().map(size).collect();
        let shape = shape.filter(|it| !it.is_empty());
        let shape = shape.ok_or_else(|| {
            unsupported!("the folder does not show the sizes of the cache {port}")
        })?;
        Ok(Tensor::zeros(port.dtype, shape)?)
    }
}
