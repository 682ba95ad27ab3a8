export default function (): import("../native.js").Bindings;
