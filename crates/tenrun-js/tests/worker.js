import { checks } from "./checks.js";
import * as tenrun from "./node_modules/tenrun/dist/index.js";

const check = checks["each format agrees with its own runtime"];
check(tenrun, new URL("fixtures", import.meta.url), { threads: 2 }).then(
  () => postMessage("done"),
  (error) => postMessage(error.stack),
);
