// Builds `dist`, for `npm pack`. It needs Rust with the target wasm32-unknown-unknown and the component rust-src.
//
//   node build.mjs [BUILD...]

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

const TARGET = "wasm32-unknown-unknown";
const PROFILE = "web";
const SHARED_MEMORY = ["--shared-memory", "--import-memory", `--max-memory=${2 ** 32}`];
const THREAD_SYMBOLS = [
  "__wasm_init_tls",
  "__tls_size",
  "__tls_align",
  "__tls_base",
  "__heap_base",
];

/** @type {Record<string, {features: string, cargo?: string[], link?: string[], env?: Record<string, string>}>} */
const BUILDS = {
  // With the second package, dependencies get the features that the next build needs, and are built once.
  simd: { features: "+simd128", cargo: ["--package=tenrun-gpu"] },
  // Safari has WebGPU, but no relaxed SIMD.
  gpu: { features: "+simd128", cargo: ["--features=gpu"] },
  // Every browser with relaxed SIMD has threads, and a page that is not isolated still gets a shared memory.
  relaxed: {
    features: "+simd128,+relaxed-simd,+atomics",
    link: [...SHARED_MEMORY, ...THREAD_SYMBOLS.map((name) => `--export=${name}`)],
    // The standard library is shipped without atomics, and rebuilding it is not stable yet.
    cargo: ["-Zbuild-std=std,panic_abort"],
    env: { RUSTC_BOOTSTRAP: "1" },
  },
};

/** @type {(program: string, parameters: string[], env?: Record<string, string>) => string} */
const run = (program, parameters, env = {}) =>
  execFileSync(program, parameters, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
  });

process.chdir(import.meta.dirname);
const targetFolder = JSON.parse(
  run("cargo", ["metadata", "--no-deps", "--format-version=1"]),
).target_directory;
const names = process.argv.slice(2);
if (names.length === 0) rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/wasm", { recursive: true });

for (const name of names.length ? names : Object.keys(BUILDS)) {
  const { features, cargo = [], link = [], env } = BUILDS[name];
  // Models may nest deeply.
  const linking = [...link, `-zstack-size=${4 << 20}`].map((it) => `-Clink-arg=${it}`);
  const RUSTFLAGS = [`-Ctarget-feature=${features}`, ...linking].join(" ");
  run(
    "cargo",
    ["build", "--package=tenrun-js", `--profile=${PROFILE}`, `--target=${TARGET}`, ...cargo],
    { ...env, RUSTFLAGS },
  );
  const built = join(targetFolder, TARGET, PROFILE, "tenrun_js.wasm");
  run("cargo", [
    "run",
    "--quiet",
    "--package=tenrun-js-bindings",
    "--features=tool",
    "--",
    built,
    "dist/wasm",
    name,
  ]);
}

const { typescript } = JSON.parse(readFileSync("package.json", "utf8")).devDependencies;
execFileSync("npx", ["--yes", `--package=typescript@${typescript}`, "tsc"], {
  stdio: ["ignore", 2, 2],
  shell: process.platform === "win32",
});
