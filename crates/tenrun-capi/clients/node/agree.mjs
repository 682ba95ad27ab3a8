// Fails unless two files have the same text, and numbers that differ by rounding at most.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const pieces = (path) => readFileSync(path, "utf8").split(/(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)/);
const [expected, actual] = process.argv.slice(2).map(pieces);
assert(expected.length > 1, "there is no number to compare");
const isClose = (piece, at) => at % 2 === 1 && Math.abs(piece - expected[at]) < 1e-5;
assert.equal(
  actual.map((piece, at) => (isClose(piece, at) ? expected[at] : piece)).join(""),
  expected.join(""),
);
console.log(`${(expected.length - 1) / 2} numbers agree`);
