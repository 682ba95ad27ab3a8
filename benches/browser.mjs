// Races the npm package in Chromium, against onnxruntime-web or LiteRT.js, and prints a table's rows.
//
//   npm install TARBALL onnxruntime-web @litertjs/core playwright-core
//   node THIS_FOLDER/browser.mjs MODEL...

import { existsSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, dirname, extname, join, resolve } from "node:path";
import { serve } from "../crates/tenrun-js/tests/server.js";

const ROUNDS = 2;

/** The median time in milliseconds. It runs in the page. @param {[string, string, number]} job */
async function time([runtime, url, threads]) {
  /** @type {(type: string, shape: number[]) => ArrayBufferView} */
  const filled = (type, shape) => {
    const length = shape.reduce((count, size) => count * size, 1);
    return type === "int64"
      ? new BigInt64Array(length).fill(1n)
      : Float32Array.from({ length }, Math.random);
  };
  const library = await import(`/node_modules/${runtime}`);
  let run;
  if (library.loadLiteRt) {
    await library.loadLiteRt("/isolated/node_modules/@litertjs/core/wasm/", {
      threads: threads > 1,
    });
    const model = await library.loadAndCompile(url, {
      accelerator: "wasm",
      cpuOptions: { numThreads: threads },
    });
    const arrays = model.getInputDetails().map((it) => [filled(it.dtype, [...it.shape]), it.shape]);
    run = async () => {
      const inputs = arrays.map((it) => new library.Tensor(...it));
      const outputs = await model.run(inputs);
      await Promise.all(outputs.map((it) => it.data()));
      [...inputs, ...outputs].forEach((it) => it.delete());
    };
  } else {
    Object.assign(library.env.wasm, {
      numThreads: threads,
      wasmPaths: "/isolated/node_modules/onnxruntime-web/dist/",
    });
    const session = await library.InferenceSession.create(url);
    const feeds = session.inputMetadata.map(({ name, type, shape }) => {
      const sizes = shape.map((size) =>
        typeof size === "number" ? size : size.includes("seq") ? 128 : 1,
      );
      return [name, new library.Tensor(type, filled(type, sizes), sizes)];
    });
    run = () => session.run(Object.fromEntries(feeds));
  }
  // The first half lets the engine optimize the code.
  const times = [];
  for (const end = performance.now() + 5000; performance.now() < end || times.length < 6;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  const later = times.slice(times.length / 2).sort((a, b) => a - b);
  return later[later.length >> 1];
}

const { chromium } = createRequire(resolve("package.json"))("playwright-core");
const executablePath = process.env.PATH.split(delimiter)
  .map((it) => join(it, "chromium"))
  .find(existsSync);
const [browser, site] = await Promise.all([chromium.launch({ executablePath }), serve(".")]);
const imports = { "@litertjs/wasm-utils": "/node_modules/@litertjs/wasm-utils/dist/index.js" };
writeFileSync(
  "race.html",
  `<script type="importmap">${JSON.stringify({ imports })}</script><body>`,
);

for (const path of process.argv.slice(2)) {
  const link = `model${extname(path)}`;
  rmSync(link, { force: true });
  symlinkSync(resolve(path), link);
  const peer = link.endsWith(".onnx")
    ? "onnxruntime-web/dist/ort.wasm.min.mjs"
    : "@litertjs/core/dist/index.js";
  const cells = [];
  for (const threads of [1, 2]) {
    const best = [Infinity, Infinity];
    for (let turn = 0; turn < 2 * ROUNDS; turn++) {
      const page = await browser.newPage();
      await page.goto(`${site}/isolated/race.html`);
      const job = [["tenrun/onnxruntime.js", peer][turn % 2], `/${link}`, threads];
      best[turn % 2] = Math.min(best[turn % 2], await page.evaluate(time, job));
      await page.close();
    }
    cells.push(
      ...best.map((it) => Number(it.toPrecision(3))),
      `**${(best[0] / best[1]).toFixed(2)}**`,
    );
  }
  console.log(`| ${basename(dirname(path))} | ${cells.join(" | ")} |`);
}
await browser.close();
