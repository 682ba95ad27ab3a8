//! The nodes that carry a tensor between the host and the device.

use tenrun_tensor::{DType, Tensor};

use crate::{Context, Error, ErrorKind, Fact, Facts, Memory, Operator, Result};

/// Copies its input to the device, unless it is there.
#[derive(Clone, Copy, Debug)]
pub struct Upload;

/// Copies its input to the host, unless it is there. The executor does that itself, since it may
/// have to pause.
#[derive(Clone, Copy, Debug)]
pub struct Download;

impl Operator for Upload {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(inputs.exactly::<1>()?.to_vec())
    }

    fn evaluate(
        &self,
        inputs: &[&Tensor],
        outputs: &mut [Tensor],
        context: &mut Context,
    ) -> Result<()> {
        outputs[0] = context.device()?.upload(inputs[0])?;
        Ok(())
    }

    fn memory(&self, _: DType) -> Memory {
        Memory::Assigned
    }
}

impl Operator for Download {
    fn infer(&self, inputs: &Facts) -> Result<Vec<Fact>> {
        Ok(inputs.exactly::<1>()?.to_vec())
    }

    fn evaluate(&self, _: &[&Tensor], _: &mut [Tensor], _: &mut Context) -> Result<()> {
        Err(Error::new(ErrorKind::Internal, "only the executor can download"))
    }
}
