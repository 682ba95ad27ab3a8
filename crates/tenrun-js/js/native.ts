// What the Rust in `src` exports.

import type { Packed } from "./values.js";

export interface Bindings {
  (options: { module_or_path: WebAssembly.Module }): Promise<{ memory: WebAssembly.Memory }>;
  Loading: new (threads: number, optimize: boolean) => Loading;
  /** Only in the build for the GPU. */
  Gpu: { request(): Task<Gpu> };
}

export interface Gpu {
  destroy(): void;
}

export interface Task<T> {
  poll(deadline: number, wake: () => void): T | undefined;
  free(): void;
}

export interface Loading {
  use_gpu(gpu: Gpu): void;
  add(name: string, bytes: Uint8Array): void;
  load(name: string, canFetch: boolean): Task<Model | string[]>;
  free(): void;
}

export interface Model {
  describe(): string;
  run(key: string, names: string[], values: Packed[], outputs: readonly string[]): Task<Packed[]>;
  runner(key: string): Runner;
  fit(
    key: string,
    input: string,
    pixels: ArrayLike<number>,
    width: number,
    height: number,
    steps: string,
  ): Packed;
}

export interface Runner {
  set(names: string[], values: Packed[]): void;
  carry(output: string, input: string): void;
  invoke(names: string[], values: Packed[], outputs: readonly string[]): Task<Packed[]>;
  reset(): void;
  cut(length: number): void;
  free(): void;
}
