//! npyz is not used, since each nested bracket in a header doubles the time that its parser takes.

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
        write_preamble(sink, &dictionary(&format!("'{}'", self.type_code), order, &shape), 0)
    }
}

/// One value of each row of an array that grows.
pub struct RowMember {
    /// Its name, if the rows have several members.
    pub name: String,
    /// Such as `<f4`.
    pub type_code: &'static str,
    /// Its shape in one row.
    pub shape: Shape,
}

/// The header of an array of `rows` rows, which is structured if they have several members.
///
/// Its length does not depend on `rows`, so it can be written again once they are counted. A change
/// of that length strands the scoring jobs that have stored a part of their output.
pub fn growing_header(members: &[&RowMember], rows: u64) -> Result<Vec<u8>> {
    let sizes = |shape: &Shape| String::from_iter(shape.iter().map(|size| format!("{size}, ")));
    let entry = |it: &&RowMember| {
        format!("('{}', '{}', ({})), ", escape(&it.name), it.type_code, sizes(&it.shape))
    };
    let (description, row_sizes) = match members {
        [] => ("'<f4'".to_owned(), String::new()),
        [only] => (format!("'{}'", only.type_code), sizes(&only.shape)),
        _ => (format!("[{}]", String::from_iter(members.iter().map(entry))), String::new()),
    };
    let text = |rows: u64| dictionary(&description, "False", &format!("{rows}, {row_sizes}"));
    let mut header = Vec::new();
    write_preamble(&mut header, &text(rows), text(u64::MAX).len())?;
    Ok(header)
}

/// The header is ASCII, and Python reads the escapes.
fn escape(name: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_alphanumeric() || letter == '_' {
        true => letter.to_string(),
        false => format!("\\U{:08x}", u32::from(letter)),
    };
    name.chars().map(escape).collect()
}

fn dictionary(description: &str, fortran_order: &str, sizes: &str) -> String {
    format!("{{'descr': {description}, 'fortran_order': {fortran_order}, 'shape': ({sizes}), }}")
}

/// Writes all that precedes the elements, with `room` for a longer `dictionary`.
fn write_preamble(sink: &mut dyn Write, dictionary: &str, room: usize) -> Result<()> {
    // The elements start at a multiple of 64 bytes, after a newline.
    let start = MAGIC.len() + 4;
    let length = (start + dictionary.len().max(room) + 1).next_multiple_of(64) - start;
    let too_long = |_| Error::Malformed("the names or the shape are too long for npy".into());
    sink.write_all(
        &[MAGIC, &[1, 0], &u16::try_from(length).map_err(too_long)?.to_le_bytes()].concat(),
    )?;
    Ok(writeln!(sink, "{dictionary:width$}", width = length - 1)?)
}
