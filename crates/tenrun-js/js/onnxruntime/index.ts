// Stands in for onnxruntime-web.

export { env } from "./env.js";
export { InferenceSession } from "./session.js";
export type { RunOptions, SessionOptions, ValueMetadata } from "./session.js";
export { Tensor } from "./tensor.js";
