/** A canvas to draw on in white, which can show a picture instead. */
export class Pad {
  /** A picture goes to the model at its own size. @type {HTMLCanvasElement | ImageBitmap} */
  picture;
  #pen;

  /** @param {HTMLCanvasElement} canvas @param {() => void} onStroke */
  constructor(canvas, onStroke) {
    const pen = (this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")));
    Object.assign(pen, {
      lineWidth: 36,
      lineCap: "round",
      lineJoin: "round",
      strokeStyle: "white",
    });
    this.picture = canvas;
    this.clear();
    canvas.onpointerdown = ({ offsetX, offsetY, pointerId }) => {
      this.picture = canvas;
      canvas.setPointerCapture(pointerId);
      pen.beginPath();
      pen.moveTo(offsetX, offsetY);
    };
    canvas.onpointermove = ({ offsetX, offsetY, pointerId }) => {
      if (!canvas.hasPointerCapture(pointerId)) return;
      pen.lineTo(offsetX, offsetY);
      pen.stroke();
    };
    canvas.onpointerup = onStroke;
  }

  clear() {
    this.picture = this.#pen.canvas;
    this.#pen.fillRect(0, 0, this.picture.width, this.picture.height);
  }

  /** @param {ImageBitmap} picture */
  show(picture) {
    this.clear();
    const side = this.#pen.canvas.width;
    const scale = side / Math.max(picture.width, picture.height);
    const [width, height] = [picture.width * scale, picture.height * scale];
    this.#pen.drawImage(picture, (side - width) / 2, (side - height) / 2, width, height);
    this.picture = picture;
  }
}
