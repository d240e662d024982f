// The whole day in one strip, with the visible interval marked. Clicking or dragging moves it.

import { create } from "../dom.js";
import { drawActivities } from "./lanes.js";
import { GUTTER_PX, Painter } from "./painter.js";

export function createOverview(state, viewport, signal) {
  const canvas = create("canvas.overview", { ariaHidden: "true" });
  const painter = new Painter(canvas);
  const moveView = (event) => {
    const { durationS } = viewport.target;
    viewport.setView(painter.toTimeS(event.offsetX) - durationS / 2, durationS);
  };
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    moveView(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && moveView(event);
  const colourScheme = matchMedia("(prefers-color-scheme: dark)");
  colourScheme.addEventListener("change", () => painter.clearColours(), { signal });

  function draw() {
    painter.begin(viewport.minS, viewport.maxS - viewport.minS);
    painter.drawHeading("Whole day", 17);
    painter.fillBox("page", GUTTER_PX, 9, painter.width, 14);
    drawActivities(painter, state.day, 9, 14);
    for (const span of state.audio) painter.fillSpan("audio", span, 25, 4);
    const marginS = Math.max(3 / painter.pixelsPerS - viewport.durationS / 2, 0);
    const view = { start_s: viewport.startS - marginS, end_s: viewport.endS + marginS };
    if (viewport.durationS < viewport.maxS - viewport.minS - 1) painter.outlineSpan(view, 4, 27);
  }

  return { canvas, draw };
}
