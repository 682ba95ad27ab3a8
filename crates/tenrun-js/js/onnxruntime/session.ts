import { TenrunError, invalid } from "../error.js";
import { Model, type OpenOptions } from "../model.js";
import type { Port, Signature } from "../signature.js";
import type { FileSource } from "../sources.js";
import { type DataType, type Numbers, Tensor as OwnTensor } from "../tensor.js";
import type { Value } from "../values.js";
import { env } from "./env.js";
import { Tensor } from "./tensor.js";

/** The other options of onnxruntime-web change no result, and have no effect. */
export interface SessionOptions {
  /** The first that works is used: `webgpu`, or `wasm` or `cpu`. */
  executionProviders?: readonly (string | { readonly name: string })[];
  externalData?: readonly (string | { path: string; data: FileSource })[];
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  graphOptimizationLevel?: string;
  extra?: { tenrun?: { signature?: string }; [setting: string]: unknown };
  [setting: string]: unknown;
}

export interface RunOptions {
  terminate?: boolean;
  [setting: string]: unknown;
}

export type ValueMetadata =
  | { name: string; isTensor: false }
  | { name: string; isTensor: true; type: DataType; shape: readonly (number | string)[] };

type Feeds = Readonly<Record<string, Pick<Tensor, "type" | "dims" | "data">>>;
type Fetches = readonly string[] | Readonly<Record<string, Tensor | null>>;

const DEVICES = new Map<string, "cpu" | "gpu">([
  ["cpu", "cpu"],
  ["wasm", "cpu"],
  ["webgpu", "gpu"],
]);

export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly ValueMetadata[];
  readonly outputMetadata: readonly ValueMetadata[];
  readonly #model: Model;
  readonly #signature: Signature;

  private constructor(model: Model, { extra, freeDimensionOverrides: sizes = {} }: SessionOptions) {
    this.#model = model;
    this.#signature = model.signature(extra?.tenrun?.signature);
    this.inputMetadata = this.#signature.inputs
      .filter((it) => !it.hasDefault)
      .map((it) => describe(it, sizes));
    this.outputMetadata = this.#signature.outputs.map((it) => describe(it, sizes));
    this.inputNames = this.inputMetadata.map((it) => it.name);
    this.outputNames = this.outputMetadata.map((it) => it.name);
  }

  static create(model: FileSource, options?: SessionOptions): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    offset: number,
    length?: number,
    options?: SessionOptions,
  ): Promise<InferenceSession>;
  static async create(
    model: FileSource,
    ...rest: (SessionOptions | number | undefined)[]
  ): Promise<InferenceSession> {
    const options = rest.find((it) => typeof it === "object") ?? {};
    const [offset, length] = rest.filter((it) => typeof it === "number");
    const source =
      offset === undefined ? model : new Uint8Array(model as ArrayBuffer, offset, length);
    const names = (options.executionProviders ?? []).map((it) =>
      typeof it === "string" ? it : it.name,
    );
    let failure = new TenrunError(
      "device",
      `tenrun has none of the providers ${names.join(", ")}; it has wasm and webgpu`,
    );
    for (const device of names.length
      ? names.flatMap((it) => DEVICES.get(it) ?? [])
      : ["cpu" as const]) {
      try {
        return new InferenceSession(
          await Model.open(source, { ...openOptions(options), device }),
          options,
        );
      } catch (error) {
        if (!(error instanceof TenrunError && error.kind === "device")) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  run(feeds: Feeds, options?: RunOptions): Promise<Record<string, Tensor>>;
  run(feeds: Feeds, fetches: Fetches, options?: RunOptions): Promise<Record<string, Tensor>>;
  async run(
    feeds: Feeds,
    second: Fetches | RunOptions = {},
    third?: RunOptions,
  ): Promise<Record<string, Tensor>> {
    const listed: [string, unknown][] = Array.isArray(second)
      ? second.map((name: string) => [name, null])
      : Object.entries(second).filter(([name]) => this.outputNames.includes(name));
    const targets = new Map(listed as [string, Tensor | null][]);
    const { terminate } = (targets.size ? third : (second as RunOptions)) ?? {};
    const inputs = Object.entries(feeds).map(
      ([name, { data, dims, type }]) => [name, { data, shape: dims, type }] as const,
    );
    const outputs = await this.#model.run<Value>(Object.fromEntries(inputs), {
      signature: this.#signature.key,
      outputs: targets.size ? [...targets.keys()] : undefined,
      signal: terminate ? AbortSignal.abort() : undefined,
    });
    return Object.fromEntries(
      Object.entries(outputs).map(([name, value]) => [
        name,
        deliver(name, value, targets.get(name)),
      ]),
    );
  }

  release(): Promise<void> {
    return Promise.resolve(this.#model.dispose());
  }

  startProfiling(): never {
    throw new TenrunError("unsupported", "tenrun/onnxruntime does not profile");
  }

  endProfiling(): never {
    this.startProfiling();
  }
}

function openOptions({ externalData = [], graphOptimizationLevel }: SessionOptions): OpenOptions {
  const files = externalData.map((it): [string, FileSource] =>
    typeof it === "string" ? [it, it] : [it.path, it.data],
  );
  return {
    threads: env.wasm.numThreads || undefined,
    optimize: graphOptimizationLevel !== "disabled",
    files: Object.fromEntries(files),
  };
}

function describe(
  { name, type, shape, container }: Port,
  sizes: Readonly<Record<string, number>>,
): ValueMetadata {
  if (container) return { name, isTensor: false };
  const size = (it: number | string | null): number | string =>
    (typeof it === "string" && Object.hasOwn(sizes, it) ? sizes[it] : it) ?? "";
  return { name, isTensor: true, type, shape: shape?.map(size) ?? [] };
}

/** `target` is the caller's own tensor for the output. */
function deliver(name: string, value: Value, target: Tensor | null | undefined): Tensor {
  if (!(value instanceof OwnTensor))
    throw new TenrunError(
      "unsupported",
      `output "${name}" is no tensor; fetch the others, or use Model`,
    );
  if (!target) return new Tensor(value.type, value.data, value.shape);
  if (
    target.type !== value.type ||
    target.dims.join() !== value.shape.join() ||
    value.type === "string"
  ) {
    throw invalid(
      `output "${name}" is ${value.type}[${value.shape.join(", ")}], which its tensor cannot take`,
    );
  }
  (target.data as Float32Array).set(value.data as Numbers as Float32Array);
  return target;
}
