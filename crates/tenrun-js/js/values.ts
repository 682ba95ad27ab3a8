// Inputs and outputs, and the form in which they cross to `src/values.rs`.

import { invalid } from "./error.js";
import { type Picture, isPicture } from "./pictures.js";
import { type Port, type Signature, named } from "./signature.js";
import {
  type DataType,
  type Elements,
  type Strings,
  Tensor,
  arrayFor,
  fitsType,
  product,
  typeOf,
} from "./tensor.js";

type Scalar = number | bigint | string;

/** A tensor, a list, a map, or an optional that holds nothing. */
export type Value = Tensor | Value[] | Map<Scalar, Scalar> | null;

/** Elements without a shape get the input's, if only one can fit. */
export type Input =
  | { readonly data: Elements; readonly shape: readonly number[]; readonly type?: DataType }
  | Elements
  | Picture
  | readonly Input[]
  | ReadonlyMap<Scalar, Scalar>
  | null;

export type Inputs = Readonly<Record<string, Input>>;

export type Packed =
  [type: DataType, shape: readonly number[], contents: Uint8Array | Strings | Packed[]] | null;

export function packAll(
  inputs: Inputs,
  signature: Signature,
  fit: (picture: Picture, input: string) => Tensor,
): [string[], Packed[]] {
  const pack = (input: Input, port: Port): Packed => {
    if (input === null) return null;
    if (input instanceof Map) return ["map", [], packMap(input as Map<Scalar, Scalar>, port)];
    if (Array.isArray(input) && (port.container === "list" || input[0] instanceof Tensor)) {
      return [
        "list",
        [],
        (input as Input[]).map((part) => pack(part, { ...port, container: null })),
      ];
    }
    return packTensor(isPicture(input) ? fit(input, port.name) : tensorOf(input, port));
  };
  const entries = Object.entries(inputs);
  return [
    Object.keys(inputs),
    entries.map(([name, input]) => pack(input, named(signature.inputs, name, "input"))),
  ];
}

function packMap(map: Map<Scalar, Scalar>, port: Port): Packed[] {
  const keys = [...map.keys()];
  const keyType = typeof keys[0] === "string" ? "string" : "int64";
  return [
    new Tensor(keys, undefined, keyType),
    new Tensor([...map.values()], undefined, port.type),
  ].map(packTensor);
}

function packTensor({ type, shape, data }: Tensor): Packed {
  return [
    type,
    shape,
    Array.isArray(data) ? data : new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
  ];
}

function tensorOf(input: unknown, port: Port): Tensor {
  const isBare = Array.isArray(input) || ArrayBuffer.isView(input);
  const { data, shape, type } = (isBare ? { data: input } : (input ?? {})) as Partial<Tensor>;
  if (!data) throw invalid(`input "${port.name}" is no tensor, array or picture`);
  const ownType = ArrayBuffer.isView(data) && !fitsType(data, port.type) ? typeOf(data) : port.type;
  return new Tensor(data, shape ?? shapeFor(data.length, port), type ?? ownType);
}

function shapeFor(count: number, { name, shape }: Port): number[] {
  const least = shape?.map((size) => (typeof size === "number" ? size : 1));
  const free = shape?.flatMap((size, axis) => (typeof size === "number" ? [] : [axis])) ?? [];
  if (least && (free.length === 0 || product(least) === count)) return least;
  const [axis, other] = free;
  if (least && axis !== undefined && other === undefined && count % product(least) === 0) {
    return least.with(axis, count / product(least));
  }
  throw invalid(`${count} elements do not show the shape of input "${name}"; give a Tensor`);
}

export function unpack(packed: Packed): Value {
  if (packed === null) return null;
  const [type, shape, contents] = packed;
  if (contents instanceof Uint8Array)
    return new Tensor(new (arrayFor(type))(contents.buffer), shape, type);
  if (type === "string") return new Tensor(contents as Strings, shape, type);
  const parts = (contents as Packed[]).map(unpack);
  if (type === "list") return parts;
  const [keys, values] = parts as [Tensor, Tensor];
  return new Map(
    Array.from(keys.data as ArrayLike<Scalar>, (key, at) => [key, values.data[at] as Scalar]),
  );
}

export function unpackAll(names: readonly string[], packed: Packed[]): Record<string, Value> {
  return Object.fromEntries(names.map((name, at) => [name, unpack(packed[at] ?? null)]));
}
