import { TenrunError, messageOf } from "./error.js";

export interface Progress {
  /** The bytes that have arrived. */
  loaded: number;
  /** Of the files that have begun, if their servers say. It grows as a model names further files. */
  total: number | undefined;
}

interface NodeModules {
  "node:fs/promises": {
    readFile(path: URL, options: { signal?: AbortSignal }): Promise<Uint8Array<ArrayBuffer>>;
  };
  "node:url": { pathToFileURL(path: string): URL };
}

/** Unlike an import, this is nothing for a bundler to follow. */
const { process } = globalThis as {
  process?: { getBuiltinModule?<Name extends keyof NodeModules>(name: Name): NodeModules[Name] };
};

/** A string is relative to the page. Where there is none, it is a path unless it has a scheme. */
export function urlOf(source: string | URL): URL {
  if (source instanceof URL) return source;
  const { document, location } = globalThis as { document?: Document; location?: Location };
  const base = document?.baseURI ?? location?.href;
  const isPath = base === undefined && !/^[a-z][a-z+]+:/i.test(source);
  const path = isPath ? process?.getBuiltinModule?.("node:url").pathToFileURL(source) : undefined;
  if (path ?? URL.canParse(source, base)) return path ?? new URL(source, base);
  throw new TenrunError("invalid", `"${source}" is not a URL`);
}

/** The downloads of one model, which report their progress together. */
export class Downloads {
  #loaded = 0;
  #total = 0;

  constructor(
    private readonly request: RequestInit,
    private readonly onProgress?: (progress: Progress) => void,
  ) {}

  async get(url: URL): Promise<Uint8Array<ArrayBuffer>> {
    try {
      const files =
        url.protocol === "file:" ? process?.getBuiltinModule?.("node:fs/promises") : undefined;
      if (!files) return await this.#fetch(url);
      const bytes = await files.readFile(url, { signal: this.request.signal ?? undefined });
      this.#report(bytes.length, bytes.length);
      return bytes;
    } catch (cause) {
      // The query may hold a secret.
      const place =
        url.protocol === "data:" ? "a data URL" : `${url.protocol}//${url.host}${url.pathname}`;
      throw new TenrunError("io", `cannot read ${place}: ${messageOf(cause)}`, { cause });
    }
  }

  async #fetch(url: URL): Promise<Uint8Array<ArrayBuffer>> {
    const response = await fetch(url, this.request);
    const { ok, status, headers, body } = response;
    if (!ok) throw new Error(`HTTP status ${status}`);
    if (!this.onProgress || !body) return new Uint8Array(await response.arrayBuffer());

    // The length of a compressed file is not that of what arrives.
    this.#report(
      0,
      headers.has("content-encoding") ? NaN : Number(headers.get("content-length") ?? NaN),
    );
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, stream): void => {
        this.#report(chunk.length, 0);
        stream.enqueue(chunk);
      },
    });
    return new Uint8Array(await new Response(body.pipeThrough(counter)).arrayBuffer());
  }

  #report(arrived: number, announced: number): void {
    this.#loaded += arrived;
    this.#total += announced;
    this.onProgress?.({
      loaded: this.#loaded,
      total: this.#loaded <= this.#total ? this.#total : undefined,
    });
  }
}
