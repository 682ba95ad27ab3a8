export interface Env {
  /** `numThreads` is the most that each later session uses. The rest has no effect. */
  wasm: { numThreads?: number; [setting: string]: unknown };
  webgpu: Record<string, unknown>;
  webgl: Record<string, unknown>;
  /** It has no `web`, for which transformers.js would download ONNX Runtime's own WebAssembly. */
  readonly versions: { readonly common: string };
  logLevel?: string;
  debug?: boolean;
}

export const env: Env = { wasm: {}, webgpu: {}, webgl: {}, versions: { common: "1.31.0" } };
