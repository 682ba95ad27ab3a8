//! ONNX's protobuf files, and their conversion to tensors and ports.

mod layout;
mod packing;
pub mod proto;
pub mod tensor;
pub mod types;
pub mod value;
pub mod wire;
