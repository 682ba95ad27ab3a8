use std::fmt;
use std::str::FromStr;

use tenrun_graph::{Error, invalid};

/// How exactly the CPU multiplies `float32` weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// In all the bits that the file has.
    #[default]
    Exact,
    /// Large products and convolutions round their weights to `bfloat16`, and their inputs too on a
    /// CPU that multiplies such numbers. Sums stay `float32`.
    Bf16,
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match &*name.trim().to_ascii_lowercase() {
            "exact" | "f32" | "fp32" | "float32" => Ok(Self::Exact),
            "bf16" | "bfloat16" => Ok(Self::Bf16),
            _ => Err(invalid!("the precision must be exact or bf16, not {name:?}")),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Exact => "exact",
            Self::Bf16 => "bf16",
        })
    }
}
