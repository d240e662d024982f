// Movements in time order, and their lane: one row for each kind, with the energy as the height.

import { capitalise } from "../format.js";
import { GUTTER_PX } from "./painter.js";
import { clamp } from "./viewport.js";

export const NEW_MOVEMENT_S = 0.6; // of one that a user adds: a typical jaw cycle
const MAX_DURATION_S = 5; // a movement that started earlier has ended
const MIN_BAR_PIXELS_PER_S = 3; // below this, each column of pixels shows its mean
const TYPICAL_RATE_HZ = 0.8; // a column with this many movements a second is opaque
const ENERGY_RANGE_DB = 32;
const HIT_TOLERANCE_PX = 3;

/** Returns the number of `movements` that start before `timeS`. */
export function countBefore(movements, timeS) {
  let [low, high] = [0, movements.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (movements[middle].start_s < timeS) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function getMiddleS(span) {
  return (span.start_s + span.end_s) / 2;
}

/** `state` has `movements`, `kinds`, `maxEnergyDb` and `selection`. */
export function createMovementLane(state, totalHeight) {
  const getRowHeight = () => totalHeight / Math.max(state.kinds.length, 1);
  const listVisible = (painter) => {
    const first = countBefore(state.movements, painter.startS - MAX_DURATION_S);
    return state.movements.slice(first, countBefore(state.movements, painter.endS));
  };
  const scaleEnergy = (energyDb) =>
    clamp(1 - (state.maxEnergyDb - (energyDb ?? -Infinity)) / ENERGY_RANGE_DB, 0.12, 1);

  function drawColumns(painter, movements, kind, bottom, height) {
    // Columns are fixed in time, so that they do not flicker during a pan.
    const firstColumn = Math.floor(painter.startS * painter.pixelsPerS);
    const counts = new Uint32Array(Math.max(painter.width - GUTTER_PX, 0));
    const sums = new Float32Array(counts.length);
    for (const movement of movements) {
      if (movement.kind !== kind.name) continue;
      const column = Math.floor(movement.start_s * painter.pixelsPerS) - firstColumn;
      counts[column] += 1;
      sums[column] += scaleEnergy(movement.energy_db);
    }
    counts.forEach((count, column) => {
      if (!count) return;
      const barHeight = (height * sums[column]) / count;
      const alpha = clamp((count * painter.pixelsPerS) / TYPICAL_RATE_HZ, 0.25, 1);
      painter.fillBox(kind.colour, GUTTER_PX + column, bottom - barHeight, 1, barHeight, alpha);
    });
  }

  function drawBars(painter, movements, kind, bottom, height) {
    for (const movement of movements) {
      const box = movement.kind === kind.name && painter.locate(movement);
      if (!box) continue;
      const hasSymbol = 0.6 * painter.pixelsPerS >= 12;
      const barHeight = (height - 11 * hasSymbol) * scaleEnergy(movement.energy_db);
      const width = Math.max(box[1] - (hasSymbol ? 2 : 0.5), 1);
      painter.fillBox(kind.colour, box[0], bottom - barHeight, width, barHeight);
      const y = bottom - barHeight - 7;
      if (hasSymbol) painter.drawText(kind.symbol, box[0] + width / 2, y, { colour: kind.colour });
    }
  }

  function draw(painter, top) {
    const [movements, rowHeight] = [listVisible(painter), getRowHeight()];
    const drawRow = painter.pixelsPerS < MIN_BAR_PIXELS_PER_S ? drawColumns : drawBars;
    state.kinds.forEach((kind, row) => {
      const bottom = Math.round(top + (row + 1) * rowHeight) - 1;
      const heading = `${kind.symbol} ${capitalise(kind.name)}`;
      painter.drawHeading(heading, bottom - rowHeight / 2, kind.colour);
      painter.fillBox("border", GUTTER_PX, bottom, painter.width, 1);
      drawRow(painter, movements, kind, bottom, rowHeight - 5);
    });
    if (state.selection?.type === "movement")
      painter.outlineSpan(state.selection, top, totalHeight);
  }

  function find(timeS, painter) {
    if (painter.pixelsPerS < MIN_BAR_PIXELS_PER_S) return undefined;
    const toleranceS = HIT_TOLERANCE_PX / painter.pixelsPerS;
    const getDistanceS = (movement) => Math.abs(getMiddleS(movement) - timeS);
    return listVisible(painter)
      .filter((item) => item.start_s - toleranceS <= timeS && timeS <= item.end_s + toleranceS)
      .sort((first, second) => getDistanceS(first) - getDistanceS(second))[0];
  }

  return { height: totalHeight, draw, find };
}
