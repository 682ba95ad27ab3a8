// One instance of the WebAssembly module, which holds one model.

import { type ErrorKind, TenrunError, invalid, messageOf } from "./error.js";
import type { Gpu, Task } from "./native.js";
import type { Stop } from "./stop.js";

function terminate(workers: Worker[]): void {
  workers.forEach((worker) => worker.terminate());
}

/** Workers would keep the memory of a model that nobody has disposed of. */
const forgotten = new FinalizationRegistry(terminate);

export class Engine {
  gpu: Gpu | undefined;
  /** All that points into the instance. Once this is gone, its memory can be collected. */
  #handles: WeakMap<object, unknown> | undefined = new WeakMap();
  #queue: Promise<unknown> = Promise.resolve();
  readonly #workers: Worker[];

  constructor(workers: Worker[]) {
    this.#workers = workers;
    forgotten.register(this, workers);
  }

  /** Gives the way to `handle`, which fails once the model is disposed of. */
  keep<T>(handle: T): () => T {
    const key = {};
    this.#live().set(key, handle);
    return () => this.#live().get(key) as T;
  }

  /** Calls into the instance, and translates its errors. */
  call<T>(work: () => T): T {
    this.#live();
    try {
      return work();
    } catch (thrown) {
      if (thrown instanceof TenrunError) throw thrown;
      if (Array.isArray(thrown)) throw new TenrunError(...(thrown as [ErrorKind, string]));
      this.dispose();
      throw new TenrunError(
        "internal",
        `a bug in tenrun, or no memory is left: ${messageOf(thrown)}`,
        { cause: thrown },
      );
    }
  }

  /** Does `work` once the earlier calls have ended. */
  async inTurn<T>(stop: Stop, work: () => T | Promise<T>): Promise<T> {
    const earlier = this.#queue;
    const outcome = stop.waitFor(earlier).then(() => {
      stop.check();
      return work();
    });
    this.#queue = Promise.allSettled([earlier, outcome]).then(() => undefined);
    return outcome;
  }

  /** Makes a task now, and gives its result once it has had its turn. */
  async run<T>(stop: Stop, make: () => Task<T>): Promise<T> {
    const task = this.call(make);
    try {
      return await this.inTurn(stop, () => this.#finish(stop, task));
    } finally {
      if (this.#handles) task.free();
    }
  }

  dispose(): void {
    this.#handles = undefined;
    terminate(this.#workers.splice(0));
    this.gpu?.destroy();
    this.gpu = undefined;
  }

  /** Between polls, the page handles its events. */
  async #finish<T>(stop: Stop, task: Task<T>): Promise<T> {
    for (;;) {
      let wake = (): void => undefined;
      const woken = new Promise<void>((resolve) => (wake = resolve));
      const { deadline } = stop;
      const result = this.call(() => task.poll(deadline, wake));
      if (result !== undefined) return result;
      // A run must be polled past its deadline once, to let go of what it holds.
      if (deadline === -Infinity) stop.check();
      await stop.waitFor(woken.then(afterOtherEvents));
    }
  }

  #live(): WeakMap<object, unknown> {
    if (this.#handles) return this.#handles;
    throw invalid("the model has been disposed of");
  }
}

/** A timer would take 4 ms, and a second in a hidden tab. */
function afterOtherEvents(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = (): void => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}
