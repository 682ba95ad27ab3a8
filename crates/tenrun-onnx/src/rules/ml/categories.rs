//! Categories, labels and maps.

use tenrun_graph::Content;
use tenrun_tensor::ByteString;

use super::*;

pub fn rules() -> Rules {
    vec![
        rule("CastMap", 1.., cast_map),
        rule("CategoryMapper", 1.., |node| {
            either_way(node, list(node, &["cats_strings"])?, list(node, &["cats_int64s"])?)
        }),
        rule("DictVectorizer", 1.., vectorize),
        rule("LabelEncoder", 1, |node| {
            let names = list(node, &["classes_strings"])?;
            let numbers = Tensor::from_iter(0..names.len() as i64);
            either_way(node, names, numbers)
        }),
        rule("LabelEncoder", 2.., |node| {
            let keys = list(node, &["keys_tensor", "keys_strings", "keys_int64s", "keys_floats"])?;
            let values = ["values_tensor", "values_strings", "values_int64s", "values_floats"];
            translate(node, &keys, list(node, &values)?)
        }),
        rule("OneHotEncoder", 1.., one_hot),
        rule("ZipMap", 1.., |node| {
            let keys = list(node, &["classlabels_strings", "classlabels_int64s"])?;
            node.apply(ZipMaps { keys }, &[as_rows(node, node.input(0)?, DType::F32)?])
        }),
    ]
}

/// From names to numbers or back, as the input's type says.
fn either_way(node: &Node, names: Tensor, numbers: Tensor) -> Result<Value> {
    match node.dtype(node.input(0)?) {
        DType::String => translate(node, &names, numbers),
        _ => translate(node, &numbers, names),
    }
}

/// Replaces each key by its value, and anything else by the default.
fn translate(node: &Node, keys: &Tensor, values: Tensor) -> Result<Value> {
    ensure!(
        keys.len() == values.len(),
        "there are {} keys, but {} values",
        keys.len(),
        values.len()
    );
    node.ignore(&["default_string", "default_int64", "default_float"]);
    let (name, standard) = match values.dtype() {
        DType::String => ("default_string", Tensor::from_strings(["_Unused"])),
        dtype if dtype.is_float() => ("default_float", Tensor::from([-0f32])),
        _ => ("default_int64", Tensor::from([-1i64])),
    };
    let default = any_list(node, &["default_tensor", name])?.unwrap_or(standard);
    check_count("default_tensor", default.len(), 1)?;
    let default = node.constant(default.cast(values.dtype())?);
    let table = node.concat(&[node.constant(values), default], 0)?;
    node.gather(table, node.forward::<1>(FindKeys::new(keys, false)?)?, 0)
}

fn one_hot(node: &Node) -> Result<Value> {
    /// Up to so many categories, copying rows from a table is quicker than comparing.
    const MOST_TABULATED: usize = 64;
    let (x, categories) = (node.input(0)?, list(node, &["cats_strings", "cats_int64s"])?);
    let x = match node.dtype(x) {
        DType::String => x,
        // A missing value is no category, though it would be cast to 0.
        dtype if dtype.is_float() => {
            let is_number = node.binary(Compare::Equal, x, x)?;
            node.select(is_number, node.cast(x, DType::I64)?, i64::MIN)?
        }
        _ => node.cast(x, DType::I64)?,
    };
    let positions = node.apply(FindKeys::new(&categories, !node.get_or("zeros", true)?)?, &[x])?;
    let count = categories.len();
    if count <= MOST_TABULATED {
        // The last row is for what is no category.
        let rows = Tensor::from_fn([count + 1, count], |at| f32::from(at / count == at % count))?;
        return node.gather(node.constant(rows), positions, 0);
    }
    let columns = node.count_to(node.ints(&[count as i64]))?;
    node.cast(node.binary(Compare::Equal, node.unsqueeze(positions, &[-1])?, columns)?, DType::F32)
}

/// The keys and the values of the map that is the input.
fn entries(node: &Node) -> Result<(Value, Value)> {
    let map = node.input(0)?;
    let Some(&Content::Map { key, value }) = node.fact(map).content.as_deref() else {
        return Err(invalid!("it takes a map, not {}", node.fact(map)));
    };
    let entries = node.apply_many(MapEntries { key, value }, &[map])?;
    Ok((entries[0], entries[1]))
}

/// A row of `length` with `values` at their `positions`, where those are less than the length.
fn spread(
    node: &Node,
    values: Value,
    positions: Value,
    length: i64,
    blank: Value,
) -> Result<Value> {
    let row = node.expand(blank, node.ints(&[length.saturating_add(1)]))?;
    let inputs = [row, node.min(positions, length)?, values];
    let row = node.apply(ScatterElements { axis: 0, reduction: None }, &inputs)?;
    node.unsqueeze(node.slice(row, 0, 0, length)?, &[0])
}

fn vectorize(node: &Node) -> Result<Value> {
    let vocabulary = list(node, &["string_vocabulary", "int64_vocabulary"])?;
    let (keys, values) = entries(node)?;
    let positions = node.apply(FindKeys::new(&vocabulary, false)?, &[keys])?;
    let blank = node.constant(Tensor::zeros(node.dtype(values), [1])?);
    spread(node, values, positions, vocabulary.len() as i64, blank)
}

fn cast_map(node: &Node) -> Result<Value> {
    let types = [("TO_FLOAT", DType::F32), ("TO_STRING", DType::String), ("TO_INT64", DType::I64)];
    let (dtype, (keys, values)) = (node.choice("cast_to", &types)?, entries(node)?);
    let (values, length) = (node.cast(values, dtype)?, node.get_or("max_map", 1usize)? as i64);
    if node.choice("map_form", &[("DENSE", false), ("SPARSE", true)])? {
        let zero = match dtype {
            DType::String => node.constant(Tensor::scalar(ByteString::from("0.f"))),
            _ => node.scalar(dtype, 0)?,
        };
        let inside = node.select(node.binary(Compare::GreaterOrEqual, keys, 0)?, keys, length)?;
        return spread(node, values, inside, length, zero);
    }
    let sort = TopK { axis: 0, extreme: Extreme::Min };
    let order = node.apply_many(sort, &[keys, node.shape_of(keys)?])?[1];
    node.unsqueeze(node.gather(values, order, 0)?, &[0])
}
