// The canvas: a picture with its masks, on which the user can point with a mouse, a finger or the keyboard.

import { drawObjects } from "./masks.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Screen {
  #canvas = document.getElementById("canvas");
  #pointer = [0.5, 0.5];
  #shown = null;
  #picked = null;

  /**
   * `onPick` gets x and y as shares of the picture's width and height, and the spot is marked until its promise
   * settles. `isVisible` is asked about each id.
   */
  constructor({ onPick, onSpace, isVisible }) {
    this.isVisible = isVisible;
    const canvas = this.#canvas;
    const pick = async (spot) => {
      this.#mark(spot);
      await onPick(...spot);
      if (this.#picked === spot) this.#mark(null);
    };
    canvas.onclick = (event) => pick([event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight]);
    canvas.onfocus = canvas.onblur = () => this.redraw();
    canvas.onkeydown = (event) => {
      if (event.key === "Enter") pick([...this.#pointer]);
      else if (event.key === " ") onSpace();
      else if (event.key in ARROWS) this.#move(ARROWS[event.key], event.shiftKey ? 0.1 : 0.02);
      else return;
      event.preventDefault();
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  /** `picture` is a video element or a canvas. */
  show(picture, objects) {
    this.#shown = { picture, objects };
    const shape = (picture.videoWidth ?? picture.width) / (picture.videoHeight ?? picture.height);
    this.#canvas.style.setProperty("--shape", shape);
    this.#reveal(true);
    this.redraw();
  }

  clear() {
    this.#shown = null;
    this.#reveal(false);
  }

  redraw() {
    if (!this.#shown) return;
    const canvas = this.#canvas;
    const width = Math.round(canvas.clientWidth * devicePixelRatio);
    const height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.drawImage(this.#shown.picture, 0, 0, width, height);
    drawObjects(context, this.#shown.objects.filter(({ id }) => this.isVisible(id)), devicePixelRatio);
    if (this.#picked) this.#drawRing(context, this.#picked);
    if (canvas.matches(":focus-visible")) this.#drawRing(context, this.#pointer);
  }

  #mark(spot) {
    this.#picked = spot;
    this.redraw();
  }

  #reveal(shown) {
    document.getElementById("welcome").hidden = shown;
    this.#canvas.hidden = !shown;
  }

  #move(direction, step) {
    this.#pointer = this.#pointer.map((share, axis) => Math.min(1, Math.max(0, share + direction[axis] * step)));
    this.redraw();
  }

  #drawRing(context, [x, y]) {
    const ring = new Path2D();
    ring.arc(x * context.canvas.width, y * context.canvas.height, 9 * devicePixelRatio, 0, 2 * Math.PI);
    for (const [style, width] of [["#000", 5], ["#fff", 2.5]]) {
      Object.assign(context, { strokeStyle: style, lineWidth: width * devicePixelRatio });
      context.stroke(ring);
    }
  }
}
