/// Part of `impl Operator`, for the usual ways in which operators keep an axis's indices apart.
macro_rules! keeps_apart {
    (elements) => {
        keeps_apart!(|inputs, axis| axis.elementwise(inputs));
    };
    (the first axis) => {
        keeps_apart!(|_, axis| axis.kept_if(axis.is(0)));
    };
    (all but the last axis) => {
        keeps_apart!(|_, axis| axis.kept_if(!axis.is(-1)));
    };
    (|$inputs:pat_param, $axis:ident| $reach:expr) => {
        fn reach(
            &self,
            $inputs: &tenrun_graph::Facts,
            $axis: tenrun_graph::OutputAxis,
        ) -> Option<Vec<tenrun_graph::Reach>> {
            $reach
        }
    };
}
pub(crate) use keeps_apart;
