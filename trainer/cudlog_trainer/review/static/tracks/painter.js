// Drawing on a canvas whose horizontal axis is time. Colours come from the style sheet.

export const GUTTER_PX = 92;
const FONT = "system-ui, sans-serif";

export class Painter {
  #colours = new Map();
  #patterns = new Map();

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** Clears the canvas, and sets the interval of time that it shows. */
  begin(startS, durationS) {
    const { canvas, context } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    context.textBaseline = "middle";
    const pixelsPerS = (width - GUTTER_PX) / durationS;
    Object.assign(this, { startS, endS: startS + durationS, width, height, pixelsPerS });
  }

  toX(timeS) {
    return GUTTER_PX + (timeS - this.startS) * this.pixelsPerS;
  }

  toTimeS(x) {
    return this.startS + (x - GUTTER_PX) / this.pixelsPerS;
  }

  /** Returns the left edge and the width of the visible part of `span`, or null. */
  locate({ start_s, end_s }) {
    if (end_s < this.startS || start_s > this.endS) return null;
    const left = Math.max(this.toX(start_s), GUTTER_PX);
    return [left, Math.max(Math.min(this.toX(end_s), this.width) - left, 1)];
  }

  clearColours() {
    this.#colours.clear();
    this.#patterns.clear();
  }

  getColour(name) {
    if (!this.#colours.has(name)) {
      this.#colours.set(name, getComputedStyle(this.canvas).getPropertyValue(`--${name}`));
    }
    return this.#colours.get(name);
  }

  /** Returns "hatch" for unobserved time, or "dots" for eating. */
  getPattern(name) {
    if (!this.#patterns.has(name)) {
      const tile = new OffscreenCanvas(8, 8).getContext("2d");
      tile.strokeStyle = this.getColour("hatch");
      tile.fillStyle = this.getColour("on-eating");
      if (name === "hatch") tile.stroke(new Path2D("M-2 2l4-4M0 8l8-8M6 10l4-4"));
      else tile.fill(new Path2D("M1 1h1.5v1.5H1zM5 5h1.5v1.5H5z"));
      this.#patterns.set(name, this.context.createPattern(tile.canvas, "repeat"));
    }
    return this.#patterns.get(name);
  }

  /** `style` is the name of a colour, or a pattern. */
  fillBox(style, x, y, width, height, alpha = 1) {
    const { context } = this;
    context.fillStyle = typeof style === "string" ? this.getColour(style) : style;
    context.globalAlpha = alpha;
    context.fillRect(x, y, width, height);
    context.globalAlpha = 1;
  }

  /** Returns the result of `locate`. */
  fillSpan(style, span, top, height, alpha = 1) {
    const box = this.locate(span);
    if (box) this.fillBox(style, box[0], top, box[1], height, alpha);
    return box;
  }

  outlineSpan(span, top, height) {
    const box = this.locate(span);
    if (!box) return;
    this.context.strokeStyle = this.getColour("text");
    this.context.lineWidth = 2;
    this.context.strokeRect(box[0], top + 1, box[1], height - 2);
  }

  /** Draws nothing, and returns false, if the text is wider than `maxWidth`. */
  drawText(text, x, y, { colour = "muted", align = "center", maxWidth, background } = {}) {
    const { context } = this;
    context.font = `12px ${FONT}`;
    const width = maxWidth || background ? context.measureText(text).width + 8 : 0;
    if (width > maxWidth) return false;
    if (background) this.fillBox(background, x - width / 2, y - 9, width, 18);
    context.textAlign = align;
    context.fillStyle = this.getColour(colour);
    context.fillText(text, x, y + 0.5);
    return true;
  }

  /** Centres in `box` the first of `texts` that fits. */
  drawLabel(texts, box, y, options) {
    if (!box || box[1] < 14) return;
    texts.some((text) =>
      this.drawText(text, box[0] + box[1] / 2, y, { maxWidth: box[1], ...options }),
    );
  }

  drawHeading(text, y, colour = "muted") {
    this.drawText(text.length > 13 ? `${text.slice(0, 12)}…` : text, 10, y, {
      colour,
      align: "left",
    });
  }
}
