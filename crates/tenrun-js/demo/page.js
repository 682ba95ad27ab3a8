// Ties the page's controls to a model on each device.

import { Model } from "tenrun";
import { madeUp, takesPictures } from "./inputs.js";
import { Pad } from "./pad.js";
import { describe, fillTable, showOutput } from "./views.js";

/** @import { Inputs, PictureOptions, Value } from "tenrun" */

const DIGITS = new URL("../../../fixtures/digits/tfjs-graph/model.json", import.meta.url);
const TIMING_MILLISECONDS = 300;

/** @type {(id: string) => HTMLInputElement} */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
const pad = new Pad(/** @type {HTMLCanvasElement} */ (document.getElementById("picture")), () =>
  act(() => run(true)),
);

/** @type {{ cpu: Model, gpu: Promise<Model> } | undefined} */
let open;
let latest = new AbortController();

/** Ends what the page was doing, and shows how `work` ends. @param {() => Promise<string>} work */
async function act(work) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const say = (/** @type {string} */ text, failed = false) => {
    if (!signal.aborted)
      Object.assign(element("status"), { textContent: text, className: failed ? "failed" : "" });
  };
  say("Working…");
  await work().then(say, (error) =>
    say(
      error.kind === "unstated" ? `${error.message}. Choose it under “Pixels”.` : error.message,
      true,
    ),
  );
}

/** @param {URL | File[]} source @param {string} name */
async function load(source, name) {
  const cpu = await Model.open(source, { signal: latest.signal });
  open?.cpu.dispose();
  open?.gpu.then((it) => it.dispose()).catch(() => undefined);
  open = { cpu, gpu: Model.open(source, { device: "gpu" }) };
  // The times show why.
  open.gpu.catch(() => undefined);
  element("model-name").textContent = `${name} (${cpu.format})`;
  element("signature").replaceChildren(...cpu.signatures.map((it) => new Option(it.key)));
  element("signature-choice").hidden = cpu.signatures.length < 2;
  element("pixels").value = source === DIGITS ? "0..255" : "";
  showSignature(cpu);
  return source === DIGITS ? "Draw a digit, as tall as the box." : "Give it an input.";
}

/** @param {Model} model */
function showSignature(model) {
  const { inputs, outputs } = model.signature(element("signature").value);
  fillTable(element("ports"), [
    ...inputs.map((it) => ["takes", it.name, describe(it)]),
    ...outputs.map((it) => ["gives", it.name, describe(it)]),
  ]);
  element("picture").hidden = element("picture-tools").hidden = !inputs.some(takesPictures);
  element("times").replaceChildren();
  element("outputs").replaceChildren();
}

/** @param {boolean} usesPicture */
async function run(usesPicture) {
  if (!open) return "Open a model first.";
  const { cpu, gpu } = open;
  const options = { signature: element("signature").value, signal: latest.signal };
  const ports = cpu.signature(options.signature).inputs.filter((it) => !it.hasDefault);
  const inputs = Object.fromEntries(ports.map((it) => [it.name, madeUp(it)]));
  const input = usesPicture ? ports.find(takesPictures)?.name : undefined;
  const pixels = /** @type {PictureOptions["pixels"]} */ (element("pixels").value || undefined);
  if (input) inputs[input] = cpu.fit(pad.picture, { signature: options.signature, input, pixels });

  /** @type {Record<string, Value>} */
  const outputs = await cpu.run(inputs, options);
  element("outputs").replaceChildren(
    ...Object.entries(outputs).flatMap(([name, it]) => showOutput(name, it, cpu.labels)),
  );
  const times = [
    [
      `CPU, ${cpu.threads} ${cpu.threads > 1 ? "threads" : "thread"}`,
      await time(cpu, inputs, options),
    ],
  ];
  fillTable(element("times"), times);
  times.push([
    "GPU",
    await gpu.then((it) => time(it, inputs, options)).catch((error) => error.message),
  ]);
  options.signal.throwIfAborted();
  fillTable(element("times"), times);
  return input ? "Ran on the picture." : "Ran on made-up inputs.";
}

/** The mean, after a first call that prepares the model. @param {Model} model @param {Inputs} inputs @param {object} options */
async function time(model, inputs, options) {
  await model.run(inputs, options);
  const start = performance.now();
  let count = 0;
  for (; count < 100 && performance.now() - start < TIMING_MILLISECONDS; count++)
    await model.run(inputs, options);
  return `${Number(((performance.now() - start) / count).toPrecision(2))} ms`;
}

/** @param {FileList | null | undefined} list */
function take(list) {
  const files = [...(list ?? [])];
  const [first] = files;
  if (!first) return;
  if (!first.type.startsWith("image/"))
    return act(() => load(files, files.map((it) => it.name).join(", ")));
  return act(async () => {
    pad.show(await createImageBitmap(first));
    return run(true);
  });
}

for (const input of [element("model-files"), element("picture-file")])
  input.onchange = () => take(input.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer?.files);
};
element("signature").onchange = () => open && showSignature(open.cpu);
element("pixels").onchange = () => act(() => run(true));
element("made-up").onclick = () => act(() => run(false));
element("clear").onclick = () => pad.clear();
act(() => load(DIGITS, "Handwritten digits"));
