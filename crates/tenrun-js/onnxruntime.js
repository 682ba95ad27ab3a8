export * from "./dist/onnxruntime/index.js";
export * as default from "./dist/onnxruntime/index.js";
