import { invalid } from "./error.js";

/** `float16` is held as its bits where JavaScript has no `Float16Array`, and `bfloat16` always is. */
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
  float16: (Reflect.get(globalThis, "Float16Array") ??
    Uint16Array) as unknown as Uint16ArrayConstructor,
  bfloat16: Uint16Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** Any other type, such as `int4` or `float8_e4m3fn`, has a byte for each element. */
export type DataType = keyof typeof ARRAYS | "string" | (string & {});

export type Numbers = InstanceType<(typeof ARRAYS)[keyof typeof ARRAYS]>;
/** A string that is not UTF-8 is a `Uint8Array`. */
export type Strings = (string | Uint8Array)[];
export type Data = Numbers | Strings;
export type Elements =
  Data | ArrayBufferView | readonly (number | bigint | boolean | string | Uint8Array)[];

type NumbersClass = new (
  source: ArrayBufferLike | number,
  offset?: number,
  length?: number,
) => Numbers;

export function arrayFor(type: DataType): NumbersClass & { BYTES_PER_ELEMENT: number } {
  const known = Object.hasOwn(ARRAYS, type) ? ARRAYS[type as keyof typeof ARRAYS] : undefined;
  return known ?? (/^int\d$/.test(type) ? Int8Array : Uint8Array);
}

export class Tensor<D extends Data = Data> {
  readonly type: DataType;
  readonly shape: readonly number[];
  /** In row-major order. */
  readonly data: D;

  /** A typed array is used as it is, and shows the type. A plain one is converted, by default to `float32`. */
  constructor(
    elements: D | Elements,
    shape?: readonly number[],
    type: DataType = typeOf(elements),
  ) {
    this.type = type;
    this.data = dataOf(elements, type) as D;
    const count = type.startsWith("complex") ? this.data.length / 2 : this.data.length;
    this.shape = shape ? [...shape] : [count];
    if (!this.shape.every((size) => size === size >>> 0) || product(this.shape) !== count) {
      throw invalid(`${count} elements cannot have shape [${this.shape.join(", ")}]`);
    }
  }
}

export function product(sizes: readonly number[]): number {
  return sizes.reduce((count, size) => count * size, 1);
}

/** By name, since an array from another frame is no instance of this one's classes. */
function classOf(array: ArrayBufferView): string {
  return (array as Uint8Array)[Symbol.toStringTag].replace("Clamped", "");
}

export function typeOf(elements: Elements): DataType {
  if (ArrayBuffer.isView(elements))
    return classOf(elements)
      .replace(/Big|Array/g, "")
      .toLowerCase();
  const types: Record<string, DataType> = {
    string: "string",
    object: "string",
    bigint: "int64",
    boolean: "bool",
  };
  return types[typeof elements[0]] ?? "float32";
}

export function fitsType(array: ArrayBufferView, type: DataType): boolean {
  const name = classOf(array);
  return (
    type !== "string" &&
    (name === arrayFor(type).name || (type === "float16" && name === "Uint16Array"))
  );
}

function dataOf(elements: Elements, type: DataType): Data {
  const Class = arrayFor(type);
  if (ArrayBuffer.isView(elements)) {
    if (!fitsType(elements, type)) throw invalid(`a ${classOf(elements)} cannot hold ${type}`);
    const { buffer, byteOffset, byteLength } = elements;
    return elements instanceof Class
      ? elements
      : new Class(buffer, byteOffset, byteLength / Class.BYTES_PER_ELEMENT);
  }
  if (!Array.isArray(elements)) throw invalid("a tensor's elements must be an array");
  const plain: unknown[] = elements;
  const refuse = (element: unknown): never => {
    throw invalid(
      `${Array.isArray(element) ? "a nested array" : String(element)} is no element of ${type}`,
    );
  };
  if (type === "string")
    return Array.from(plain, (it) =>
      typeof it === "string" || it instanceof Uint8Array ? it : refuse(it),
    );
  if (type.includes("float") && !Class.name.startsWith("Float"))
    throw invalid(`give ${type} as its bits, in a ${Class.name}`);

  const data = new Class(plain.length);
  for (const [at, element] of plain.entries()) {
    const value =
      typeof element === "bigint"
        ? element
        : /number|boolean/.test(typeof element)
          ? Number(element)
          : refuse(element);
    const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
    data[at] = Class.name.startsWith("Big")
      ? isWhole
        ? BigInt(value)
        : refuse(value)
      : Number(value);
    // An integer array wraps and truncates without a word.
    if (!Class.name.startsWith("Float") && data[at] != value) refuse(value);
  }
  return data;
}
