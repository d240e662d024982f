// The mouse, touchpad and touch gestures of the tracks.

import { GUTTER_PX } from "./painter.js";
import { clamp } from "./viewport.js";

const CLICK_TOLERANCE_PX = 4;
const EDGE_TOLERANCE_PX = 5;
const ZOOM_PER_PX = 0.003;
const LINE_PX = 33;

/** `handlers` may have `onSpan(span)`, and `onResize(span)` for the edges of a selected bout. */
export function bindPointer(tracks, handlers) {
  const { canvas, painter, viewport, state } = tracks;
  const getTimeS = (event) => clamp(painter.toTimeS(event.offsetX), viewport.startS, viewport.endS);
  let drag;

  function findEdge(event) {
    const { selection } = state;
    if (selection?.type !== "bout" || tracks.findLane(event.offsetY)?.name !== "bouts")
      return undefined;
    const isNear = (edge) =>
      Math.abs(painter.toX(selection[edge]) - event.offsetX) < EDGE_TOLERANCE_PX;
    return ["start_s", "end_s"].find(isNear);
  }

  canvas.onpointerdown = (event) => {
    if (event.button || event.offsetX < GUTTER_PX) return;
    canvas.setPointerCapture(event.pointerId);
    const edge = findEdge(event);
    drag = { x: event.offsetX, startS: viewport.startS };
    if (edge) {
      drag.anchorS = state.selection[edge === "end_s" ? "start_s" : "end_s"];
      drag.onEnd = handlers.onResize;
    } else if (event.shiftKey && handlers.onSpan) {
      Object.assign(drag, { anchorS: getTimeS(event), onEnd: handlers.onSpan });
    }
  };

  canvas.onpointermove = (event) => {
    if (!drag) {
      canvas.style.cursor = findEdge(event) ? "ew-resize" : "";
      return;
    }
    drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > CLICK_TOLERANCE_PX;
    if (!drag.hasMoved) return;
    if (drag.onEnd) {
      const times = [drag.anchorS, getTimeS(event)];
      tracks.draft = { start_s: Math.min(...times), end_s: Math.max(...times) };
      tracks.requestDraw();
    } else {
      viewport.setView(
        drag.startS - (event.offsetX - drag.x) / painter.pixelsPerS,
        viewport.durationS,
      );
    }
  };

  canvas.onpointerup = (event) => {
    if (drag && !drag.hasMoved) {
      const timeS = getTimeS(event);
      handlers.onSelect(tracks.findLane(event.offsetY)?.find?.(timeS, painter), timeS);
    } else if (tracks.draft) {
      drag.onEnd(tracks.draft);
    }
  };

  canvas.onlostpointercapture = () => {
    [drag, tracks.draft] = [];
    tracks.requestDraw();
  };

  canvas.ondblclick = (event) => viewport.zoom(0.2, getTimeS(event), { animate: true });

  const handleWheel = (event) => {
    event.preventDefault();
    const unitPx = event.deltaMode ? LINE_PX : 1;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewport.pan((unitPx * (event.deltaX || event.deltaY)) / (painter.width - GUTTER_PX));
    } else {
      const deltaPx = unitPx * event.deltaY * (event.ctrlKey ? 3 : 1); // a pinch sets ctrlKey
      const animate = Math.abs(deltaPx) > 40; // a wheel's notch, as opposed to a touchpad
      viewport.zoom(Math.exp(ZOOM_PER_PX * clamp(deltaPx, -300, 300)), getTimeS(event), {
        animate,
      });
    }
  };
  canvas.addEventListener("wheel", handleWheel, { passive: false });
}
