import { TenrunError, invalid } from "./error.js";

export interface StopOptions {
  /** Makes the call fail as `cancelled`. */
  signal?: AbortSignal;
  /** Makes the call fail as `timeout` after so many milliseconds. */
  timeout?: number;
}

const LONGEST_TIMER = 2 ** 31 - 1;

/** When one call gives up. */
export class Stop {
  readonly #aborter = new AbortController();
  readonly #signal: AbortSignal | undefined;
  readonly #deadline: number;

  private constructor({ signal, timeout = Infinity }: StopOptions) {
    if (!(timeout >= 0)) throw invalid(`the timeout cannot be ${timeout}`);
    this.#signal = signal;
    this.#deadline = performance.now() + timeout;
  }

  static async during<T>(options: StopOptions, work: (stop: Stop) => Promise<T>): Promise<T> {
    const stop = new Stop(options);
    const { signal, timeout = Infinity } = options;
    const fire = (): void => stop.#aborter.abort();
    const timer = timeout <= LONGEST_TIMER ? setTimeout(fire, timeout) : undefined;
    signal?.addEventListener("abort", fire);
    try {
      stop.check();
      return await work(stop);
    } catch (error) {
      throw stop.#holds() ? stop.#error() : error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", fire);
    }
  }

  get signal(): AbortSignal {
    return this.#aborter.signal;
  }

  /** For the engine, which can read the clock in the middle of a step, but hears no event. */
  get deadline(): number {
    return this.#holds() ? -Infinity : this.#deadline;
  }

  check(): void {
    if (this.#holds()) throw this.#error();
  }

  /** Waits until `promise` is settled, or it is time to give up. */
  waitFor(promise: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      const end = (): void => {
        this.signal.removeEventListener("abort", end);
        resolve();
      };
      this.signal.addEventListener("abort", end);
      promise.then(end, end);
      if (this.#holds()) end();
    });
  }

  #holds(): boolean {
    return (
      this.signal.aborted || this.#signal?.aborted === true || performance.now() >= this.#deadline
    );
  }

  #error(): TenrunError {
    return this.#signal?.aborted
      ? new TenrunError("cancelled", "the call was cancelled", { cause: this.#signal.reason })
      : new TenrunError("timeout", "the deadline passed");
  }
}
