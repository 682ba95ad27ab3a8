// Serves this folder, and the fixtures. Under /isolated, a page may have threads.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};
const ISOLATING = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

export async function serve(folder = import.meta.dirname) {
  const server = createServer(async (request, response) => {
    const [, isolated, path] = /^(\/isolated)?(.*)/.exec(
      new URL(request.url, "http://localhost").pathname,
    );
    const body = await readFile(join(folder, path)).catch(() => undefined);
    const headers = {
      "content-type": TYPES[extname(path)] ?? "application/octet-stream",
      "content-length": body?.length ?? 0,
    };
    response.writeHead(body ? 200 : 404, { ...headers, ...(isolated && ISOLATING) }).end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
