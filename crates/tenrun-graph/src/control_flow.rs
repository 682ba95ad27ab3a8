use tenrun_tensor::{DType, LimitExceeded, Limits};

use crate::ir::{Action, Block, Value};
use crate::{Builder, Content, Fact, Result, ensure, invalid};

type LoopBody<'a> = dyn FnMut(&[Value]) -> Result<(Value, Vec<Value>)> + 'a;

impl Builder {
    /// Chooses between two computations, which `branch` builds for `true` and for `false`.
    ///
    /// A branch may use any value from outside it. Under a constant condition only one is built.
    pub fn conditional(
        &self,
        condition: Value,
        mut branch: impl FnMut(bool) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        self.build_branches(condition, &mut branch)
    }

    /// Not generic, so that it is compiled once.
    fn build_branches(
        &self,
        condition: Value,
        branch: &mut dyn FnMut(bool) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        self.check_condition(condition)?;
        if let Some(known) = self.known(condition) {
            return branch(*known.item()?);
        }
        let then = self.nested(Vec::new(), || branch(true))?;
        let otherwise = self.nested(Vec::new(), || branch(false))?;
        let (count, other_count) = (then.outputs.len(), otherwise.outputs.len());
        ensure!(
            count == other_count,
            "one branch has {count} outputs, and the other {other_count}"
        );
        let pairs = then.outputs.iter().zip(&otherwise.outputs);
        let facts =
            pairs.map(|(&a, &b)| self.fact(a).either(&self.fact(b))).collect::<Result<_>>()?;
        Ok(self.push(Action::If(Box::new([then, otherwise])), vec![condition], facts))
    }

    /// Repeats a computation while a condition holds, and returns the last carried values.
    ///
    /// `body` gets the carried values, and returns the next condition and carried values. It may
    /// use any value from outside. It is built again if the carried shapes turn out to change.
    pub fn repeat_while(
        &self,
        condition: Value,
        initial: &[Value],
        mut body: impl FnMut(&[Value]) -> Result<(Value, Vec<Value>)>,
    ) -> Result<Vec<Value>> {
        let surplus =
            || Err(invalid!("a loop's body gives more than its {} values", initial.len()));
        self.repeat_and_collect(condition, initial, &mut body, &|_| surplus(), &|_, _| surplus())
    }

    /// [`repeat_while`](Self::repeat_while) for a body that gives more values after the carried
    /// ones. Each of those is gathered over the turns, and follows the carried values in the result.
    ///
    /// `start` builds the empty collection for such values, and `add` puts one in a collection.
    pub fn repeat_and_collect(
        &self,
        condition: Value,
        initial: &[Value],
        body: &mut LoopBody<'_>,
        start: &dyn Fn(&Fact) -> Result<Value>,
        add: &dyn Fn(Value, Value) -> Result<Value>,
    ) -> Result<Vec<Value>> {
        self.check_condition(condition)?;
        let mut block = self.settle(initial, 1, &mut |carried| {
            let (condition, next) = body(carried)?;
            self.check_condition(condition)?;
            let (taken, given) = (carried.len(), next.len());
            ensure!(taken <= given, "a loop's body takes {taken} values, but gives {given}");
            Ok([vec![condition], next].concat())
        })?;
        let mut inputs = [&[condition], initial].concat();
        for position in inputs.len()..block.outputs.len() {
            let row = block.outputs[position];
            inputs.push(start(&self.fact(row))?);
            let tail =
                self.settle(&inputs[position..], 0, &mut |all| Ok(vec![add(all[0], row)?]))?;
            block.inputs.extend(tail.inputs);
            block.nodes.extend(tail.nodes);
            block.outputs[position] = tail.outputs[0];
        }
        let facts = block.inputs.iter().map(|&carried| self.fact(carried)).collect();
        Ok(self.push(Action::While(Box::new(block)), inputs, facts))
    }

    /// Builds a block whose outputs from `first` on become its inputs, until the facts of the
    /// inputs hold on every turn.
    fn settle(
        &self,
        initial: &[Value],
        first: usize,
        build: &mut dyn FnMut(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<Block> {
        // Each loop that is built again builds its inner loops again, which would double the time
        // with each level. Deep inside such loops it is assumed at once that the sizes change.
        const MOST_NESTED_RETRIES: usize = 2;
        let retries = self.nested_retries.get();
        let guess = |&value: &Value| match retries < MOST_NESTED_RETRIES {
            true => self.fact(value),
            false => without_sizes(&self.fact(value)),
        };
        let (mut facts, mut is_retry) = (Vec::from_iter(initial.iter().map(guess)), false);
        loop {
            let carried: Vec<_> = facts.iter().map(|fact| self.input(fact.clone())).collect();
            self.nested_retries.set(retries + usize::from(is_retry));
            let block = self.nested(carried.clone(), || build(&carried));
            self.nested_retries.set(retries);
            let block = block?;
            let pairs = facts.iter().zip(&block.outputs[first..]);
            let widened = pairs.map(|(fact, &next)| fact.either(&self.fact(next)));
            let widened = widened.collect::<Result<Vec<_>>>()?;
            if widened == facts {
                return Ok(block);
            }
            (facts, is_retry) = (widened, true);
        }
    }

    /// What would be known of the values that `build` gives. Its nodes are dropped.
    pub fn trial(&self, build: impl FnOnce() -> Result<Vec<Value>>) -> Result<Vec<Fact>> {
        let outputs = self.nested(Vec::new(), build)?.outputs;
        Ok(outputs.into_iter().map(|output| self.fact(output)).collect())
    }

    fn nested(
        &self,
        inputs: Vec<Value>,
        build: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<Block> {
        self.count_node()?;
        let depth = self.depth.get();
        LimitExceeded::check("subgraph_depth", Limits::current().subgraph_depth, depth + 1)?;
        let (outer_nodes, origin) = (self.nodes.take(), self.origin.borrow().clone());
        self.depth.set(depth + 1);
        let outputs = build();
        self.depth.set(depth);
        self.origin.replace(origin);
        let nodes = self.nodes.replace(outer_nodes);
        Ok(Block { inputs, nodes, outputs: outputs? })
    }

    fn check_condition(&self, condition: Value) -> Result<()> {
        let fact = self.fact(condition);
        let is_flag = fact.dtype == DType::Bool && fact.element_count().may_equal(1);
        ensure!(is_flag, "a condition must be one bool, but is {fact}");
        Ok(())
    }
}

fn without_sizes(fact: &Fact) -> Fact {
    let content = fact.content.as_deref().map(|content| match content {
        Content::List(element) => Content::List(without_sizes(element)),
        Content::Optional(element) => Content::Optional(without_sizes(element)),
        Content::Map { .. } => content.clone(),
    });
    Fact { content: content.map(Into::into), ..Fact::ranked(fact.dtype, fact.rank()) }
}
