use tenrun_kernels::Cpu;

use super::*;

/// What an operator needs from its [`Context`] to call a kernel.
pub trait OnCpu {
    /// The first argument of every kernel.
    fn cpu(&self) -> Cpu<'_>;

    /// Lends `work` the CPU and `len` floats with unspecified values.
    fn with_scratch<R>(
        &mut self,
        len: usize,
        work: impl FnOnce(&Cpu, &mut [f32]) -> R,
    ) -> Result<R>;
}

impl OnCpu for Context {
    #[inline]
    fn cpu(&self) -> Cpu<'_> {
        Cpu::on(self.threads())
    }

    fn with_scratch<R>(
        &mut self,
        len: usize,
        work: impl FnOnce(&Cpu, &mut [f32]) -> R,
    ) -> Result<R> {
        if len == 0 {
            return Ok(work(&self.cpu(), &mut []));
        }
        let mut scratch = self.allocate(DType::F32, &[len].into())?;
        let result = work(&self.cpu(), scratch.as_mut_slice()?);
        self.recycle(scratch);
        Ok(result)
    }
}
