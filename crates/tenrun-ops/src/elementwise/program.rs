use smallvec::SmallVec;
use tenrun_kernels::{Chain, Link};

use crate::support::*;
use crate::{Binary, Unary};

/// One step of an [`Elementwise`] program. It works on a stack of numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Pushes the element of an input.
    Input(usize),
    /// Pushes a number.
    Number(f32),
    /// Replaces the top number by a function of it.
    Unary(Unary),
    /// Replaces the top two numbers by a function of them. The lower is the left operand.
    Binary(Binary),
}

/// A formula of `float32` inputs that broadcast, computed in one pass over memory.
///
/// Its program is the formula in postfix order, and says nothing of how a back end runs it. For each
/// element of the output, the steps start on an empty stack and leave the result there. Each rounds
/// as its operator does alone. `x · sigmoid(y) + 1` is:
///
/// ```
/// use tenrun_ops::{Binary, Elementwise, Step, Unary};
///
/// let steps = vec![
///     Step::Input(0),
///     Step::Input(1),
///     Step::Unary(Unary::Sigmoid),
///     Step::Binary(Binary::Mul),
///     Step::Number(1.0),
///     Step::Binary(Binary::Add),
/// ];
/// assert_eq!(Elementwise::new(steps).unwrap().input_count(), 2);
/// ```
#[derive(Clone)]
pub struct Elementwise {
    steps: Vec<Step>,
    chain: Chain,
}

impl Elementwise {
    /// The most steps in a program.
    pub const MOST_STEPS: usize = 48;

    /// `None` unless the steps leave one computed number, read an input, and are few enough. They
    /// may read seven inputs, hold two computed numbers at a time, and use the functions that have
    /// SIMD kernels.
    pub fn new(steps: Vec<Step>) -> Option<Self> {
        let link = |step: &Step| {
            Some(match *step {
                Step::Input(input) => Link::Input(input),
                Step::Number(number) => Link::Number(number),
                Step::Unary(function) => Link::Unary(function.kernel()?),
                Step::Binary(function) => Link::Binary(function.kernel()?),
            })
        };
        let chain = Chain::new(steps.iter().map(link).collect::<Option<Vec<_>>>()?)?;
        let program = Self { steps, chain };
        (program.steps.len() <= Self::MOST_STEPS && program.input_count() > 0).then_some(program)
    }

    /// The program.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// How many inputs it takes.
    pub fn input_count(&self) -> usize {
        let count = |step: &Step| if let Step::Input(input) = step { input + 1 } else { 0 };
        self.steps.iter().map(count).max().unwrap_or(0)
    }

    /// Without the `first` input, the output's own values stand in for it.
    fn compute(
        &self,
        first: Option<&Tensor>,
        others: &[&Tensor],
        output: &mut Tensor,
        context: &mut Context,
    ) -> Result<()> {
        let mut operands = [(&[][..], &[][..]); Chain::MOST_INPUTS];
        for (operand, tensor) in operands.iter_mut().zip(others) {
            *operand = (tensor.as_slice()?, tensor.shape());
        }
        let own =
            first.map(|it| it.as_slice().map(|values| (values, &it.shape()[..]))).transpose()?;
        let (operands, shape) = (&operands[..others.len()], output.shape().clone());
        if !self.chain.run(&context.cpu(), own, operands, output.as_mut_slice()?, &shape) {
            let stale = std::mem::take(output);
            let first = match first {
                Some(first) => {
                    context.recycle(stale);
                    first.clone()
                }
                None => stale,
            };
            *output = self.step_by_step(first, others, context)?;
        }
        Ok(())
    }

    /// Gives each function a pass of its own over a tensor of its own shape, as separate nodes do.
    fn step_by_step(
        &self,
        first: Tensor,
        others: &[&Tensor],
        context: &mut Context,
    ) -> Result<Tensor> {
        let (mut stack, mut first) = (SmallVec::<[Tensor; 4]>::new(), Some(first));
        for (at, step) in self.steps.iter().enumerate() {
            let mut pop = || stack.pop().unwrap_or_default();
            let result = match *step {
                // Its last reader may overwrite it.
                Step::Input(0) if !self.steps[at + 1..].contains(step) => {
                    first.take().unwrap_or_default()
                }
                Step::Input(0) => first.clone().unwrap_or_default(),
                Step::Input(input) => others[input - 1].clone(),
                Step::Number(number) => {
                    let mut scalar = context.allocate(DType::F32, &Shape::default())?;
                    scalar.as_mut_slice()?[0] = number;
                    scalar
                }
                Step::Unary(function) => apply(&function, pop(), None, context)?,
                Step::Binary(function) => {
                    let right = pop();
                    apply(&function, pop(), Some(right), context)?
                }
            };
            stack.push(result);
        }
        Ok(stack.pop().unwrap_or_default())
    }
}

/// Applies an elementwise operator, in the memory of `left` if it can.
fn apply(
    operator: &dyn Operator,
    mut left: Tensor,
    right: Option<Tensor>,
    context: &mut Context,
) -> Result<Tensor> {
    let (own, other) = (&left.shape()[..], right.as_ref().map_or(&[][..], |it| it.shape()));
    let size = |shape: &[usize], back| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let axes = (0..own.len().max(other.len())).rev();
    let shape = Shape::from_iter(axes.map(|back| size(own, back).max(size(other, back))));
    if left.reusable_bytes() > 0 && *left.shape() == shape {
        operator.evaluate_in_place(&mut left, right.as_ref().as_slice(), context)?;
    } else {
        let mut output = [context.allocate(DType::F32, &shape)?];
        let operands = SmallVec::<[_; 2]>::from_iter([&left].into_iter().chain(&right));
        operator.evaluate(&operands, &mut output, context)?;
        drop(operands);
        let [output] = output;
        context.recycle(std::mem::replace(&mut left, output));
    }
    context.recycle(right.unwrap_or_default());
    Ok(left)
}

impl std::fmt::Debug for Elementwise {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Elementwise").field(&self.steps).finish()
    }
}

impl Operator for Elementwise {
    has_role!(Maps);

    fn may_pass_on(&self) -> bool {
        true
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let count = self.input_count();
        ensure!(inputs.len() == count, "needs {count} inputs, but has {}", inputs.len());
        let dtype = check_same_type(inputs.iter())?;
        ensure!(dtype == DType::F32, "takes float32, not {dtype}");
        Ok(vec![broadcast_facts(dtype, inputs.iter())?])
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.compute(Some(inputs[0]), &inputs[1..], &mut outputs[0], context)
    }

    fn memory(&self, _: DType) -> Memory {
        Memory::InPlace
    }

    fn evaluate_in_place(
        &self,
        target: &mut Tensor,
        others: &[&Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.compute(None, others, target, context)
    }
}
