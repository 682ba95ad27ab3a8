// What must hold everywhere: in Node, in a page, and in a worker. Each check gets the package, the
// fixtures' URL, and the options that it opens its models with.

import { gunzipSync, unzipSync } from "./node_modules/fflate/esm/browser.js";

function show(value) {
  const isList = (it) => ArrayBuffer.isView(it) || it instanceof Map;
  return JSON.stringify(value, (_, it) =>
    typeof it === "bigint" ? `${it}n` : isList(it) ? [...it] : it,
  );
}

export function same(actual, expected) {
  if (show(actual) !== show(expected)) throw new Error(`${show(actual)} is not ${show(expected)}`);
}

export function near(actual, expected, allowed = 1e-5) {
  same(actual.length, expected.length);
  const at = expected.findIndex(
    (it, at) =>
      !(
        Object.is(it, actual[at]) ||
        it == actual[at] ||
        Math.abs(Number(it) - Number(actual[at])) <= allowed
      ),
  );
  if (at >= 0) throw new Error(`element ${at} is ${actual[at]}, not ${expected[at]}`);
}

export async function fails(work, kind, words = "") {
  const error = await Promise.resolve()
    .then(work)
    .then(
      () => new Error("it succeeded"),
      (it) => it,
    );
  if (error.kind !== kind || !error.message.includes(words))
    throw new Error(`expected ${kind} "${words}", but got ${error.kind}: ${error.stack}`);
}

const bytesOf = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());

/** The only array of an npz file. */
async function floats(url) {
  const [npy] = Object.values(unzipSync(await bytesOf(url)));
  return new Float32Array(npy.slice(10 + npy[8] + 256 * npy[9]).buffer);
}

async function classifies(model, fixtures, format) {
  const { probabilities } = await model.run({
    pixels: await floats(`${fixtures}/digits/inputs.npz`),
  });
  same([probabilities.type, probabilities.shape], ["float32", [32, 10]]);
  near(probabilities.data, await floats(`${fixtures}/digits/expected-${format}.npz`));
  model.dispose();
}

export const checks = {
  async "each format agrees with its own runtime"({ Model }, fixtures, options) {
    const files = {
      onnx: "digits.onnx",
      tflite: "digits.tflite",
      "tfjs-graph": "tfjs-graph/model.json",
      "tfjs-layers": "tfjs-layers/model.json",
    };
    for (const [format, file] of Object.entries(files)) {
      await classifies(await Model.open(`${fixtures}/digits/${file}`, options), fixtures, format);
    }
  },

  async "bytes, files and IOHandlers are sources"({ Model }, fixtures, options) {
    const onnx = await bytesOf(`${fixtures}/digits/digits.onnx`);
    for (const source of [onnx, onnx.buffer, new Blob([onnx]), [new File([onnx], "any name")]]) {
      await classifies(await Model.open(source, options), fixtures, "onnx");
    }
    const names = ["group1-shard1of1.bin", "model.json"];
    const [shard, json] = await Promise.all(
      names.map((it) => bytesOf(`${fixtures}/digits/tfjs-graph/${it}`)),
    );
    const files = [
      new File([shard], names[0]),
      new File(["{}"], "other.json"),
      new File([json], "Saved.JSON"),
    ];
    await classifies(await Model.open(files, options), fixtures, "tfjs-graph");
    await fails(() => Model.open([files[2]], options), "io", names[0]);
    await fails(
      () => Model.open([...files, new File([onnx], "b.onnx")], options),
      "invalid",
      "several models",
    );

    const { weightsManifest, ...rest } = JSON.parse(new TextDecoder().decode(json));
    const artifacts = {
      ...rest,
      weightSpecs: weightsManifest[0].weights,
      weightData: [shard.slice(0, 101).buffer, shard.slice(101).buffer],
    };
    await classifies(
      await Model.open({ load: async () => artifacts }, options),
      fixtures,
      "tfjs-graph",
    );
  },

  async "external data is downloaded, with progress"({ Model }, fixtures, options) {
    const [url, reports] = [`${fixtures}/values/external.onnx`, []];
    const [bytes, data] = [await bytesOf(url), await bytesOf(`${fixtures}/values/external.data`)];
    const fetched = await Model.open(url, { ...options, onProgress: (it) => reports.push(it) });
    same(reports.at(-1), { loaded: bytes.length + data.length, total: bytes.length + data.length });
    for (const model of [
      fetched,
      await Model.open(bytes, { ...options, files: { "./external.data": data } }),
    ]) {
      same(
        (await model.run({ x: [1] })).y.data,
        Array.from({ length: 300 }, (_, at) => at + 1),
      );
    }
    await fails(() => Model.open(bytes, options), "io", "external.data");
  },

  async "strings, lists, maps and optionals cross"({ Model, Tensor }, fixtures, options) {
    const run = async (name, inputs, more) =>
      (await Model.open(`${fixtures}/${name}.onnx`, options)).run(inputs, more);
    const texts = ["", "naïve 🙂", Uint8Array.of(255, 0)];
    same((await run("scoring/echo", { text: texts })).same.data, texts);
    same(
      (await run("values/lists", { parts: [new Tensor([1]), Float32Array.of(2, 3)] })).longer.map(
        (it) => it.data,
      ),
      [[1], [2, 3], [1, 2, 3]],
    );
    same((await run("values/counts", { words: new Map([["c", 3]]) })).named, [
      [
        ["z", 0],
        ["x", 0],
        ["y", 3],
      ],
    ]);
    same(await run("values/maybe", { x: null }), { has: new Tensor([false], []), same: null });
    same((await run("values/maybe", { x: new Tensor([4, 5]) })).same.data, [4, 5]);
    same(await run("values/scaled", { x: [1, 2], factor: [3] }, { outputs: ["y"] }), {
      y: new Tensor([3, 6]),
    });
    same((await run("scoring/pair", { unit_price: [0.5], count: [6] })).cost.data, [3]);
  },

  async "a runner keeps variables and carries outputs"({ Model }, fixtures, options) {
    const model = await Model.open(`${fixtures}/signatures/shared_variable.tflite`, options);
    same(model.signatures.map((it) => it.key).sort(), ["accumulate", "scale"]);
    const [runner, x] = [model.runner({ signature: "accumulate" }), Float32Array.of(3)];
    const first = runner.run({ x });
    x[0] = 2;
    const calls = await Promise.all([first, runner.run({ x }), runner.reset(), runner.run()]);
    same(
      calls.map((it) => it?.output_0.data[0]),
      [3, 5, null, 2],
    );
    await runner.dispose();
    await fails(() => runner.run(), "invalid", "disposed");

    const doubling = (await Model.open(`${fixtures}/values/doubling.onnx`, options)).runner({
      carry: { next: "state" },
      inputs: { state: [1, 2] },
    });
    for (const expected of [3, 6, 12])
      same(await doubling.run(), { total: { type: "float32", shape: [1], data: [expected] } });
  },

  async "an endless call gives way, and ends when it is told to"({ Model }, fixtures, options) {
    const model = await Model.open(`${fixtures}/values/turns.onnx`, options);
    const [endless, aborter] = [{ count: [2n ** 62n], x: [1] }, new AbortController()];
    const running = fails(() => model.run(endless, { signal: aborter.signal }), "cancelled");
    await fails(() => model.run({ count: [1], x: [1] }, { timeout: 60 }), "timeout");
    aborter.abort();
    await running;
    await fails(() => model.runner().run(endless, { timeout: 60 }), "timeout");
    same((await model.run({ count: [3], x: [1] })).y.data, [-1]);
    setTimeout(() => model.dispose(), 30);
    await fails(() => model.run(endless), "invalid", "disposed");
    await fails(
      () => Model.open(`${fixtures}/values/turns.onnx`, { signal: AbortSignal.abort() }),
      "cancelled",
    );
  },

  async "mistakes are named"({ Model, Tensor }, fixtures, options) {
    const open = (name) => Model.open(`${fixtures}/${name}`, options);
    await fails(() => open("absent.onnx?key=secret"), "io", "absent.onnx: HTTP status 404");
    await fails(() => open("digits/labels.txt"), "invalid", "labels.txt");
    await fails(() => open("tflite/unknown_operators.tflite"), "unsupported", "Flex");
    await fails(() => Model.open(7), "invalid");
    await fails(
      async () => (await open("signatures/add_sub.tflite")).run({ x: [1] }),
      "invalid",
      "add, sub",
    );
    const model = await open("scoring/tokens.onnx");
    await fails(() => model.run({}), "invalid", "ids");
    await fails(() => model.run({ other: [1] }), "invalid", "other");
    await fails(() => model.run({ ids: [1, 2] }), "invalid", "give a Tensor");
    await fails(() => model.run({ ids: [1.5] }), "invalid", "1.5");
    await fails(() => model.run({ ids: [[1]] }), "invalid", "nested");
    await fails(
      () => model.run({ ids: new Tensor(Float32Array.of(1), [1, 1]) }),
      "invalid",
      "int64",
    );
    await fails(() => model.run({ ids: [9] }), "invalid", "out of range");
    await fails(() => new Tensor([300], [1], "uint8"), "invalid", "300");
    await fails(() => new Tensor([1, 2], [-1, -2]), "invalid", "shape");
    same((await model.run({ ids: { data: [1, 3], shape: [1, 2] } })).mean.data, [20]);
  },

  async "pixels are fitted to the input"({ Model }, fixtures, options) {
    const model = await Model.open(`${fixtures}/tflite/colours.tflite`, options);
    const green = {
      width: 5,
      height: 3,
      data: Uint8Array.from({ length: 60 }, (_, at) => (at % 2 ? 255 : 0)),
    };
    const [{ data }] = Object.values(await model.run({ [model.inputs[0].name]: green }));
    same(model.labels[data.indexOf(Math.max(...data))], "green");
    await fails(() => model.fit(green, { pixels: "0..2" }), "invalid", "0..2");
  },

  async "it stands in for onnxruntime-web"({ ort }, fixtures, { device }) {
    const executionProviders = ["webgl", device === "gpu" ? "webgpu" : "wasm"];
    const session = await ort.InferenceSession.create(`${fixtures}/values/scaled.onnx`, {
      executionProviders,
    });
    same(session.inputMetadata, [{ name: "x", isTensor: true, type: "float32", shape: ["n"] }]);
    const [x, y] = [new ort.Tensor("float32", [1, 2], [2]), new ort.Tensor(new Float32Array(2))];
    const { table } = await session.run({ x }, { logSeverityLevel: 2 });
    same([table instanceof ort.Tensor, table.dims, await table.getData()], [true, [2], [5, 6]]);
    same([Object.keys(await session.run({ x }, { y })), y.data], [["y"], [2, 4]]);
    await session.release();
  },

  async "each TFLite operator agrees with LiteRT"({ Model, Tensor }, fixtures, options) {
    const lines = new TextDecoder()
      .decode(gunzipSync(await bytesOf(`${fixtures}/tflite/cases.jsonl.gz`)))
      .trim()
      .split("\n");
    const fromHex = (text) => Uint8Array.from(text.match(/../g) ?? [], (it) => parseInt(it, 16));
    const tensor = ({ shape, dtype = "string", bytes, strings }) => {
      const Elements =
        dtype === "string"
          ? undefined
          : new Tensor(/float16/.test(dtype) ? new Uint16Array() : [], [0], dtype).data.constructor;
      return new Tensor(Elements ? new Elements(fromHex(bytes).buffer) : strings, shape, dtype);
    };
    const failures = [];
    // A software GPU takes a second to compile each model's shaders.
    const cases = lines
      .filter((_, at) => options.device !== "gpu" || at % 30 === 0)
      .map((it) => JSON.parse(it));
    for (const { name, model: file, inputs, runs, tolerance } of cases) {
      const model = await Model.open(fromHex(file), options);
      try {
        const runner = model.runner();
        for (const answers of runs) {
          const outputs = await runner.run(
            Object.fromEntries(inputs.map((it, at) => [model.inputs[at].name, tensor(it)])),
          );
          for (const [at, { name, quantization }] of model.outputs.entries()) {
            const [{ type, shape, data }, expected] = [outputs[name], tensor(answers[at])];
            same([type, shape], [expected.type, expected.shape]);
            const largest = () =>
              expected.data.reduce(
                (most, it) => (Math.abs(it) < 1e30 ? Math.max(most, Math.abs(it)) : most),
                1,
              );
            near(
              data,
              expected.data,
              quantization ? 1 : /float|complex/.test(type) ? tolerance * largest() : 0,
            );
          }
        }
      } catch (error) {
        failures.push(`${name}: ${error.message}`);
      }
      model.dispose();
    }
    same(failures, []);
  },
};
