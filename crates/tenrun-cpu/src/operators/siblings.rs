use tenrun_graph::{Context, Fact, Facts, Operator, Result, Role, ensure};
use tenrun_ops::BlockedMatMul;
use tenrun_ops::internals::multiply_adds;
use tenrun_tensor::Tensor;

/// Blocked products of one input, such as a decoder's queries, keys and values. They round the input
/// once, and are one job for the threads.
///
/// Takes `[x]` and then each member's other inputs, and gives each member's result.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockedSiblings(pub Vec<Sibling>);

/// A product without a residual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sibling {
    pub(crate) product: BlockedMatMul,
    /// The product's activation, as the kernel knows it.
    pub(crate) activation: tenrun_kernels::Unary,
    /// How many inputs it has after `x`.
    input_count: usize,
}

impl Sibling {
    /// `None` unless the product's inputs after `x` are few enough, and a kernel has its activation.
    pub fn new(product: BlockedMatMul, input_count: usize) -> Option<Self> {
        let activation = product.activation.kernel()?;
        (input_count <= product.operand_count()).then_some(Self {
            product,
            activation,
            input_count,
        })
    }
}

impl BlockedSiblings {
    /// Each product, with its share of the inputs after `x`.
    pub(crate) fn members<'a, T>(
        &'a self,
        mut inputs: &'a [T],
    ) -> impl Iterator<Item = (&'a BlockedMatMul, &'a [T])> {
        self.0.iter().map_while(move |it| Some((&it.product, inputs.split_off(..it.input_count)?)))
    }
}

impl Operator for BlockedSiblings {
    fn role(&self) -> Role {
        Role::Multiplies
    }

    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        let count = 1 + self.0.iter().map(|it| it.input_count).sum::<usize>();
        ensure!(inputs.len() == count, "needs {count} inputs, but has {}", inputs.len());
        let infer = |(product, own): (&BlockedMatMul, &[Fact])| {
            Ok(product.infer(&Facts::new(&[&inputs[..1], own].concat(), &[]))?.remove(0))
        };
        self.members(&inputs[1..]).map(infer).collect()
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        self.members(&inputs[1..]).zip(outputs.chunks_mut(1)).try_for_each(|((it, own), output)| {
            it.evaluate(&[&inputs[..1], own].concat(), output, context)
        })
    }

    fn flops(&self, inputs: &[&Tensor], _: &[Tensor]) -> u64 {
        multiply_adds(inputs[0], &[self.0.iter().map(|it| it.product.matrix.columns).sum()])
    }
}
