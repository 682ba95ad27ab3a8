//! Follows the rows through lists, in which exported recurrent layers keep their steps.
//!
//! A list is traced slot by slot. Cutting a tensor into one, or joining one, is traced as the
//! operators on tensors that do the same.

use std::rc::Rc;

use tenrun_graph::Operator;
use tenrun_graph::ir::Node;
use tenrun_ops::{
    Concat, Gather, ListEdit, ListGet, ListJoin, ListLength, ListNew, ListPick, ListSplit,
    Unsqueeze, ZipMaps, resolve_axis,
};
use tenrun_tensor::Tensor;

use super::step::Step;
use super::traced::{Batch, Item, Traced};
use super::walk::tensor;

const LONGEST_LIST: usize = 1 << 12;

type Slots<'a> = Vec<Option<Rc<Traced<'a>>>>;

/// The only output of a node that takes or gives a list, if it can be followed.
pub fn follow<'a>(batch: Batch, node: &'a Node, inputs: &[Item<'a>]) -> Option<Item<'a>> {
    let lists = Lists { batch, node, inputs };
    let slots = match inputs.first() {
        Some(Item::List(slots)) if node.is::<ListEdit>() => lists.edit(slots.to_vec())?,
        Some(Item::List(slots)) if node.is::<ListPick>() => {
            let pick = |index| Some(slots[resolve_axis(index, slots.len()).ok()?].clone());
            lists.integers(1)?.into_iter().map(pick).collect::<Option<_>>()?
        }
        Some(Item::List(slots)) => return lists.read(slots).map(Item::from),
        Some(Item::Tensor(x)) if node.is::<ZipMaps>() => {
            return batch.leads(x).then_some(Item::MapForEachRow);
        }
        Some(Item::Tensor(x)) if inputs.len() == 1 && node.is::<ListSplit>() => {
            lists.cut(x, node.downcast::<ListSplit>()?.axis)?
        }
        None if node.is::<ListNew>() => Vec::new(),
        Some(_) if node.is::<ListNew>() => vec![None; lists.position(0)?],
        _ => return None,
    };
    (slots.len() <= LONGEST_LIST).then(|| Item::List(slots.into()))
}

struct Lists<'s, 'a> {
    batch: Batch,
    node: &'a Node,
    inputs: &'s [Item<'a>],
}

impl<'a> Lists<'_, 'a> {
    fn edit(&self, mut slots: Slots<'a>) -> Option<Slots<'a>> {
        let x = tensor(self.inputs.get(1)?)?;
        let updates = match self.node.downcast::<ListEdit>()? {
            ListEdit::Insert if self.inputs.len() == 2 => {
                vec![(slots.len(), Some(x.clone().into()))]
            }
            ListEdit::Set { .. } => vec![(self.position(2)?, Some(x.clone().into()))],
            ListEdit::Scatter => self.positions(2)?.into_iter().zip(self.cut(x, 0)?).collect(),
            _ => return None,
        };
        for (position, slot) in updates {
            slots.resize(slots.len().max(position + 1), None);
            slots[position] = slot;
        }
        Some(slots)
    }

    fn read(&self, slots: &Slots<'a>) -> Option<Traced<'a>> {
        if self.node.is::<ListLength>() {
            return Some(Traced::constant(Tensor::scalar(slots.len() as i64)));
        }
        if self.node.is::<ListGet>() {
            let position = resolve_axis(*self.integers(1)?.first()?, slots.len()).ok()?;
            return slots[position].as_deref().cloned();
        }
        let &ListJoin { axis, stacks, .. } = self.node.downcast()?;
        let new_axis = Traced::constant(Tensor::from([axis]));
        let part = |slot: &Option<Rc<Traced<'a>>>| match stacks {
            true => self.apply(&Unsqueeze, &[slot.as_deref()?, &new_axis]),
            false => slot.as_deref().cloned(),
        };
        let parts = slots.iter().map(part).collect::<Option<Vec<_>>>()?;
        self.apply(&Concat { axis }, &Vec::from_iter(&parts))
    }

    fn cut(&self, x: &Traced<'a>, axis: i64) -> Option<Slots<'a>> {
        let (shape, single_shape) = x.shapes()?;
        let position = resolve_axis(axis, shape.len()).ok()?;
        let len = shape[position];
        (single_shape.get(position) == Some(&len) && len <= LONGEST_LIST).then_some(())?;
        let piece = |index| {
            let index = Traced::constant(Tensor::scalar(index as i64));
            self.apply(&Gather { axis, batch_axes: 0 }, &[x, &index]).map(|it| Some(it.into()))
        };
        (0..len).map(piece).collect()
    }

    fn apply(&self, operator: &dyn Operator, inputs: &[&Traced<'a>]) -> Option<Traced<'a>> {
        Step { batch: self.batch, node: self.node, operator, inputs }.outputs()?.pop()
    }

    fn integers(&self, input: usize) -> Option<Vec<i64>> {
        tensor(self.inputs.get(input)?)?.shared_value()?.cast_to_vec().ok()
    }

    fn positions(&self, input: usize) -> Option<Vec<usize>> {
        let position = |index| usize::try_from(index).ok().filter(|&it| it <= LONGEST_LIST);
        self.integers(input)?.into_iter().map(position).collect()
    }

    fn position(&self, input: usize) -> Option<usize> {
        self.positions(input)?.pop()
    }
}
