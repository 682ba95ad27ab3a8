//! Tests on small models that are built here. The standard's own suite is in `fixtures/onnx`.

mod attention;
mod buffered;
mod control_flow;
mod edges;
mod files;
mod generation;
mod old_versions;
mod refusals;
mod support;
