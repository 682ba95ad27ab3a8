// Shows ports and outputs. What comes from a model is only ever set as text.

import { Tensor } from "tenrun";

/** @import { Port, Value } from "tenrun" */

const MOST_SHOWN = 8;
const CLASSES_SHOWN = 5;

/** @param {HTMLElement} table @param {(string | Node)[][]} rows */
export function fillTable(table, rows) {
  table.replaceChildren(
    ...rows.map((cells) => make("tr", ...cells.map((cell) => make("td", cell)))),
  );
  return table;
}

/** @param {string} tag @param {(string | Node)[]} children */
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/** @param {Pick<Port, "type" | "shape"> & Partial<Port>} port */
export function describe({ type, shape, container }) {
  return container
    ? `${container} of ${type}`
    : `${type}[${shape?.map((size) => size ?? "?").join(", ") ?? "…"}]`;
}

/** @param {string} name @param {Value} value @param {readonly string[]} labels */
export function showOutput(name, value, labels) {
  if (!(value instanceof Tensor)) return [make("h3", name), make("p", summarize(value))];
  const { shape, data } = value;
  const isScores =
    shape.length === 2 && shape[0] === 1 && data.length > 1 && /^(float|u?int8)/.test(value.type);
  const body = isScores
    ? highest(Array.from(/** @type {Float32Array} */ (data)), labels)
    : make("p", summarize(value));
  return [make("h3", `${name}: ${describe(value)}`), body];
}

/** @param {number[]} scores @param {readonly string[]} labels */
function highest(scores, labels) {
  const best = [...scores.entries()].sort((a, b) => b[1] - a[1]).slice(0, CLASSES_SHOWN);
  const max = Math.max(1, best[0]?.[1] ?? 1);
  const rows = best.map(([at, value]) => [
    labels[at] ?? String(at),
    Object.assign(make("meter"), { max, value: value || 0 }),
    value.toFixed(3),
  ]);
  return fillTable(make("table"), rows);
}

/** @param {unknown} value @returns {string} */
function summarize(value) {
  if (typeof value === "number") return String(Number(value.toPrecision(4)));
  if (value === null || typeof value !== "object") return String(value);
  /** @type {ArrayLike<unknown>} */
  const parts =
    value instanceof Tensor ? value.data : [.../** @type {Iterable<unknown>} */ (value)];
  const shown = Array.from({ length: Math.min(parts.length, MOST_SHOWN) }, (_, at) =>
    summarize(parts[at]),
  );
  return `[${shown.join(", ")}${parts.length > MOST_SHOWN ? ", …" : ""}]`;
}
