// The builds of the engine. A program downloads only the one that it needs.

import { Downloads } from "./download.js";
import { TenrunError } from "./error.js";
import type { Bindings } from "./native.js";

export interface Build {
  module: WebAssembly.Module;
  bind: () => Bindings;
}

/** Bundlers find the files only where each name is spelled out. */
const BUILDS = {
  simd: () => [import("./wasm/simd.js"), new URL("./wasm/simd.wasm", import.meta.url)] as const,
  relaxed: () =>
    [import("./wasm/relaxed.js"), new URL("./wasm/relaxed.wasm", import.meta.url)] as const,
  gpu: () => [import("./wasm/gpu.js"), new URL("./wasm/gpu.wasm", import.meta.url)] as const,
};

export type BuildName = keyof typeof BUILDS;

/** A module with a shared memory, and a function that does a relaxed multiply-add. */
const RELAXED_PROBE = Uint8Array.of(
  ...[0, 97, 115, 109, 1, 0, 0, 0],
  ...[1, 6, 1, 96, 1, 123, 1, 123],
  ...[3, 2, 1, 0],
  ...[5, 4, 1, 3, 1, 1],
  ...[10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11],
);

export async function buildFor(device: "cpu" | "gpu"): Promise<BuildName> {
  if (device === "cpu") return WebAssembly.validate(RELAXED_PROBE) ? "relaxed" : "simd";
  const { navigator } = globalThis as {
    navigator?: { gpu?: { requestAdapter(): Promise<unknown> } };
  };
  if (await navigator?.gpu?.requestAdapter()) return "gpu";
  throw new TenrunError(
    "device",
    "no GPU was found; it needs a browser with WebGPU, and a secure page",
  );
}

const compiled = new Map<BuildName, Promise<Build>>();

export function compile(name: BuildName): Promise<Build> {
  const start = async (): Promise<Build> => {
    const [bindings, url] = BUILDS[name]();
    const [{ default: bind }, bytes] = await Promise.all([bindings, new Downloads({}).get(url)]);
    return { module: await WebAssembly.compile(bytes), bind };
  };
  const build = compiled.get(name) ?? start();
  compiled.set(name, build);
  // A download that failed may succeed next time.
  build.catch(() => compiled.delete(name));
  return build;
}
