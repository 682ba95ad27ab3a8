import { buildFor, compile } from "./builds.js";
import { Downloads, type Progress } from "./download.js";
import { Engine } from "./engine.js";
import { TenrunError, invalid } from "./error.js";
import type * as native from "./native.js";
import { type FileSource, type ModelSource, beside, gather, read } from "./sources.js";
import type { Stop, StopOptions } from "./stop.js";
import { hasStarted, startWorkers, threadCount } from "./workers.js";

export interface OpenOptions extends StopOptions {
  /** With `gpu`, what has no WebGPU kernel still runs on the CPU. */
  device?: "cpu" | "gpu";
  /** The most to use, in a page that is cross-origin isolated. By default, a thread for each core, up to 4. */
  threads?: number;
  /** Files that the model names, such as its shards or external data, if they are not beside it. */
  files?: Readonly<Record<string, FileSource>>;
  /** For `fetch`, such as headers. */
  request?: RequestInit;
  onProgress?: (progress: Progress) => void;
  optimize?: boolean;
}

export interface Loaded {
  engine: Engine;
  model: native.Model;
  threads: number;
}

/** No block of WebAssembly's memory is larger. */
const LARGEST_FILE = 2 ** 31 - 1;

export async function load(source: ModelSource, options: OpenOptions, stop: Stop): Promise<Loaded> {
  const { device = "cpu", optimize = true } = options;
  if (!["cpu", "gpu"].includes(device))
    throw invalid(`"${device}" is not a device: give cpu or gpu`);
  const name = await buildFor(device);
  const threads = threadCount(name, options.threads);
  const downloads = new Downloads({ ...options.request, signal: stop.signal }, options.onProgress);
  const readAll = (sources: [string, FileSource][]): Promise<[string, Uint8Array][]> =>
    Promise.all(sources.map(async ([file, from]) => [file, await read(from, downloads)]));

  const arriving = Promise.all([
    compile(name),
    gather(source, downloads),
    readAll(Object.entries(options.files ?? {})),
  ]);
  await stop.waitFor(arriving);
  stop.check();
  const [{ module, bind }, { main, files, url }, given] = await arriving;

  const bindings = bind();
  const { memory } = await bindings({ module_or_path: module });
  const loading = new bindings.Loading(threads, optimize);
  const workers = startWorkers(threads, module, memory);
  const engine = new Engine(workers);
  try {
    await stop.waitFor(Promise.all(workers.map(hasStarted)));
    if (device === "gpu") {
      engine.gpu = await engine.run(stop, () => bindings.Gpu.request());
      loading.use_gpu(engine.gpu);
    }
    for (let next = [...files, ...given]; ;) {
      for (const [file, bytes] of next) {
        if (bytes.length > LARGEST_FILE)
          throw new TenrunError(
            "limit",
            `${file} has 2 GiB or more, which WebAssembly cannot hold`,
          );
        engine.call(() => loading.add(file, bytes));
      }
      const outcome = await engine.run(stop, () => loading.load(main, url !== undefined));
      if (!Array.isArray(outcome)) {
        loading.free();
        return { engine, model: outcome, threads };
      }
      next = await readAll(outcome.map((file) => [file, beside(url!, file)]));
    }
  } catch (error) {
    engine.dispose();
    throw error;
  }
}
