//! The rule for each operator, one module for each family.

mod control_flow;
mod convolution;
mod dense;
mod elementwise;
mod image;
mod lookup;
mod mediapipe;
mod movement;
mod recurrent;
mod reduction;
mod shape;
mod spectrum;
mod stablehlo;
mod state;

use tenrun_graph::{CustomNode, Lowering};
use tenrun_opset::{Rule, Table, rule};

use self::prelude::*;
pub use self::state::State;

mod prelude {
    pub use tenrun_graph::{Result, Value, ensure, invalid, unsupported};
    pub use tenrun_ops::*;
    pub use tenrun_tensor::{DType, Tensor};

    pub(super) use super::{Rules, many, one};
    pub use crate::node::Node;
    pub use crate::schema::options;
}

/// How an operator is lowered.
#[derive(Clone)]
pub enum Lower {
    One(fn(&Node) -> Result<Value>),
    Many(fn(&Node) -> Result<Vec<Value>>),
    User(Lowering),
}

type Rules = Vec<Rule<Lower>>;

/// A new version of an operator only adds types or options, and an unknown one of either is
/// refused by name. So each rule serves all versions.
fn one(name: &str, lower: fn(&Node) -> Result<Value>) -> Rule<Lower> {
    rule(name, .., Lower::One(lower))
}

fn many(name: &str, lower: fn(&Node) -> Result<Vec<Value>>) -> Rule<Lower> {
    rule(name, .., Lower::Many(lower))
}

pub fn table() -> Table<Lower> {
    let families = [
        control_flow::rules(),
        convolution::rules(),
        dense::rules(),
        elementwise::rules(),
        image::rules(),
        lookup::rules(),
        mediapipe::rules(),
        movement::rules(),
        recurrent::rules(),
        reduction::rules(),
        shape::rules(),
        spectrum::rules(),
        stablehlo::rules(),
        state::rules(),
    ];
    families.into_iter().flatten().collect()
}

impl Lower {
    pub fn apply(&self, node: &Node) -> Result<Vec<Value>> {
        match self {
            Self::One(lower) => Ok(vec![lower(node)?]),
            Self::Many(lower) => lower(node),
            Self::User(lowering) => {
                let inputs = (0..node.input_count()).map(|input| node.optional_real(input));
                let attributes = crate::attributes::read(&node.operator.custom_options)?;
                lowering.lower(node, &CustomNode::new(inputs.collect::<Result<_>>()?, attributes))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_consistent() {
        assert_eq!(super::table().check(), []);
    }
}
