import type { Engine } from "./engine.js";
import { invalid } from "./error.js";
import { type Loaded, type OpenOptions, load } from "./loading.js";
import type * as native from "./native.js";
import { type Picture, type PictureOptions, pixelsOf } from "./pictures.js";
import { Runner, type RunnerOptions } from "./runner.js";
import type { Port, Signature } from "./signature.js";
import type { ModelSource } from "./sources.js";
import { Stop, type StopOptions } from "./stop.js";
import type { Tensor } from "./tensor.js";
import { type Inputs, type Packed, type Value, packAll, unpack, unpackAll } from "./values.js";

export type { OpenOptions };

export interface RunOptions extends StopOptions {
  /** Its key, if the model has several. */
  signature?: string;
  /** Computes only these. */
  outputs?: readonly string[];
}

interface Description extends Pick<
  Model,
  "format" | "signatures" | "labels" | "properties" | "cpuSteps"
> {
  defaultKey: string | null;
}

export class Model {
  readonly format: "ONNX" | "TFLite" | "TF.js";
  readonly signatures: readonly Signature[];
  /** The names of its classes, if the file has them. */
  readonly labels: readonly string[];
  /** What the file says of its author, licence and the like. */
  readonly properties: Readonly<Record<string, string>>;
  /** How many threads it computes on. */
  readonly threads: number;
  /** For a model on the GPU, how many of its steps run on the CPU. */
  readonly cpuSteps: number;
  readonly #defaultKey: string | null;
  readonly #engine: Engine;
  readonly #native: () => native.Model;

  private constructor({ engine, model, threads }: Loaded) {
    const description = JSON.parse(model.describe()) as Description;
    ({
      format: this.format,
      signatures: this.signatures,
      defaultKey: this.#defaultKey,
    } = description);
    ({ labels: this.labels, properties: this.properties, cpuSteps: this.cpuSteps } = description);
    this.threads = threads;
    this.#engine = engine;
    this.#native = engine.keep(model);
  }

  /** Opens an ONNX, TFLite or TF.js model. */
  static open(source: ModelSource, options: OpenOptions = {}): Promise<Model> {
    return Stop.during(options, async (stop) => new Model(await load(source, options, stop)));
  }

  get inputs(): readonly Port[] {
    return this.signature().inputs;
  }

  get outputs(): readonly Port[] {
    return this.signature().outputs;
  }

  /** The signature with this key, or the default one. */
  signature(key?: string): Signature {
    const signature = this.signatures.find((it) => it.key === (key ?? this.#defaultKey));
    if (signature) return signature;
    const keys = this.signatures.map((it) => it.key).join(", ");
    throw invalid(
      `the model has no ${key === undefined ? "default signature" : `signature "${key}"`}; it has ${keys}`,
    );
  }

  /** Runs from the initial state. The inputs are copied at once, and the calls of a model take turns. */
  run<Output extends Value = Tensor>(
    inputs: Inputs,
    options: RunOptions = {},
  ): Promise<Record<string, Output>> {
    return Stop.during(options, async (stop) => {
      const signature = this.signature(options.signature);
      const outputs = options.outputs ?? signature.outputs.map((it) => it.name);
      const given = this.#pack(inputs, signature);
      const results = await this.#engine.run(stop, () =>
        this.#native().run(signature.key, ...given, outputs),
      );
      return unpackAll(outputs, results) as Record<string, Output>;
    });
  }

  /** A runner keeps the model's variables, and what it carries, from one call to the next. */
  runner(options: RunnerOptions = {}): Runner {
    const signature = this.signature(options.signature);
    const runner = this.#engine.call(() => this.#native().runner(signature.key));
    return new Runner(
      this.#engine,
      runner,
      signature,
      (inputs) => this.#pack(inputs, signature),
      options,
    );
  }

  /** Resizes and scales a picture for an input, by default the first. */
  fit(
    picture: Picture,
    options: PictureOptions & { signature?: string; input?: string } = {},
  ): Tensor {
    const { signature: wanted, input, ...steps } = options;
    const { key, inputs } = this.signature(wanted);
    const { data, width, height } = pixelsOf(picture);
    const name = input ?? inputs[0]?.name ?? "";
    return unpack(
      this.#engine.call(() =>
        this.#native().fit(key, name, data, width, height, JSON.stringify(steps)),
      ),
    ) as Tensor;
  }

  /** Frees its memory and threads. Calls that are under way fail. */
  dispose(): void {
    this.#engine.dispose();
  }

  #pack(inputs: Inputs, signature: Signature): [string[], Packed[]] {
    return packAll(inputs, signature, (picture, input) =>
      this.fit(picture, { signature: signature.key, input }),
    );
  }
}
