//! A classifier's best classes, in place of all its scores.

use tenrun_graph::{Result, ensure};
use tenrun_loader::{class_count, top_classes};
use tenrun_tensor::{ByteString, DType, Shape, Tensor, TensorMap, Variant};

use super::field::Field;
use crate::error::flatten;
use crate::setup::Setup;

const USUAL_COUNT: usize = 5;

pub struct Ranking {
    count: usize,
    labels: Option<Tensor>,
    /// For each of a row's fields, whether it holds scores.
    is_ranked: Vec<bool>,
}

impl Ranking {
    /// `first` is a row whose outputs come after `kept` other fields.
    pub fn new(setup: &Setup, first: &[Field], kept: usize) -> Result<Option<Self>> {
        let options = &setup.options;
        if options.top.is_none() && options.labels.is_empty() {
            return Ok(None);
        }
        let own = setup.engine.labels();
        let labels = if options.labels.is_empty() { own } else { &options.labels };
        let holds_scores = |is_kind: fn(DType) -> bool| {
            let fits = move |(at, field): (usize, &Field)| {
                let classes = scores_of(*field).map_or(0, |scores| class_count(&scores));
                let has_labels =
                    if labels.is_empty() { classes > 1 } else { classes == labels.len() };
                at >= kept && is_kind(field.values().dtype()) && has_labels
            };
            Vec::from_iter(first.iter().enumerate().map(fits))
        };
        // Integers beside real numbers are ids or counts.
        let mut candidates = [DType::is_float, DType::is_integer].into_iter().map(holds_scores);
        let is_ranked = candidates.find(|found| found.contains(&true)).unwrap_or_default();
        let describe =
            |field: &Field| format!("{}{:?}", field.values().dtype(), field.values().shape);
        let rows = Vec::from_iter(first[kept..].iter().map(describe)).join(", ");
        ensure!(
            !is_ranked.is_empty() || !labels.is_empty(),
            "no output holds scores to rank; for a row, the model gives {rows}"
        );
        ensure!(
            !is_ranked.is_empty(),
            "there are {} labels, but for a row the model gives {rows}; each class needs one label",
            labels.len()
        );
        let labels =
            (!labels.is_empty()).then(|| Tensor::from_strings(labels.iter().map(|it| &**it)));
        Ok(Some(Self { count: options.top.map_or(USUAL_COUNT, usize::from), labels, is_ranked }))
    }

    /// The names of the fields that [`apply`](Self::apply) gives.
    pub fn rename(&self, names: Vec<String>, setup: &Setup) -> Result<Vec<String>> {
        let mut renamed = Vec::new();
        for (name, &is_ranked) in names.iter().zip(&self.is_ranked) {
            if !is_ranked {
                renamed.push(name.clone());
                continue;
            }
            for new in [format!("{name}_classes"), format!("{name}_scores")] {
                let is_kept = setup.options.keep.iter().any(|(kept, _)| *kept == new);
                ensure!(!is_kept && !names.contains(&new), "two values would be named {new:?}");
                renamed.push(new);
            }
        }
        Ok(renamed)
    }

    /// The row with classes and their scores for each ranked field. `store` comes to hold those.
    pub fn apply<'a>(
        &self,
        row: &[Field<'a>],
        store: &'a mut Vec<[Tensor; 2]>,
    ) -> Result<Vec<Field<'a>>> {
        for (&field, _) in row.iter().zip(&self.is_ranked).filter(|(_, is_ranked)| **is_ranked) {
            store.push(self.rank(field)?);
        }
        let (mut ranked, mut fields) = (store.iter(), Vec::new());
        for (&field, &is_ranked) in row.iter().zip(&self.is_ranked) {
            match is_ranked {
                true => fields.extend(ranked.next().into_iter().flatten().map(Field::whole)),
                false => fields.push(field),
            }
        }
        Ok(fields)
    }

    fn rank(&self, field: Field) -> Result<[Tensor; 2]> {
        let scores = scores_of(field)?;
        let keys = field.variant().and_then(Variant::get::<TensorMap>).map(|map| &map.keys);
        let (labels, classes) = (self.labels.as_ref().or(keys), class_count(&scores));
        let count = labels.map_or(classes, Tensor::len);
        ensure!(count == classes, "there are {count} labels for {classes} classes");
        let rows = top_classes(&scores, self.count).map_err(flatten)?;
        let shape: Shape = match (rows.len(), self.count.min(classes)) {
            (1, count) => [count].into(),
            (rows, count) => [rows, count].into(),
        };
        let best = rows.concat();
        let names = match labels {
            Some(labels) if labels.dtype() == DType::String => {
                let labels = labels.as_slice::<ByteString>()?;
                Tensor::from_fn(&shape, |at| labels[best[at].index].clone())?
            }
            Some(keys) => {
                let keys = keys.cast_to_vec::<i64>()?;
                Tensor::from_fn(&shape, |at| keys[best[at].index])?
            }
            None => Tensor::from_fn(&shape, |at| best[at].index as i64)?,
        };
        Ok([names, Tensor::from_fn(shape, |at| best[at].score)?])
    }
}

/// A row's scores, as a batch of one.
fn scores_of(field: Field) -> Result<Tensor> {
    let shape: Shape = [1].iter().chain(field.values().shape).copied().collect();
    Ok(field.values().to_tensor()?.cast(DType::F32)?.into_shape(shape)?)
}
