// Turns each kind of source into named files.

import { type Downloads, urlOf } from "./download.js";
import { TenrunError, invalid, messageOf } from "./error.js";

export type { Progress } from "./download.js";

type Bytes = ArrayBufferLike | ArrayBufferView;

/** A URL, in Node a path too, or the file itself. */
export type FileSource = string | URL | Bytes | Blob;

/** What TF.js's `tf.io` functions give. */
export interface IOHandler {
  load?(): Promise<{
    modelTopology?: unknown;
    weightSpecs?: unknown[];
    weightData?: Bytes | Bytes[];
  }>;
}

export type ModelSource = FileSource | Iterable<File> | IOHandler;

export interface ModelFiles {
  main: string;
  files: Map<string, Uint8Array>;
  /** Where the main file came from, and so where those are that it names. */
  url?: URL;
}

const UNNAMED = "the model";

export async function gather(source: ModelSource, downloads: Downloads): Promise<ModelFiles> {
  if (typeof source === "string" || source instanceof URL) {
    const url = urlOf(source);
    const hasFolder = url.pathname.startsWith("/");
    const main = (hasFolder && url.pathname.split("/").at(-1)) || UNNAMED;
    return {
      main,
      files: new Map([[main, await downloads.get(url)]]),
      url: hasFolder ? url : undefined,
    };
  }
  if (source instanceof Blob || isBytes(source)) {
    return { main: UNNAMED, files: new Map([[UNNAMED, await read(source, downloads)]]) };
  }
  if (Symbol.iterator in Object(source)) return fromFiles([...(source as Iterable<File>)]);
  if (typeof (source as IOHandler | undefined)?.load === "function")
    return fromHandler(source as Required<IOHandler>);
  throw invalid("a model comes from a URL, bytes, files or an IOHandler");
}

export async function read(source: FileSource, downloads: Downloads): Promise<Uint8Array> {
  if (source instanceof Blob) return viewOf(await source.arrayBuffer());
  return isBytes(source) ? viewOf(source) : downloads.get(urlOf(source));
}

/** The file `name` beside a model. It keeps the query, which may hold the right to read them both. */
export function beside(model: URL, name: string): URL {
  return new URL(name.split("/").map(encodeURIComponent).join("/") + model.search, model);
}

function isBytes(source: unknown): source is Bytes {
  return (
    ArrayBuffer.isView(source) || Object.prototype.toString.call(source).endsWith("ArrayBuffer]")
  );
}

function viewOf(bytes: Bytes): Uint8Array {
  return ArrayBuffer.isView(bytes)
    ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : new Uint8Array(bytes);
}

async function fromFiles(given: File[]): Promise<ModelFiles> {
  const files = new Map<string, Uint8Array>();
  for (const file of given) {
    if (!(file instanceof File)) throw invalid("a list of a model's files holds something else");
    files.set(file.webkitRelativePath || file.name, viewOf(await file.arrayBuffer()));
  }
  const isModel = ([name, bytes]: [string, Uint8Array]): boolean =>
    /\.(onnx|tflite|lite)$/i.test(name) ||
    (/\.json$/i.test(name) && new TextDecoder().decode(bytes).includes('"modelTopology"'));
  const [first, ...others] = [...files]
    .filter((file) => files.size === 1 || isModel(file))
    .map(([name]) => name);
  if (first !== undefined && others.length === 0) return { main: first, files };
  throw invalid(
    first
      ? `the files hold several models: ${[first, ...others].join(", ")}`
      : "none of the files is a model",
  );
}

async function fromHandler(handler: Required<IOHandler>): Promise<ModelFiles> {
  const {
    weightSpecs = [],
    weightData = [],
    ...description
  } = await handler.load().catch((cause: unknown) => {
    throw new TenrunError("io", `the IOHandler failed: ${messageOf(cause)}`, { cause });
  });
  const files = new Map([weightData].flat().map((shard, at) => [`shard ${at}`, viewOf(shard)]));
  const weightsManifest = [{ paths: [...files.keys()], weights: weightSpecs }];
  return {
    main: UNNAMED,
    files: files.set(
      UNNAMED,
      new TextEncoder().encode(JSON.stringify({ ...description, weightsManifest })),
    ),
  };
}
