//! What a job asks of its data, which a source needs before the first record.

use std::collections::HashSet;

use tenrun_graph::{Result, Signature, invalid};
use tenrun_tensor::DType;

use crate::names::plain_name;
use crate::options::Options;
use crate::summary::Notices;

#[derive(Clone)]
pub struct Request {
    pub options: Options,
    /// The plain forms of the names that features are looked for under.
    names: HashSet<String>,
    /// The model's only input, which takes all of a table's columns if none has its name.
    pub only_input: Option<String>,
    /// Whether one string for each row is all that the job reads.
    pub takes_one_text: bool,
    pub skips_damage: bool,
    pub notices: Notices,
}

impl Request {
    pub fn new(
        options: &Options,
        signature: &Signature,
        skips_damage: bool,
        notices: Notices,
    ) -> Self {
        let inputs = signature.inputs.iter().map(|port| &port.name);
        let mapped = options.map.iter().flat_map(|(_, features)| features);
        let kept = options.keep.iter().map(|(_, feature)| feature);
        let names = inputs.chain(mapped).chain(kept).map(|name| plain_name(name)).collect();
        let required = Vec::from_iter(signature.inputs.iter().filter(|it| it.default.is_none()));
        let only = match required[..] {
            [only] if options.map.iter().all(|(input, _)| *input != only.name) => Some(only),
            _ => None,
        };
        let takes_one_text = only.is_some_and(|port| {
            let mut row = port.shape.iter().flatten().skip(1);
            port.dtype == DType::String && row.all(|size| size.fixed() == Some(1))
        });
        Self {
            options: options.clone(),
            names,
            only_input: only.map(|port| port.name.clone()),
            takes_one_text: takes_one_text && options.keep.is_empty(),
            skips_damage,
            notices,
        }
    }

    pub fn wants(&self, column: &str) -> bool {
        self.names.contains(&plain_name(column))
    }

    pub fn separator(&self) -> Result<Option<u8>> {
        let byte = |separator: char| match separator {
            '"' | '\n' | '\r' | '\u{80}'.. => Err(invalid!(
                "`separator` must be ASCII, and no quote or line break, but is {separator:?}"
            )),
            _ => Ok(separator as u8),
        };
        self.options.separator.map(byte).transpose()
    }
}
