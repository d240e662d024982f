// See, hear and correct one animal's day.

import { getJson } from "../api.js";
import {
  bindKeys,
  create,
  createButton,
  createCommand,
  createEmptyState,
  createSelect,
  fill,
  markCode,
  showError,
} from "../dom.js";
import { capitalise, formatDate, formatDuration } from "../format.js";
import { formatRoute, replaceRoute } from "../routes.js";
import { createAxisLane, createBolusLane, createBoutLane } from "../tracks/lanes.js";
import { createMovementLane } from "../tracks/movements.js";
import { createOverview } from "../tracks/overview.js";
import { Tracks } from "../tracks/tracks.js";
import { clamp, Viewport } from "../tracks/viewport.js";
import { waitForSearch } from "./audio.js";
import { DayEditor } from "./day-editor.js";
import { createHistoryList } from "./history.js";
import { describeSelection } from "./inspector.js";
import { AUDIO_VIEW_S, createKeyActions, showNextAudio } from "./timeline-keys.js";

const ZOOM_LEVELS_S = { Day: Infinity, "2 h": 7200, "5 min": 300, "20 s": AUDIO_VIEW_S };
const URL_DELAY_MS = 250; // browsers limit how often a page may change its URL
const FIXED_HEIGHT_PX = 330; // of everything except the movements and the spectrogram

function createEmptyHerd(herd) {
  return createEmptyState(
    "No animal has dated data yet",
    create("p", {}, "Analyse a recording with its animal and its start, and then sync it."),
    createCommand("cudlog analyze cow.wav --db cow.db --animal 0042 --start 2026-05-31T14:30Z"),
    createCommand("cudlog sync cow.db --herd herd.db"),
    listNotices(herd),
  );
}

function listNotices(herd) {
  const describe = (minutes, text) =>
    minutes > 0 && `${formatDuration(60 * minutes)} of data ${text}`;
  return [
    !herd.has_zone &&
      "Times are in UTC. Set the farm's zone with `cudlog farm --herd FILE --tz ZONE`.",
    describe(
      herd.undated_min,
      "has no date, and is not shown. See `cudlog clock`, or `analyze --start`.",
    ),
    describe(herd.unassigned_min, "has no animal, and is not shown. See `cudlog assign`."),
  ].map((text) => text && create("p.notice", {}, markCode(text)));
}

function createDayPicker(day, herd, signal) {
  const markAudio = (label, hasAudio) => (hasAudio ? `${label} · audio` : label);
  const openDay = (animal, date) => {
    if (date) location.hash = formatRoute("timeline", { animal, day: date });
  };
  const index = day.dates.findIndex(([date]) => date === day.date);
  const [previous, next] = [-1, 1].map((step) => day.dates[index + step]?.[0]);
  const createArrow = (label, ariaLabel, date) =>
    createButton(label, () => openDay(day.animal, date), {
      ariaLabel,
      title: ariaLabel,
      disabled: !date,
    });
  bindKeys(
    { "[": () => openDay(day.animal, previous), "]": () => openDay(day.animal, next) },
    signal,
  );
  const animals = herd.animals.map(([name, hasAudio]) => [name, markAudio(name, hasAudio)]);
  const dates = day.dates.map(([date, hasAudio]) => [date, markAudio(formatDate(date), hasAudio)]);
  return create(
    "div.row.picker",
    {},
    createSelect(animals, day.animal, {
      ariaLabel: "Animal",
      onchange: (event) => openDay(event.target.value, day.date),
    }),
    createArrow("‹", "Previous day", previous),
    createSelect(dates, day.date, {
      ariaLabel: "Day",
      onchange: (event) => openDay(day.animal, event.target.value),
    }),
    createArrow("›", "Next day", next),
  );
}

function listTotals(day) {
  const { observed, unobserved, ...activities } = day.totals_s;
  const createTotal = (name, text) =>
    create("span", {}, create(`i.swatch.${name}`), `${capitalise(name)} `, create("b", {}, text));
  return [
    Object.entries(activities).map(([name, totalS]) =>
      createTotal(name, observed ? formatDuration(totalS) : "unknown"),
    ),
    createTotal("unobserved", unobserved < 1 ? "none" : formatDuration(unobserved)),
  ];
}

function describeSources(day, herd) {
  const names = new Set(day.sources.map(({ device, model }) => `${device}, model ${model}`));
  const link = create("a", { href: formatRoute("audio") }, "How to get audio");
  return [
    `Times are in ${herd.zone}. `,
    [...names].map((name) => `${name}. `),
    !day.audio.length && link,
  ];
}

function createTracks(editor, viewport, signal) {
  const { state } = editor;
  const freeHeight = clamp(innerHeight - FIXED_HEIGHT_PX, 220, 520);
  const lanes = [
    createAxisLane(state.clock),
    createBoutLane(state),
    createBolusLane(state),
    createMovementLane(state, Math.round(0.52 * freeHeight)),
  ];
  const select = (selection) => {
    state.selection = selection;
    editor.onChange();
  };
  const handlers = {
    onSelect: (item, timeS) => {
      tracks.setCursor(timeS);
      select(item);
    },
    onSpan: (span) => select({ ...span, type: "span" }),
    onResize: (span) => editor.changeBout(state.selection, span),
  };
  const spectrogramHeight = Math.round(0.48 * freeHeight);
  const tracks = new Tracks({ state, viewport, lanes, spectrogramHeight, handlers, signal });
  return tracks;
}

function keepViewInUrl(viewport, day, signal) {
  let timer;
  const writeUrl = () => {
    const { startS, durationS } = viewport.target;
    const isWholeDay = durationS >= day.end_s - day.start_s;
    const view = isWholeDay ? {} : { from: startS.toFixed(2), to: (startS + durationS).toFixed(2) };
    if (!signal.aborted) replaceRoute("timeline", { animal: day.animal, day: day.date, ...view });
  };
  viewport.addEventListener("change", () => {
    clearTimeout(timer);
    timer = setTimeout(writeUrl, URL_DELAY_MS);
  });
  writeUrl();
}

export async function createTimelineScreen({ parameters, herd, signal, reload }) {
  if (!herd.animals.length) return createEmptyHerd(herd);
  const [defaultAnimal] = herd.animals.find(([, hasAudio]) => hasAudio) ?? herd.animals[0];
  const [fromS, toS] = [parameters.from, parameters.to].map(Number.parseFloat);
  const hasView = toS > fromS;
  const day = await getJson("day", {
    animal: parameters.animal ?? defaultAnimal,
    day: parameters.day,
    time_s: hasView ? (fromS + toS) / 2 : undefined,
  });
  if (signal.aborted) return [];
  if (day.audio.length)
    getJson("audio/prepare", { animal: day.animal, start_s: day.start_s }).catch(showError);
  const editor = new DayEditor(day);
  const { state } = editor;
  const viewport = new Viewport(day.start_s, day.end_s);
  if (hasView) viewport.setView(fromS, toS - fromS);
  const firstS = (day.audio[0] ?? day.sources[0] ?? day).start_s;
  state.cursorS = hasView ? viewport.startS + viewport.durationS / 2 : firstS;
  keepViewInUrl(viewport, day, signal);
  const tracks = createTracks(editor, viewport, signal);
  const overview = createOverview(state, viewport, signal);
  tracks.onDraw = overview.draw;
  bindKeys(createKeyActions(editor, tracks), signal);

  const [totals, sources] = [create("div.totals"), create("p.footnote")];
  const inspector = create("section.card.stack.inspector", {
    ariaLabel: "Selection",
    ariaLive: "polite",
  });
  const corrections = create("section.card.stack.corrections", { ariaLabel: "Corrections" });
  const audioButton = createButton("Next audio", () => showNextAudio(tracks), { key: "N" });
  let describedSelection;
  editor.onChange = () => {
    const selection = JSON.stringify(state.selection ?? null);
    // The same selection keeps its panel, in which the user may be typing.
    if (selection !== describedSelection) fill(inspector, describeSelection(editor));
    describedSelection = selection;
    fill(totals, listTotals(state.day));
    fill(sources, describeSources(state.day, herd));
    fill(corrections, createHistoryList(editor));
    audioButton.disabled = !state.audio.length;
    tracks.requestDraw();
  };
  editor.onChange();
  addEventListener("focus", () => editor.reload(), { signal });
  const showFoundAudio = () => {
    if (signal.aborted) return;
    tracks.spectrogram.clear();
    if (
      state.selection ||
      state.audio.length ||
      viewport.durationS < viewport.maxS - viewport.minS
    ) {
      editor.reload();
    } else {
      replaceRoute("timeline", parameters); // the default animal and day are those with audio
      reload();
    }
  };
  if (herd.is_searching) waitForSearch(signal).then(showFoundAudio);

  const zoomButtons = Object.entries(ZOOM_LEVELS_S).map(([label, durationS]) =>
    createButton(label, () => viewport.centre(tracks.getFocusS(), durationS)),
  );
  const zoom = create("div.segmented", { role: "group", ariaLabel: "Zoom" }, zoomButtons);
  const footer = create(
    "div.row.spread.transport",
    {},
    tracks.controls,
    create("div.row", {}, audioButton, zoom),
  );
  return [
    create("div.row.spread.toolbar", {}, createDayPicker(day, herd, signal), totals),
    create(
      "div.workspace",
      {},
      create(
        "div",
        {},
        create("div.card.chart", {}, overview.canvas, tracks.canvas, footer),
        sources,
        listNotices(herd),
      ),
      create("aside", {}, inspector, corrections),
    ),
  ];
}
