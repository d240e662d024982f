// The spectrogram lane. The server computes tiles of levels, and this module colours them.

import { getBytes } from "../api.js";
import { GUTTER_PX } from "./painter.js";
import { clamp } from "./viewport.js";

// These agree with review/spectrogram.py.
export const TILE_S = 10;
const BAND_COUNT = 128;
const LEVELS_PER_DB = 2;
const getBandFraction = (frequencyHz) => Math.sqrt(frequencyHz / 8000);

const MAX_VIEW_S = 330;
const MAX_TILE_COUNT = 120;
const MAX_REQUEST_COUNT = 3;
const RANGE_DB = 60;
const CEILING_STEP = 6 * LEVELS_PER_DB; // the contrast does not change with every pan
const COLOUR_STOPS = [
  [8, 14, 26],
  [26, 48, 104],
  [122, 62, 140],
  [226, 96, 82],
  [252, 184, 76],
  [255, 250, 214],
];

function createColourTable(ceiling) {
  const table = new Uint8ClampedArray(4 * 256).fill(255);
  for (let level = 0; level < 256; level++) {
    const fraction = clamp(1 - (ceiling - level) / (RANGE_DB * LEVELS_PER_DB), 0, 0.999);
    const position = fraction * (COLOUR_STOPS.length - 1);
    const [low, high] = COLOUR_STOPS.slice(Math.floor(position));
    table.set(
      low.map((value, index) => value + (high[index] - value) * (position % 1)),
      4 * level,
    );
  }
  return new Uint32Array(table.buffer);
}

function renderTile(tile, ceiling) {
  if (tile.ceiling !== ceiling) {
    const [table, width] = [createColourTable(ceiling), tile.levels.length / BAND_COUNT];
    const image = new ImageData(width, BAND_COUNT);
    const pixels = new Uint32Array(image.data.buffer);
    for (let index = 0; index < pixels.length; index++) pixels[index] = table[tile.levels[index]];
    Object.assign(tile, { ceiling, canvas: tile.canvas ?? new OffscreenCanvas(width, BAND_COUNT) });
    tile.canvas.getContext("2d").putImageData(image, 0, 0);
  }
  return tile.canvas;
}

/** Returns the level that 1 in 1,000 cells exceeds. */
function findPeak(levels) {
  const counts = new Uint32Array(256);
  for (const level of levels) counts[level] += 1;
  let remainingCount = levels.length / 1000;
  return counts.findLastIndex((count) => {
    remainingCount -= count;
    return remainingCount < 0;
  });
}

/** `state` has `animal`, and `audio`: the spans that have audio. */
export function createSpectrogramLane(state, height, requestDraw) {
  const tiles = new Map();
  let requestCount = 0;

  async function loadTile(index) {
    const tile = {};
    tiles.set(index, tile);
    if (tiles.size > MAX_TILE_COUNT) tiles.delete(tiles.keys().next().value);
    requestCount += 1;
    try {
      const parameters = { animal: state.animal, start_s: index * TILE_S };
      tile.levels = new Uint8Array(await getBytes("spectrogram", parameters));
      tile.peak = findPeak(tile.levels);
    } catch (error) {
      tile.error = error.message;
    }
    requestCount -= 1;
    requestDraw();
  }

  function listVisibleTiles(painter, spans) {
    const indices = new Set();
    for (const { start_s, end_s } of spans) {
      const first = Math.floor(Math.max(start_s, painter.startS) / TILE_S);
      const stop = Math.min(end_s, painter.endS) / TILE_S;
      for (let index = first; index < stop; index++) indices.add(index);
    }
    for (const index of indices) {
      if (!tiles.has(index) && requestCount < MAX_REQUEST_COUNT) loadTile(index);
    }
    return [...indices].map((index) => [index, tiles.get(index) ?? {}]);
  }

  function drawTiles(painter, top, spans) {
    const visible = listVisibleTiles(painter, spans);
    const peak = Math.max(0, ...visible.map(([, tile]) => tile.peak ?? 0));
    const ceiling = Math.max(
      Math.ceil(peak / CEILING_STEP) * CEILING_STEP,
      RANGE_DB * LEVELS_PER_DB,
    );
    const { context } = painter;
    context.save();
    context.beginPath();
    for (const [x, width] of spans.map((span) => painter.locate(span))) {
      context.rect(x, top, width, height);
    }
    context.clip();
    for (const [index, tile] of visible.filter(([, item]) => item.levels)) {
      const [left, right] = [index, index + 1].map((edge) =>
        Math.round(painter.toX(edge * TILE_S)),
      );
      context.drawImage(renderTile(tile, ceiling), left, top, right - left, height);
    }
    context.restore();
    for (const frequencyHz of [500, 2000, 6000]) {
      const y = top + height * (1 - getBandFraction(frequencyHz));
      painter.drawText(`${frequencyHz / 1000} kHz`, GUTTER_PX - 5, y, { align: "right" });
    }
    const error = visible.find(([, tile]) => tile.error)?.[1].error;
    return error ?? (visible.every(([, tile]) => tile.levels) ? "" : "Loading audio…");
  }

  function draw(painter, top) {
    const spans = state.audio.filter(
      (span) => span.end_s > painter.startS && span.start_s < painter.endS,
    );
    painter.drawHeading("Audio", top + height - 12);
    for (const span of spans) painter.fillSpan("audio", span, top, height);
    let status = state.audio.length
      ? "No audio here. Press N for the next."
      : "This day has no audio. The Audio screen says how to get some.";
    if (spans.length) {
      const isZoomedIn = painter.endS - painter.startS <= MAX_VIEW_S;
      status = isZoomedIn ? drawTiles(painter, top, spans) : "Zoom in on the audio, or press N.";
    }
    painter.canvas.dataset.audioStatus = status;
    const box = [GUTTER_PX, painter.width - GUTTER_PX];
    const texts = [status, `${status.slice(0, 60)}…`];
    if (status) painter.drawLabel(texts, box, top + height / 2, { background: "card" });
  }

  return { height, draw, clear: () => tiles.clear() };
}
