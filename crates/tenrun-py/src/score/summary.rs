use pyo3::prelude::*;

type Fields = (u64, u64, u64, u64, u64, Option<u64>, u64, u64, u64);

#[pyclass(frozen, get_all, module = "tenrun")]
pub struct Summary {
    rows: u64,
    skipped: u64,
    resumed: u64,
    missing: u64,
    empty_rows: u64,
    first_empty_line: Option<u64>,
    escaped_cells: u64,
    not_finite: u64,
    cut_texts: u64,
}

#[pymethods]
impl Summary {
    #[new]
    #[pyo3(signature = (
        rows, skipped, resumed, missing=0, empty_rows=0, first_empty_line=None, escaped_cells=0,
        not_finite=0, cut_texts=0,
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are its fields")]
    fn new(
        rows: u64,
        skipped: u64,
        resumed: u64,
        missing: u64,
        empty_rows: u64,
        first_empty_line: Option<u64>,
        escaped_cells: u64,
        not_finite: u64,
        cut_texts: u64,
    ) -> Self {
        Self {
            rows,
            skipped,
            resumed,
            missing,
            empty_rows,
            first_empty_line,
            escaped_cells,
            not_finite,
            cut_texts,
        }
    }

    fn __getnewargs__(&self) -> Fields {
        let Self { rows, skipped, resumed, missing, empty_rows, first_empty_line, .. } = *self;
        (
            rows,
            skipped,
            resumed,
            missing,
            empty_rows,
            first_empty_line,
            self.escaped_cells,
            self.not_finite,
            self.cut_texts,
        )
    }

    fn __repr__(&self) -> String {
        let others = [
            ("missing", self.missing),
            ("empty_rows", self.empty_rows),
            ("escaped_cells", self.escaped_cells),
            ("not_finite", self.not_finite),
            ("cut_texts", self.cut_texts),
        ];
        let others = others.iter().filter(|(_, count)| *count > 0);
        let others = String::from_iter(others.map(|(name, count)| format!(", {name}={count}")));
        let Self { rows, skipped, resumed, .. } = self;
        format!("Summary(rows={rows}, skipped={skipped}, resumed={resumed}{others})")
    }
}

impl From<tenrun::score::Summary> for Summary {
    fn from(own: tenrun::score::Summary) -> Self {
        let tenrun::score::Summary { rows, skipped, resumed, missing, empty_rows, .. } = own;
        Self::new(
            rows,
            skipped,
            resumed,
            missing,
            empty_rows,
            own.first_empty_line,
            own.escaped_cells,
            own.not_finite,
            own.cut_texts,
        )
    }
}
