use tenrun_tensor::{DType, LimitExceeded, Limits};

use crate::ir::{Action, Block, Value};
use crate::{Builder, Fact, Result, ensure};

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
        self.build_loop(condition, initial, &mut body)
    }

    fn build_loop(
        &self,
        condition: Value,
        initial: &[Value],
        body: &mut LoopBody<'_>,
    ) -> Result<Vec<Value>> {
        self.check_condition(condition)?;
        let mut facts: Vec<Fact> = initial.iter().map(|&value| self.fact(value)).collect();
        loop {
            let carried: Vec<_> = facts.iter().map(|fact| self.input(fact.clone())).collect();
            let block = self.nested(carried.clone(), || {
                let (condition, next) = body(&carried)?;
                self.check_condition(condition)?;
                let (taken, given) = (carried.len(), next.len());
                ensure!(taken == given, "a loop's body takes {taken} values, but gives {given}");
                Ok([vec![condition], next].concat())
            })?;
            let pairs = facts.iter().zip(&block.outputs[1..]);
            let widened = pairs.map(|(fact, &next)| fact.either(&self.fact(next)));
            let widened = widened.collect::<Result<Vec<_>>>()?;
            if widened == facts {
                let inputs = [&[condition], initial].concat();
                return Ok(self.push(Action::While(Box::new(block)), inputs, facts));
            }
            facts = widened;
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
