/* global checks, near, fails, same, tenrun -- page.html has them */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import test, { after } from "node:test";
import { chromium } from "playwright-core";
import * as vite from "vite";
import { checks as allChecks } from "./checks.js";
import { serve } from "./server.js";

const executablePath = process.env.PATH.split(delimiter)
  .map((it) => join(it, "chromium"))
  .find(existsSync);
const browser = await chromium.launch({
  executablePath,
  args: ["--enable-unsafe-webgpu", "--disable-background-networking"],
});
after(() => browser.close());
const site = await serve();

async function visit(url, work) {
  const page = await browser.newPage({ viewport: { width: 1150, height: 640 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(url);
  try {
    await work(page);
    assert.deepEqual(errors, []);
  } finally {
    await page.close();
  }
}

const inPage = (path, work, argument) =>
  visit(`${site}${path}/page.html`, (page) => page.evaluate(work, argument));

for (const [place, path, options] of [
  ["one thread", "", {}],
  ["two threads", "/isolated", { threads: 2 }],
  ["the GPU", "", { device: "gpu" }],
]) {
  // Each model would start a worker, and the sweep's are too small to use one.
  for (const name of Object.keys(allChecks).filter(
    (it) => !(options.threads && it.includes("each TFLite")),
  )) {
    test(`${place}: ${name}`, () =>
      inPage(path, ([name, options]) => checks[name](tenrun, "fixtures", options), [
        name,
        options,
      ]));
  }
}

test("threads share the work of a large product", () =>
  inPage("/isolated", async () => {
    const model = await tenrun.Model.open("fixtures/scoring/linear.onnx", { threads: 2 });
    same(model.threads, 2);
    const x = Float32Array.from({ length: 600_000 }, (_, at) => at % 7);
    const expected = Float32Array.from({ length: 400_000 }, (_, at) => {
      const [a, b, c] = x.subarray(3 * (at >> 1));
      return at % 2 ? 2 * c : a + b + c;
    });
    for (let call = 0; call < 100; call++) near((await model.run({ x })).y.data, expected, 0);
  }));

test("one thread does the work where workers are forbidden", () =>
  inPage("/isolated", async () => {
    const policy = { httpEquiv: "content-security-policy", content: "worker-src 'none'" };
    document.head.append(Object.assign(document.createElement("meta"), policy));
    await checks["each format agrees with its own runtime"](tenrun, "fixtures", { threads: 2 });
  }));

test("the GPU pools a long row in subgroups", () =>
  inPage("", async () => {
    const model = await tenrun.Model.open("fixtures/values/shares.onnx", { device: "gpu" });
    const [x, w] = [2 * 512, 512 * 2048].map((length) => new Float32Array(length).fill(0.5));
    const { y } = await model.run({ x, w });
    same(model.cpuSteps, 0);
    near(y.data, new Float32Array(2 * 2048).fill(1 / 2048), 1e-8);
  }));

test("it works in a worker", () =>
  inPage("/isolated", async () => {
    const worker = new Worker("worker.js", { type: "module" });
    same(
      (await new Promise((resolve) => (worker.onmessage = worker.onerror = resolve))).data,
      "done",
    );
  }));

test("an image, a canvas and a video frame are pictures", () =>
  inPage("", async () => {
    const model = await tenrun.Model.open("fixtures/digits/digits.onnx");
    const image = Object.assign(new Image(100, 100), { src: "fixtures/digits/seven.png" });
    await fails(
      () => model.run({ pixels: document.createElement("video") }),
      "invalid",
      "no pixels",
    );
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: 8, height: 8 });
    canvas.getContext("2d").drawImage(image, 0, 0);
    for (const pixels of [
      image,
      canvas,
      await createImageBitmap(image),
      new VideoFrame(canvas, { timestamp: 0 }),
    ]) {
      near((await model.run({ pixels })).probabilities.data.slice(7, 8), [0.9858], 1e-4);
    }
  }));

test("transformers.js embeds a sentence", () =>
  inPage("", async () => {
    const { env, pipeline } = await import("./transformers.web.js");
    Object.assign(env, {
      allowLocalModels: true,
      allowRemoteModels: false,
      localModelPath: "/models/",
      useBrowserCache: false,
    });
    const embed = await pipeline("feature-extraction", "all-MiniLM-L6-v2", { dtype: "fp32" });
    const { dims, data } = await embed("This is an example sentence", {
      pooling: "mean",
      normalize: true,
    });
    same(dims, [1, 384]);
    // From ONNX Runtime.
    near(
      data.slice(0, 8),
      [0.067657, 0.063496, 0.048713, 0.079305, 0.037448, 0.002653, 0.039375, -0.007098],
    );
  }));

test("Vite serves it, and bundles it", async () => {
  const config = {
    root: "app",
    logLevel: "warn",
    server: { host: "127.0.0.1", fs: { strict: false } },
  };
  const answers = (page) => page.waitForFunction(() => document.title === "6 and 6");
  const server = await (await vite.createServer(config)).listen();
  await visit(server.resolvedUrls.local[0], answers).finally(() => server.close());
  await vite.build({ ...config, base: "./" });
  await visit(`${site}/app/dist/index.html`, answers);
});

test("the demo reads a drawn digit, and takes another model", () =>
  visit(`${site}/crates/tenrun-js/demo/index.html`, async (page) => {
    const says = (words) => page.locator("#status", { hasText: words }).waitFor();
    await says("Draw a digit");
    for (const [at, [x, y]] of [
      [64, 20],
      [190, 20],
      [150, 130],
      [96, 240],
    ].entries()) {
      await page.hover("canvas", { position: { x, y } });
      if (at === 0) await page.mouse.down();
    }
    await page.mouse.up();
    await says("Ran on the picture");
    assert.equal(await page.locator("#outputs td").first().textContent(), "7");
    assert.match(await page.textContent("#times"), /^CPU, 1 thread[\d.]+ msGPU[\d.]+ ms$/);
    await page.screenshot({ path: "demo.png" });

    await page.setInputFiles("#model-files", "fixtures/signatures/add_sub.tflite");
    await says("Give it an input");
    await page.selectOption("#signature", "sub");
    await page.click("#made-up");
    await says("Ran on made-up inputs");
    assert.match(await page.textContent("#outputs"), /output_0: float32\[1\]\[-[12]/);
  }));
