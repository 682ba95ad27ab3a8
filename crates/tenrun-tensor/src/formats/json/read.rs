use std::collections::HashSet;

use super::scanner::{Leaf, Scanner};
use crate::{ByteString, DType, Error, Interrupt, LimitExceeded, Limits, Result, Shape, Tensor};

/// Reads nested arrays, or one value, as a tensor.
///
/// Numbers are [converted](Tensor::convert_to) to `dtype`. Without one, the type is `bool`,
/// `int64`, `float64` or `string`, as the values suggest.
pub fn read(file: &[u8], dtype: Option<DType>) -> Result<Tensor> {
    read_whole(file, dtype, None)
}

/// Like [`read`], but takes `null` for NaN or an empty string, and adds 1 to `missing` for each.
pub fn read_with_nulls(file: &[u8], dtype: Option<DType>, missing: &mut u64) -> Result<Tensor> {
    read_whole(file, dtype, Some(missing))
}

fn read_whole(file: &[u8], dtype: Option<DType>, missing: Option<&mut u64>) -> Result<Tensor> {
    let mut scanner = Scanner::new(file)?;
    let tensor = read_tensor(&mut scanner, dtype, missing)?;
    scanner.finish()?;
    Ok(tensor)
}

/// Reads an object of tensors in its order. `dtype_of` gives the type that a name should have.
pub fn read_named(
    file: &[u8],
    mut dtype_of: impl FnMut(&str) -> Option<DType>,
) -> Result<Vec<(String, Tensor)>> {
    let mut scanner = Scanner::new(file)?;
    if !scanner.accept('{') {
        return Err(scanner.expected(r#"an object such as {"name": [1, 2]}"#));
    }
    let (mut tensors, mut names) = (Vec::new(), HashSet::new());
    scanner.items('}', |scanner| {
        let name = scanner.string()?.into_owned();
        if !names.insert(name.clone()) {
            return Err(scanner.error(&format!("{name:?} is given twice")));
        }
        scanner.require(':')?;
        let tensor =
            read_tensor(scanner, dtype_of(&name), None).map_err(|error| error.in_entry(&name))?;
        tensors.push((name, tensor));
        Ok(())
    })?;
    scanner.finish()?;
    Ok(tensors)
}

/// A first pass finds the shape, so that the elements go straight into counted memory.
fn read_tensor(
    scanner: &mut Scanner,
    dtype: Option<DType>,
    missing: Option<&mut u64>,
) -> Result<Tensor> {
    let mut nesting = Nesting { takes_null: missing.is_some(), ..Nesting::default() };
    let (mut suggested, mut nulls) = (None, 0);
    nesting.walk(&mut scanner.clone(), 0, &mut |leaf| {
        nulls += u64::from(matches!(leaf, Leaf::Null));
        suggested = match (suggested, leaf) {
            (None, Leaf::Bool(_)) => Some(DType::Bool),
            (None, Leaf::Text(_)) => Some(DType::String),
            (None | Some(DType::Bool), Leaf::Integer(_)) => Some(DType::I64),
            (None | Some(DType::Bool | DType::I64), Leaf::Float(_)) => Some(DType::F64),
            _ => suggested,
        };
        Ok(())
    })?;
    // An empty string would hide a null from a caller who did not ask for strings.
    let dtype = dtype.or(suggested.filter(|_| nulls == 0)).unwrap_or(DType::F64);
    missing.into_iter().for_each(|missing| *missing += nulls);
    let shape: Shape = nesting.sizes.iter().flatten().copied().collect();
    let mut wide = Tensor::zeros(widest(dtype)?, shape)?;
    let mut index = 0;
    nesting.walk(scanner, 0, &mut |leaf| {
        store(&mut wide, index, leaf, dtype)?;
        index += 1;
        Ok(())
    })?;
    if !dtype.is_complex() {
        return wide.convert_to(dtype);
    }
    match wide.shape().split_last() {
        Some((2, outer)) => wide.reinterpret(DType::Complex128, outer)?.convert_to(dtype),
        _ => Err(Error::Malformed("write each complex number as [real, imaginary]".into())),
    }
}

fn widest(dtype: DType) -> Result<DType> {
    match dtype {
        DType::String | DType::U64 => Ok(dtype),
        DType::Variant => Err(Error::Unsupported("a variant cannot be read from JSON".into())),
        _ if dtype.is_float() || dtype.is_complex() => Ok(DType::F64),
        _ => Ok(DType::I64),
    }
}

fn store(wide: &mut Tensor, index: usize, leaf: Leaf, to: DType) -> Result<()> {
    let lossy = |value| Error::Lossy { index, value, to };
    match (wide.dtype(), leaf) {
        (DType::String, Leaf::Text(text)) => {
            wide.as_mut_slice::<ByteString>()?[index] = text.into()
        }
        (DType::String, Leaf::Null) => {}
        (_, Leaf::Null) if to.is_float() => return store(wide, index, Leaf::Float(f64::NAN), to),
        (_, Leaf::Null) => {
            let reason = format!("the value is missing, and {to} has no NaN to stand for it");
            return Err(Error::Malformed(reason));
        }
        (DType::String, _) => {
            return Err(Error::Malformed(format!("element {index} must be a string in quotes")));
        }
        (_, Leaf::Text(text)) => return Err(lossy(format!("the string \"{text:.32}\""))),
        (_, Leaf::Bool(flag)) => return store(wide, index, Leaf::Integer(flag.into()), to),
        (DType::F64, Leaf::Float(float)) => wide.as_mut_slice()?[index] = float,
        (DType::F64, Leaf::Integer(integer)) => wide.as_mut_slice()?[index] = integer as f64,
        // From 2^53 on, reading the text as a float may already have changed the integer.
        (_, Leaf::Float(float)) if float.fract() == 0.0 && float.abs() < 2f64.powi(53) => {
            return store(wide, index, Leaf::Integer(float as i128), to);
        }
        (_, Leaf::Float(float)) => return Err(lossy(format!("{float:?}"))),
        (DType::U64, Leaf::Integer(integer)) => {
            let value = u64::try_from(integer).map_err(|_| lossy(integer.to_string()))?;
            wide.as_mut_slice()?[index] = value;
        }
        (_, Leaf::Integer(integer)) => {
            let value = i64::try_from(integer).map_err(|_| lossy(integer.to_string()))?;
            wide.as_mut_slice()?[index] = value;
        }
    }
    Ok(())
}

/// The shape that the arrays seen so far agree on.
#[derive(Default)]
struct Nesting {
    /// The length of the arrays at each depth, once one has ended.
    sizes: Vec<Option<usize>>,
    /// The depth of the values, once one has been seen.
    rank: Option<usize>,
    takes_null: bool,
}

impl Nesting {
    fn walk(
        &mut self,
        scanner: &mut Scanner,
        depth: usize,
        visit: &mut dyn FnMut(Leaf) -> Result<()>,
    ) -> Result<()> {
        const MIXED: &str = "the array is ragged: it mixes values and arrays at one depth";
        if !scanner.accept('[') {
            let is_null = self.takes_null && scanner.accept_null();
            let leaf = if is_null { Leaf::Null } else { scanner.leaf()? };
            self.rank = Some(depth);
            return if depth == self.sizes.len() { visit(leaf) } else { Err(scanner.error(MIXED)) };
        }
        if self.rank == Some(depth) {
            return Err(scanner.error(MIXED));
        }
        if depth == self.sizes.len() {
            LimitExceeded::check("rank", Limits::current().rank, depth + 1)?;
            self.sizes.push(None);
        }
        Interrupt::check()?;
        let count = scanner.items(']', |scanner| self.walk(scanner, depth + 1, visit))?;
        match *self.sizes[depth].get_or_insert(count) {
            size if size == count => Ok(()),
            size => Err(scanner.error(&format!(
                "the array is ragged: this row has {count} entries, but the first has {size}"
            ))),
        }
    }
}
