use pyo3::prelude::*;
use tenrun::Interrupt;

#[pyclass(frozen, module = "tenrun")]
#[derive(Default)]
pub struct CancelToken(tenrun::CancelToken);

#[pymethods]
impl CancelToken {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    #[getter]
    fn is_cancelled(&self) -> bool {
        Interrupt::on(self.0.clone()).has_fired()
    }
}

pub fn unless_cancelled<T>(token: Option<&CancelToken>, work: impl FnOnce() -> T) -> T {
    match token {
        Some(token) => Interrupt::on(token.0.clone()).scope(work),
        None => work(),
    }
}
