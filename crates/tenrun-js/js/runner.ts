import type { Engine } from "./engine.js";
import { invalid } from "./error.js";
import type * as native from "./native.js";
import type { Signature } from "./signature.js";
import { Stop, type StopOptions } from "./stop.js";
import type { Tensor } from "./tensor.js";
import { type Inputs, type Packed, type Value, unpackAll } from "./values.js";

export interface RunnerOptions {
  /** Its key, if the model has several. */
  signature?: string;
  /** For each output that becomes an input of the next call, that input. It stays inside, and `run` leaves it out. */
  carry?: Readonly<Record<string, string>>;
  /** Inputs to start with. A carried one is otherwise zeros, or empty if it grows. */
  inputs?: Inputs;
}

type Pack = (inputs: Inputs) => [string[], Packed[]];

export class Runner {
  readonly signature: Signature;
  readonly #engine: Engine;
  readonly #pack: Pack;
  readonly #outputs: string[];
  #native: () => native.Runner;

  /** @internal */
  constructor(
    engine: Engine,
    runner: native.Runner,
    signature: Signature,
    pack: Pack,
    { carry = {}, inputs = {} }: RunnerOptions,
  ) {
    this.signature = signature;
    this.#engine = engine;
    this.#pack = pack;
    this.#outputs = signature.outputs
      .map((it) => it.name)
      .filter((name) => !Object.hasOwn(carry, name));
    this.#native = engine.keep(runner);
    const start = pack(inputs);
    engine.call(() => runner.set(...start));
    for (const [output, input] of Object.entries(carry))
      engine.call(() => runner.carry(output, input));
  }

  /** An input that is left out keeps its value. */
  run<Output extends Value = Tensor>(
    inputs: Inputs = {},
    options: StopOptions = {},
  ): Promise<Record<string, Output>> {
    return Stop.during(options, async (stop) => {
      const given = this.#pack(inputs);
      const results = await this.#engine.run(stop, () =>
        this.#native().invoke(...given, this.#outputs),
      );
      return unpackAll(this.#outputs, results) as Record<string, Output>;
    });
  }

  /** Puts the variables and the carried inputs back as they were at the start. */
  reset(): Promise<void> {
    return this.#inTurn((runner) => runner.reset());
  }

  /** Keeps the first `length` positions of each carried input that grows, such as a decoder's cache. */
  cut(length: number): Promise<void> {
    if (length !== length >>> 0) return Promise.reject(invalid(`a length cannot be ${length}`));
    return this.#inTurn((runner) => runner.cut(length));
  }

  /** Frees its state. The model stays. */
  dispose(): Promise<void> {
    return this.#inTurn((runner) => {
      runner.free();
      this.#native = (): never => {
        throw invalid("the runner has been disposed of");
      };
    });
  }

  #inTurn(work: (runner: native.Runner) => void): Promise<void> {
    return Stop.during({}, (stop) =>
      this.#engine.inTurn(stop, () => this.#engine.call(() => work(this.#native()))),
    );
  }
}
