// The threads of a page that is cross-origin isolated.

import type { BuildName } from "./builds.js";
import { invalid } from "./error.js";

const MOST_BY_DEFAULT = 4;

/** It is text, so that it needs no file on the page's own origin. A worker only computes, and calls no import. */
const WORKER = `onmessage = ({ data: { module, memory, index } }) => {
  const imports = {};
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = kind === "memory" ? memory : () => {};
  }
  const engine = new WebAssembly.Instance(module, imports).exports;
  engine.may_wait.value = 1;
  engine.__wbindgen_start();
  postMessage("ready");
  try {
    engine.serve(index);
  } catch (error) {
    engine.desert(index);
    throw error;
  }
};`;

export function threadCount(build: BuildName, wanted: number | undefined): number {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted > 0))
    throw invalid(`there cannot be ${wanted} threads`);
  if (build !== "relaxed" || !globalThis.crossOriginIsolated || !globalThis.Worker) return 1;
  // This counts each core's second thread too.
  const most = navigator.hardwareConcurrency;
  return Math.min(wanted ?? Math.min(MOST_BY_DEFAULT, Math.ceil(most / 2)), most);
}

export function startWorkers(
  threads: number,
  module: WebAssembly.Module,
  memory: WebAssembly.Memory,
): Worker[] {
  const workers: Worker[] = [];
  for (let index = 1; index < threads; index++) {
    const url = URL.createObjectURL(new Blob([WORKER], { type: "text/javascript" }));
    try {
      const worker = new Worker(url);
      worker.postMessage({ module, memory, index });
      workers.push(worker);
    } catch {
      // The page's security policy forbids it.
    }
    URL.revokeObjectURL(url);
  }
  return workers;
}

/** A worker can start only while the page is idle. If it fails, the others do its work. */
export function hasStarted(worker: Worker): Promise<unknown> {
  return new Promise((resolve) => (worker.onmessage = worker.onerror = resolve));
}
