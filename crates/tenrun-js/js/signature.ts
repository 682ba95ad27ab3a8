import { invalid } from "./error.js";
import type { DataType } from "./tensor.js";

export interface Port {
  readonly name: string;
  /** For a container, this and the shape are those of what it holds. */
  readonly type: DataType;
  /** A free size is its name, or `null`. So is the whole shape, if even the rank is free. */
  readonly shape: readonly (number | string | null)[] | null;
  readonly container: "list" | "map" | "optional" | null;
  /** Whether an input may be left out. */
  readonly hasDefault: boolean;
  /** An element stands for `(element - zeroPoint) * scale`. */
  readonly quantization: { scales: number[]; zeroPoints: number[]; axis: number } | null;
}

export interface Signature {
  readonly key: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

export function named(ports: readonly Port[], name: string, what: string): Port {
  const port = ports.find((it) => it.name === name);
  if (port) return port;
  throw invalid(
    `there is no ${what} "${name}"; there are ${ports.map((it) => it.name).join(", ")}`,
  );
}
