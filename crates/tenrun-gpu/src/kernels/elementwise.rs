//! Runs a [`Formula`]: each thread computes four elements.

use std::sync::Arc;

use tenrun_graph::{Fact, Operator, Result, Role, unsupported};
use tenrun_tensor::Tensor;

use super::layout::broadcast;
use super::{Call, Candidate, Choice, Kernel, Refusal};
use crate::formula::{Code, Formula};
use crate::session::GpuSession;
use crate::shader::{Launch, source};

pub(super) fn choose(candidate: &Candidate) -> Option<Choice> {
    let (node, count) = (candidate.node, candidate.node.inputs.len());
    let operator =
        node.operator().filter(|it| it.role().is_elementwise() || it.role() == Role::Converts)?;
    let formula = candidate.operator().unwrap_or_else(|| Formula::of(operator.clone(), count));
    let facts = Vec::from_iter((0..count).map(|input| candidate.fact(input).clone()));
    let refusal = || Refusal(format!("it has no GPU kernel for {}", facts[0]));
    Some(formula.compile(&facts).map(|code| Box::new(code) as _).ok_or_else(refusal))
}

impl Kernel for Code {
    fn record(&self, Call { session, inputs, outputs }: Call) -> Result<()> {
        launch(session, self, inputs, &outputs[0])
    }
}

/// Runs one operator, for a kernel that has several steps.
pub(super) fn apply(
    session: &mut GpuSession,
    operator: impl Operator,
    inputs: &[&Tensor],
    y: &Tensor,
) -> Result<()> {
    let facts = Vec::from_iter(inputs.iter().map(|input| Fact::of(input)));
    let code = Formula::of(Arc::new(operator), inputs.len()).compile(&facts);
    launch(session, &code.ok_or_else(|| unsupported!("a step has no GPU kernel"))?, inputs, y)
}

fn launch(session: &mut GpuSession, code: &Code, inputs: &[&Tensor], y: &Tensor) -> Result<()> {
    let shapes = Vec::from_iter(code.positioned.iter().map(|&at| &inputs[at].shape()[..]));
    let axes = broadcast::<6>(y.shape(), &shapes)?;
    // An input of the output's own size needs no arithmetic, and its four loads become one.
    let whole = code
        .positioned
        .iter()
        .enumerate()
        .map(|(bit, &at)| usize::from(inputs[at].len() == y.len()) << bit);
    let mut launch = Launch::new("formula");
    for (name, input) in Code::INPUTS.into_iter().zip(inputs) {
        launch.input(name, input);
    }
    let bits =
        |&[first, second]: &[f32; 2]| [first.to_bits() as usize, second.to_bits() as usize, 0, 0];
    launch
        .choice("WHOLE", whole.sum())
        .choice("RANK", axes.len())
        .table("axes", axes.iter().map(|axis| axis.row(0)))
        .table("more_axes", axes.iter().map(|axis| axis.row(3)))
        .table("parameters", code.parameters.iter().map(bits))
        .source(source!("kernels/math.wgsl"))
        .source(source!("kernels/elementwise.wgsl"))
        .generated(&code.text)
        .for_each_element(y, 8)?;
    if code.can_fail {
        launch.may_fail();
    }
    session.launch(&launch)
}
