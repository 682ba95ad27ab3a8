import { Tensor } from "tenrun";

/** @import { Input, Port } from "tenrun" */

/** @param {Port} port */
export function takesPictures({ type, shape }) {
  const isChannels = (/** @type {unknown} */ size) => size === 1 || size === 3;
  return type !== "string" && shape?.length === 4 && (isChannels(shape[1]) || isChannels(shape[3]));
}

/** Random fractions, or ones, which are valid as indices and masks. @param {Port} port @returns {Input} */
export function madeUp(port) {
  const { type, container } = port;
  if (container) return { list: [], map: new Map(), optional: null }[container];
  const freeSize = takesPictures(port) ? 224 : 16;
  const shape = port.shape?.map((size, axis) =>
    typeof size === "number" ? size : axis === 0 ? 1 : freeSize,
  ) ?? [1];
  const length = shape.reduce((count, size) => count * size, 1);
  if (type.endsWith("float16")) return new Tensor(new Uint16Array(length), shape, type);
  return new Tensor(
    Array.from({ length }, () =>
      type === "string" ? "text" : type.startsWith("float") ? Math.random() : 1,
    ),
    shape,
    type,
  );
}
