use std::io::{Read, Write};

use super::fill;
use crate::{Error, Result, Shape};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header of version 1. Only structured types, which are refused, need more.
const LONGEST: usize = u16::MAX as usize;

/// What precedes the elements of an npy file.
pub(super) struct Header {
    /// NumPy's type string, such as `<f4`.
    pub type_code: String,
    pub fortran_order: bool,
    pub shape: Shape,
}

impl Header {
    pub fn read(source: &mut dyn Read) -> Result<Self> {
        let mut preamble = [0; 8];
        if source.read_exact(&mut preamble).is_err() || !preamble.starts_with(MAGIC) {
            return Err(Error::Malformed("not an npy file: it lacks NumPy's magic bytes".into()));
        }
        let mut length = [0; 4];
        match preamble[6] {
            1 => fill(source, &mut length[..2])?,
            2 | 3 => fill(source, &mut length)?,
            major => return Err(Error::Unsupported(format!("npy version {major} is unknown"))),
        }
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST {
            return Err(Error::Malformed(format!("an npy header of {length} bytes is too long")));
        }
        let mut text = vec![0; length];
        fill(source, &mut text)?;
        Self::parse(&String::from_utf8_lossy(&text))
    }

    /// Reads the three keys of a Python dictionary, in any order and with either kind of quote.
    fn parse(text: &str) -> Result<Self> {
        let compact = text.replace('"', "'").replace(char::is_whitespace, "");
        if compact.contains("'descr':[") {
            let reason = "structured arrays are not tensors; save each field as its own array";
            return Err(Error::Unsupported(reason.into()));
        }
        let between = |start, end: &[char]| Some(compact.split_once(start)?.1.split_once(end)?.0);
        let size = |size: &str| size.trim_end_matches('L').parse().ok();
        let fields = || {
            let sizes = between("'shape':(", &[')'])?.split_terminator(',');
            Some(Self {
                type_code: between("'descr':'", &['\''])?.to_owned(),
                fortran_order: between("'fortran_order':", &[',', '}'])?
                    .to_lowercase()
                    .parse()
                    .ok()?,
                shape: sizes.map(size).collect::<Option<_>>()?,
            })
        };
        fields()
            .ok_or_else(|| Error::Malformed(format!("the npy header is damaged: {compact:.200}")))
    }

    pub fn write(&self, sink: &mut dyn Write) -> Result<()> {
        let sizes: Vec<_> = self.shape.iter().map(usize::to_string).collect();
        let shape = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
        let order = if self.fortran_order { "True" } else { "False" };
        let text = format!(
            "{{'descr': '{}', 'fortran_order': {order}, 'shape': ({shape}), }}",
            self.type_code
        );
        // The elements start at a multiple of 64 bytes, after the preamble and a newline.
        let preamble = MAGIC.len() + 4;
        let width = (preamble + text.len() + 1).next_multiple_of(64) - preamble - 1;
        let length =
            u16::try_from(width + 1).map_err(|_| Error::ShapeTooLarge(self.shape.clone()))?;
        sink.write_all(&[MAGIC, &[1, 0], &length.to_le_bytes()].concat())?;
        Ok(writeln!(sink, "{text:width$}")?)
    }
}
