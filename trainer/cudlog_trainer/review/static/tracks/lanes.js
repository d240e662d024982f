// The lanes of intervals. A lane has a `height`, and `draw(painter, top)`. It may have
// `find(timeS, painter)`, which returns the item under the pointer.

import { capitalise, formatDuration } from "../format.js";
import { GUTTER_PX } from "./painter.js";

const TICK_STEPS_S = [
  0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800,
];
const MAX_LABEL_PX = 180; // keeps the label of a long bout away from a centred cursor
const MIN_TICK_SPACING_PX = 76;

export function findSpan(spans, timeS) {
  return spans.find((span) => span.start_s <= timeS && timeS < span.end_s);
}

export function createAxisLane(clock) {
  const draw = (painter, top) => {
    const fits = (stepS) => stepS * painter.pixelsPerS >= MIN_TICK_SPACING_PX;
    const stepS = TICK_STEPS_S.find(fits) ?? 21600;
    const offsetS = clock.getOffsetS(painter.startS);
    for (let index = Math.ceil((painter.startS + offsetS) / stepS); ; index++) {
      const timeS = index * stepS - offsetS;
      if (timeS > painter.endS) break;
      const x = Math.round(painter.toX(timeS));
      const text = clock.format(timeS, stepS < 1 ? 10 : stepS < 60 ? 8 : 5);
      painter.fillBox("border", x, top + 20, 1, painter.height - top, 0.7);
      if (x < painter.width - 30) painter.drawText(text, x, top + 12);
    }
  };
  return { height: 24, draw };
}

/** Eating is dotted and rumination is plain. Unobserved time is hatched. */
export function drawActivities(painter, day, top, height, { hasLabels = false } = {}) {
  const middle = top + height / 2;
  for (const gap of day.unobserved) {
    const box = painter.fillSpan(painter.getPattern("hatch"), gap, top, height);
    const reason = capitalise(gap.reason);
    const texts = [reason, `${reason.slice(0, 16)}…`];
    if (hasLabels) painter.drawLabel(texts, box, middle, { colour: "text", background: "card" });
  }
  for (const bout of day.bouts) {
    const box = painter.fillSpan(bout.activity, bout, top, height);
    if (!box) continue;
    if (bout.activity === "eating")
      painter.fillSpan(painter.getPattern("dots"), bout, top, height, 0.4);
    if (box[1] > 4) painter.fillBox("card", box[0] + box[1] - 0.5, top, 1, height);
    const name = capitalise(bout.activity);
    const texts = [`${name}, ${formatDuration(bout.end_s - bout.start_s)}`, name, name[0]];
    const style = { colour: `on-${bout.activity}`, background: bout.activity };
    if (hasLabels)
      painter.drawLabel(texts, [box[0], Math.min(box[1], MAX_LABEL_PX)], middle, style);
  }
}

export function createBoutLane(state) {
  const draw = (painter, top) => {
    painter.drawHeading("Bouts", top + 22);
    drawActivities(painter, state.day, top + 7, 30, { hasLabels: true });
    for (const span of state.day.suspected_losses) painter.fillSpan("alarm", span, top + 39, 2);
    for (const item of state.day.corrections) {
      if (!item.is_undone) painter.fillSpan("text", item, top + 2, 2);
    }
    const { selection } = state;
    if (["bout", "gap"].includes(selection?.type)) painter.outlineSpan(selection, top + 5, 34);
  };
  const find = (timeS) => {
    const { bouts, unobserved, suspected_losses } = state.day;
    return findSpan([...bouts, ...unobserved, ...suspected_losses], timeS);
  };
  return { name: "bouts", height: 44, draw, find };
}

export function createBolusLane(state) {
  const draw = (painter, top) => {
    painter.drawHeading("Boluses", top + 13);
    for (const bolus of state.day.boluses) {
      const box = painter.fillSpan("bolus", bolus, top + 4, 18);
      const texts = [`${bolus.chews} chews`, String(bolus.chews)];
      painter.drawLabel(texts, box, top + 13, { colour: "text" });
    }
    if (state.selection?.type === "bolus") painter.outlineSpan(state.selection, top + 2, 22);
    painter.fillBox("border", GUTTER_PX, top + 25, painter.width, 1);
  };
  return { height: 26, draw, find: (timeS) => findSpan(state.day.boluses, timeS) };
}
