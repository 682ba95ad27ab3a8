import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { gzipSync } from "node:zlib";
import * as tenrun from "tenrun";
import * as ort from "tenrun/onnxruntime";
import { checks, fails } from "./checks.js";
import { serve } from "./server.js";

const fixtures = `${await serve()}/fixtures`;
for (const [name, check] of Object.entries(checks))
  test(name, () => check({ ...tenrun, ort }, fixtures, {}));

test("a string without a scheme is a path", async () => {
  assert.equal((await tenrun.Model.open("fixtures/digits/tfjs-graph/model.json")).format, "TF.js");
  await fails(() => tenrun.Model.open("absent.onnx"), "io", "absent.onnx");
});

test("a missing GPU is an error", () =>
  fails(() => tenrun.Model.open("fixtures/digits/digits.onnx", { device: "gpu" }), "device"));

test("each build for the CPU is under 2 MB gzipped", () => {
  for (const name of ["simd", "relaxed"]) {
    const { length } = gzipSync(readFileSync(`node_modules/tenrun/dist/wasm/${name}.wasm`));
    assert(length < 2e6, `${name} has ${length} bytes`);
  }
});
