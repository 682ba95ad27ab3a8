use std::any::Any;
use std::fmt::Debug;

use tenrun_tensor::{DType, Interrupt, Tensor};

use crate::{Context, Fact, Facts, OutputAxis, Reach, Result, Role, invalid, unsupported};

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
        let path = path.split_once('<').map_or(path, |(bare, _)| bare);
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
    ///
    /// A loop that can be long calls [`pace`](tenrun_tensor::pace), so that a deadline ends it.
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

    /// What kind of work it does, which lets passes move, merge and place it.
    fn role(&self) -> Role {
        Role::Other
    }

    /// Whether it reads only the shape of an input, which may then be on any device.
    #[doc(hidden)]
    fn only_measures(&self, _input: usize) -> bool {
        self.role() == Role::Measures
    }

    /// Whether elements of an input may come out unchanged but for their sign, as from a maximum.
    fn may_pass_on(&self) -> bool {
        !self.role().is_arithmetic()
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
    /// so an operator that says nothing, and whose [role](Self::role) is not elementwise, makes
    /// them run one by one.
    fn reach(&self, inputs: &Facts, axis: OutputAxis) -> Option<Vec<Reach>> {
        self.role().is_elementwise().then(|| axis.elementwise(inputs))?
    }

    /// Whether constant inputs may be folded before the passes have seen the node.
    fn folds_early(&self) -> bool {
        true
    }

    /// The only output, if the inputs' shapes alone decide it.
    fn value_from_shapes(&self, _inputs: &[Fact]) -> Option<Tensor> {
        None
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
