//! Which features an input takes, and in what shape.

use tenrun_graph::{Error, Extent, Port, Result, ensure, invalid, unsupported};
use tenrun_image::Image;
use tenrun_tensor::{DType, Shape, Tensor};

use crate::names::{Key, shorten};
use crate::record::{Column, Feature, Record};
use crate::reshape::fit;
use crate::setup::Setup;

pub struct Binding {
    pub port: Port,
    /// Whether the first axis runs over records. If not, a record is the whole input.
    pub is_batched: bool,
    keys: Vec<Key>,
    /// Whether it takes a table's columns because nothing has its name.
    is_by_position: bool,
    /// The type that features are converted to; `float32` if they are then quantized.
    dtype: DType,
    /// The shape of a record, if the input's rank is known.
    sizes: Option<Vec<Option<usize>>>,
}

impl Binding {
    /// Matches the signature's inputs to the features of a first record.
    pub fn all(setup: &Setup, record: &Record, kept: &[Key]) -> Result<Vec<Self>> {
        let (inputs, mut bindings) = (&setup.signature.inputs, Vec::new());
        let has_one_input = inputs.iter().filter(|port| port.default.is_none()).count() == 1;
        for port in inputs {
            let mapped = setup.options.map.iter().find(|(input, _)| *input == port.name);
            let own = if mapped.is_none() { record.key(&port.name)? } else { None };
            let is_by_position = mapped.is_none() && own.is_none() && record.is_table();
            let keys = match (mapped, own) {
                (Some((_, names)), _) => {
                    names.iter().map(|it| record.require(it)).collect::<Result<_>>()?
                }
                (None, Some(key)) => vec![key],
                (None, None) if port.default.is_some() => continue,
                (None, None) if has_one_input => record.data_besides(kept),
                (None, None) => Vec::new(),
            };
            ensure!(
                keys.len() == 1 || !setup.engine.is_text(),
                "it is unclear which has the text; choose with `columns` among: {}",
                record.describe()
            );
            ensure!(
                !keys.is_empty(),
                "no feature is named like input {port}; choose with `map` among: {}",
                record.describe()
            );
            let takes_several = is_by_position && keys.len() > 1;
            let binding = Self::new(setup, port, keys, record).map_err(|error| {
                let advice = "all columns go to the only input, unless `keep` sets some aside";
                let is_text = takes_several && error.to_string().ends_with("not a plain number");
                if is_text { invalid!("{error}; {advice}") } else { error }
            });
            bindings.push(Self { is_by_position, ..binding? });
        }
        ensure!(!bindings.is_empty(), "the signature takes nothing from the data");
        Ok(bindings)
    }

    fn new(setup: &Setup, port: &Port, keys: Vec<Key>, record: &Record) -> Result<Self> {
        if port.dtype == DType::Variant {
            return Err(unsupported!("input {port} is no tensor, so no feature can fill it"));
        }
        let is_quantized_here = port.quantization.is_some() && record.get(&keys[0])?.is_real();
        let dtype = if is_quantized_here { DType::F32 } else { port.dtype };
        let sizes = port.shape.as_ref().map(|it| Vec::from_iter(it.iter().map(Extent::fixed)));
        let whole = Self {
            port: port.clone(),
            is_batched: false,
            keys,
            is_by_position: false,
            dtype,
            sizes,
        };
        let batched = Self {
            port: port.clone(),
            is_batched: true,
            keys: whole.keys.clone(),
            is_by_position: false,
            dtype,
            sizes: match whole.sizes.as_deref() {
                Some([] | [Some(0), ..]) => return Ok(whole),
                sizes => sizes.map(|sizes| sizes[1..].to_vec()),
            },
        };
        let fits = |binding: &Self| binding.read(setup, record, &mut binding.column());
        // Under a free first axis, twice the values are far likelier a mistake than two frames.
        let may_be_whole = !matches!(whole.sizes.as_deref(), Some([None, _, ..]));
        match fits(&batched) {
            Err(_) if may_be_whole && fits(&whole).is_ok() => Ok(whole),
            outcome => outcome.map(|()| batched),
        }
    }

    /// Says which columns it takes, if only their order decides that.
    pub fn notice(&self) -> Option<String> {
        const MOST: usize = 50;
        let (last, others) = self.keys.split_last().filter(|_| self.is_by_position)?;
        let quote = |key: &Key| format!("{:?}", shorten(&key.name));
        let more = (others.len() > MOST).then(|| format!("{} more", others.len() - MOST));
        let names = others.iter().take(MOST).map(quote).chain(more).chain([quote(last)]);
        let (input, names) = (&self.port.name, Vec::from_iter(names).join(", "));
        Some(match others {
            [] => format!("input {input:?} takes the column {names}"),
            _ => format!("input {input:?} takes these columns, by position: {names}"),
        })
    }

    pub fn column(&self) -> Column {
        Column::new(self.dtype)
    }

    /// The declared size of the batch axis, if there is such an axis.
    pub fn batch_extent(&self) -> Option<&Extent> {
        self.port.shape.as_ref().filter(|_| self.is_batched)?.first()
    }

    /// Adds a record to `column` as its next row.
    pub fn read(&self, setup: &Setup, record: &Record, column: &mut Column) -> Result<()> {
        let mut own = None;
        for key in &self.keys {
            let shape = self.extend(setup, record.get(key)?, column);
            let shape = shape.and_then(|shape| self.check_missing(column).map(|()| shape));
            own = shape.map_err(|error| error.at(key))?.filter(|_| self.keys.len() == 1);
        }
        column.finish_rows(1, self.row_shape(own, column.pending())?);
        Ok(())
    }

    /// Adds all rows of a block at once. It fails if they differ in shape, or if any is bad.
    #[cfg(feature = "parquet")]
    pub fn read_block(&self, block: &crate::arrow::Block, column: &mut Column) -> Result<()> {
        let values = block.join(&self.keys, self.dtype, &mut column.missing)?;
        self.check_missing(column)?;
        column.extend_tensor(&values)?;
        let own = (self.keys.len() == 1).then(|| values.shape()[1..].into());
        column.finish_rows(block.rows, self.row_shape(own, values.len() / block.rows)?);
        Ok(())
    }

    /// Quantizing would turn NaN into an ordinary number.
    fn check_missing(&self, column: &Column) -> Result<()> {
        let is_lost = column.missing > 0 && self.dtype != self.port.dtype;
        ensure!(!is_lost, "the value is missing, and a quantized input has no NaN to stand for it");
        Ok(())
    }

    fn row_shape(&self, own: Option<Shape>, count: usize) -> Result<Shape> {
        match &self.sizes {
            Some(sizes) => fit(sizes, own.as_deref(), count).ok_or_else(|| self.misfit(own, count)),
            None => Ok(own.unwrap_or_else(|| [count].into())),
        }
    }

    fn extend(&self, setup: &Setup, feature: &Feature, to: &mut Column) -> Result<Option<Shape>> {
        let Some(file) = feature.bytes().filter(|_| self.dtype != DType::String) else {
            return to.extend(feature);
        };
        let mut port = self.port.clone();
        if let Some([batch, _, _, _]) = port.shape.as_deref_mut() {
            *batch = Extent::Any;
        }
        let pixels = setup.engine.fit_image(&port, &Image::decode(file)?, &setup.options.images)?;
        to.extend_tensor(&pixels)?;
        Ok(Some(pixels.shape().clone()))
    }

    #[cold]
    fn misfit(&self, own: Option<Shape>, count: usize) -> Error {
        let port = &self.port;
        match (&self.keys[..], own) {
            ([key], Some(own)) if own.len() > 1 => {
                invalid!("{key} has shape {own}, which is no row of input {port}")
            }
            ([key], _) => invalid!("{key} has {count} values, which make no row of input {port}"),
            (keys, _) => invalid!(
                "the {count} values from {} to {} make no row of input {port}; set ids and labels \
                 aside with `keep`, or choose with `map`",
                keys[0],
                keys[keys.len() - 1]
            ),
        }
    }

    /// The input for some rows of `column`, padded to `size` rows.
    pub fn tensor(&self, column: &Column, rows: &[usize], size: usize) -> Result<Tensor> {
        let tensor = match self.is_batched {
            true => column.stack(rows, size)?,
            false => column.stack(rows, 1)?.into_shape(column.shape(rows[0]))?,
        };
        match self.port.quantization.as_ref().filter(|_| self.dtype != self.port.dtype) {
            Some(quantization) => Ok(tensor.quantize(self.port.dtype, quantization)?),
            None => Ok(tensor),
        }
    }
}
