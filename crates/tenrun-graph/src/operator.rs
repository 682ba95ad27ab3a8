use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use tenrun_kernels::Cpu;
use tenrun_tensor::{DType, Interrupt, Tensor};

use crate::{Constant, Context, Fact, Facts, OutputAxis, Reach, Result, invalid, unsupported};

/// One kind of computation: a shape rule and an evaluation.
///
/// ```
/// use tenrun_graph::{Context, Fact, Facts, Operator, Result};
/// use tenrun_tensor::Tensor;
///
/// #[derive(Debug)]
/// struct Double;
///
/// impl Operator for Double {
///     fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
///         let [x] = inputs.exactly()?;
///         Ok(vec![x.clone()])
///     }
///
///     fn evaluate(&self, inputs: &[&Tensor], outputs: &mut [Tensor], _: &mut Context) -> Result<()> {
///         for (y, x) in outputs[0].as_mut_slice::<f32>()?.iter_mut().zip(inputs[0].as_slice::<f32>()?) {
///             *y = 2.0 * x;
///         }
///         Ok(())
///     }
/// }
///
/// let doubled = tenrun_graph::evaluate(&Double, &[&Tensor::from([1.5f32])], &mut Context::serial())?;
/// assert_eq!(doubled, [Tensor::from([3.0f32])]);
/// # Ok::<(), tenrun_graph::Error>(())
/// ```
pub trait Operator: Any + Debug + Send + Sync {
    /// The name in messages and profiles.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>();
        path.rsplit("::").next().unwrap_or(path)
    }

    /// Checks the inputs and describes the outputs.
    ///
    /// It is called once at load with what is known then, and again with full shapes and values
    /// whenever they differ from the last run's. So `evaluate` may rely on all that it checks.
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>>;

    /// Computes the outputs.
    ///
    /// Each output whose shape `infer` gave arrives with that shape and *stale elements*. Any
    /// other is the operator's to assign. If all outputs are empty, there is no call.
    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()>;

    /// Where the outputs' memory comes from, given the type of the first input.
    fn memory(&self, _dtype: DType) -> Memory {
        Memory::Provided
    }

    /// Turns the first input, `target`, into the first output. See [`Memory::InPlace`].
    fn evaluate_in_place(
        &self,
        _target: &mut Tensor,
        _other_inputs: &[&Tensor],
        _context: &mut Context,
    ) -> Result<()> {
        Err(unsupported!("cannot work in place"))
    }

    /// Whether it uses state or chance. Such nodes keep their order, and are never folded or dropped.
    fn is_stateful(&self) -> bool {
        false
    }

    /// Whether a [stateful](Self::is_stateful) operator neither changes state nor uses chance.
    fn only_reads_state(&self) -> bool {
        false
    }

    /// What each index along an axis of an output is made from, if it is computed apart from the
    /// other indices, and in a way that depends on neither its position nor the axis's length.
    ///
    /// The answer has an entry for each input; those left off at the end are [`Reach::Whole`].
    /// `inputs` have passed [`infer`](Self::infer). Scoring relies on this to put rows in one batch,
    /// so an operator that says nothing makes them run one by one.
    fn reach(&self, _inputs: &Facts, _axis: OutputAxis) -> Option<Vec<Reach>> {
        None
    }

    /// Whether the only output consists of elements of the first input, which may have any type,
    /// and is never looked at to choose them.
    fn only_picks(&self) -> bool {
        false
    }

    /// Whether constant inputs may be folded before the passes have seen the node.
    fn folds_early(&self) -> bool {
        true
    }

    /// The only output, if the inputs' shapes alone decide it.
    fn value_from_shapes(&self, _inputs: &[Fact]) -> Option<Tensor> {
        None
    }

    /// A faster operator that has absorbed some constant inputs, such as packed weights.
    ///
    /// It is called once, after all passes. Both slices have an entry for each input. Nodes with
    /// the same constants may share the result, so it must be right for inputs of any shape.
    fn bind(
        &self,
        _inputs: &[Fact],
        _constants: &[Option<&Constant>],
        _cpu: &Cpu,
    ) -> Result<Option<Bound>> {
        Ok(None)
    }

    /// The floating-point operations of one evaluation, where they are what takes the time.
    fn flops(&self, _inputs: &[&Tensor], _outputs: &[Tensor]) -> u64 {
        0
    }
}

/// Where an operator's outputs get their memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// The executor provides it.
    Provided,
    /// Like `Provided`; but if the first input is dead and has the only output's type and shape,
    /// [`Operator::evaluate_in_place`] is called.
    InPlace,
    /// The only output is the first input under the inferred shape. Nothing is evaluated.
    View,
    /// The operator assigns all outputs itself.
    Assigned,
}

/// The result of [`Operator::bind`].
#[derive(Clone, Debug)]
pub struct Bound {
    /// The replacement.
    pub operator: Arc<dyn Operator>,
    /// The positions of the inputs that it still takes.
    pub inputs: Vec<usize>,
}

/// Runs one operator outside a graph.
pub fn evaluate(
    operator: &dyn Operator,
    inputs: &[&Tensor],
    context: &mut Context,
) -> Result<Vec<Tensor>> {
    let facts: Vec<_> = inputs.iter().map(|input| Fact::of(input)).collect();
    let values: Vec<_> = inputs.iter().copied().map(Some).collect();
    let expected = operator.infer(&Facts::new(&facts, &values))?;
    let memory = inputs.first().map_or(Memory::Provided, |first| operator.memory(first.dtype()));
    if memory == Memory::View {
        let shape = expected.first().and_then(Fact::shape);
        return Ok(vec![
            inputs[0].reshape(shape.ok_or_else(|| invalid!("a view needs a shape"))?)?,
        ]);
    }
    let provide = |fact: &Fact| match fact.shape() {
        Some(shape) => context.allocate(fact.dtype, &shape),
        None => Ok(Tensor::default()),
    };
    let mut outputs = expected.iter().map(provide).collect::<Result<Vec<_>>>()?;
    if operator.is_stateful() || !expected.iter().all(|fact| fact.element_count() == 0.into()) {
        operator.evaluate(inputs, &mut outputs, context)?;
        Interrupt::check()?;
    }
    Ok(outputs)
}
