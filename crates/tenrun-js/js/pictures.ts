import { invalid, messageOf } from "./error.js";

/** Four bytes for each pixel: red, green, blue, and an alpha that is ignored. */
export interface Pixels {
  readonly data: Uint8ClampedArray | Uint8Array;
  readonly width: number;
  readonly height: number;
}

/** A canvas, a video, a `VideoFrame`, an image, an `ImageBitmap` or `ImageData`. */
export type Picture = CanvasImageSource | Pixels;

export interface PictureOptions {
  /** The numbers that the model wants. It is needed unless the model shows them, or `mean` or `std` is given. */
  pixels?: "0..255" | "0..1" | "-1..1" | "imagenet";
  /** Taken from levels of 0 to 255, for all channels or for each. */
  mean?: number[];
  /** What they are then divided by. */
  std?: number[];
  fit?: "stretch" | "crop" | "letterbox";
  interpolation?: "nearest" | "bilinear" | "bicubic" | "lanczos";
  /** The height and the width, where the model leaves them free. */
  size?: [number, number];
  layout?: "nchw" | "nhwc";
  bgr?: boolean;
}

/** Where each kind of source has its own size. An element's `width` is only how it is shown. */
const SIZES = [
  ["videoWidth", "videoHeight"],
  ["displayWidth", "displayHeight"],
  ["naturalWidth", "naturalHeight"],
  ["width", "height"],
] as const;

export function isPicture(input: unknown): input is Picture {
  return typeof input === "object" && input !== null && SIZES.some(([width]) => width in input);
}

export function pixelsOf(picture: Picture): Pixels {
  if ("data" in picture) {
    if (picture.data.length === 4 * picture.width * picture.height) return picture;
    throw invalid(
      `${picture.data.length} bytes are not ${picture.width}x${picture.height} pixels of RGBA`,
    );
  }
  const [width, height] =
    SIZES.find(([name]) => name in picture)?.map((name) => Reflect.get(picture, name) as number) ??
    [];
  if (!width || !height) throw invalid("the picture has no pixels; wait until it has loaded");
  try {
    const context = new OffscreenCanvas(width, height).getContext("2d", {
      willReadFrequently: true,
    })!;
    context.drawImage(picture, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
  } catch (cause) {
    throw invalid(`cannot read the picture: ${messageOf(cause)}`);
  }
}
