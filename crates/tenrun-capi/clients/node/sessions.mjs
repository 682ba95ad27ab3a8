// Prints what some models answer through onnxruntime-node. It runs in the folder of the fixtures.

import { readFileSync } from "node:fs";
import { InferenceSession, Tensor } from "onnxruntime-node";

async function show(model, feeds, options = {}, fetches = undefined) {
  const session = await InferenceSession.create(model, options);
  console.log(JSON.stringify([session.inputMetadata, session.outputMetadata]));
  const outputs = await (fetches ? session.run(feeds, fetches) : session.run(feeds));
  for (const [name, { type, dims, data }] of Object.entries(outputs)) {
    console.log(name, type, dims.join("x"), Array.from(data).join(" "));
  }
  await session.release();
}

const pixels = new Tensor(
  Float32Array.from({ length: 128 }, (_, at) => (at * 37) % 256),
  [2, 8, 8, 1],
);
const x = new Tensor(Float32Array.of(3));

await show("digits/digits.onnx", { pixels });
await show(
  readFileSync("digits/digits.onnx"),
  { pixels },
  { intraOpNumThreads: 2, graphOptimizationLevel: "disabled" },
);
await show("scoring/echo.onnx", { text: new Tensor(["", "naïve", "two words"]) });
await show("values/turns.onnx", { x, count: new Tensor(BigInt64Array.of(5n)) });
await show("values/scalar.onnx", { x, factor: x });
await show("values/external.onnx", { x });
await show("values/scaled.onnx", { x }, { freeDimensionOverrides: { n: 1 } }, ["table"]);
await show("values/scaled.onnx", { x }, {}, { y: new Tensor(new Float32Array(1)) });
await show("values/scaled.onnx", { x: pixels }).catch(() => console.log("refused"));
