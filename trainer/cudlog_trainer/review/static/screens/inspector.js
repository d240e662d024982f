// The panel that describes the selection, and offers its corrections.

import { create, createButton, createField, createForm, showError } from "../dom.js";
import { capitalise, formatCount, formatDuration, formatFacts } from "../format.js";

const HALTER_OFF = "halter off";
const EXPLANATIONS = new Map([
  ["no data", "No device logged this time for this animal, or its data has not been synced."],
  ["silent", "The microphone gave no signal. Check its cable."],
  ["saturated", "The audio was clipped. Lower the gain."],
  ["starting", "The device was starting."],
  [HALTER_OFF, "This cow's own chewing was absent, and the audio was unlike the cow at rest."],
]);

export function isHalterLoss(item) {
  return item?.type === "suspected" || (item?.type === "gap" && item.reason === HALTER_OFF);
}

function createHeading(title, span, clock, ...facts) {
  const times = `${clock.format(span.start_s)} to ${clock.format(span.end_s)}`;
  const text = formatFacts(times, formatDuration(span.end_s - span.start_s), ...facts);
  return [create("h2", {}, title), create("p.muted", {}, text)];
}

function createActivityButtons(current, onChoose) {
  const keys = { rumination: "R", eating: "E" };
  return Object.entries(keys).map(([activity, key]) => {
    const ariaPressed = current && String(activity === current);
    return createButton(capitalise(activity), () => onChoose(activity), { key, ariaPressed });
  });
}

function createTimeForm(span, clock, onSubmit) {
  const inputs = [span.start_s, span.end_s].map((timeS) =>
    create("input", { value: clock.format(timeS), required: true, size: 8 }),
  );
  const submitTimes = () => {
    try {
      const start_s = clock.parse(inputs[0].value, span.start_s);
      onSubmit({ start_s, end_s: clock.parse(inputs[1].value, span.end_s) });
    } catch (error) {
      showError(error);
    }
  };
  const fields = [createField("Start", inputs[0]), createField("End", inputs[1])];
  return createForm(submitTimes, fields, create("button", {}, "Set"));
}

function createExclusionForm(editor, span) {
  const input = create("input", { required: true, maxLength: 200, placeholder: "hoof trimming" });
  const exclude = () => editor.excludeSpan(span, input.value);
  return createForm(
    exclude,
    createField("Exclude this time, because of", input),
    create("button", {}, "Exclude"),
  );
}

export function createKindButtons(kinds, current, onChoose) {
  return kinds.map(({ name, key, symbol }) =>
    createButton(`${symbol} ${capitalise(name)}`, () => onChoose(name), {
      key: key?.toUpperCase(),
      ariaPressed: String(name === current),
    }),
  );
}

function describeMovement(editor, movement) {
  const { clock, kinds } = editor.state;
  const facts = [
    clock.format(movement.start_s, 10),
    `${(movement.end_s - movement.start_s).toFixed(2)} s`,
  ];
  if (movement.confidence_pct) {
    facts.push(`${movement.energy_db.toFixed(1)} dB`, `confidence ${movement.confidence_pct}%`);
  }
  const changeKind = (kind) => editor.changeMovement(editor.state.selection, kind);
  return [
    create("h2", {}, capitalise(movement.kind)),
    create("p.muted", {}, formatFacts(...facts)),
    create("div.row", {}, createKindButtons(kinds, movement.kind, changeKind)),
    create(
      "div.row",
      {},
      createButton("Add at cursor", () => editor.addMovement(editor.state.cursorS), { key: "A" }),
      createButton("Delete", () => editor.deleteMovement(editor.state.selection), { key: "Del" }),
    ),
  ];
}

function describeBout(editor, bout) {
  const { clock, day } = editor.state;
  const isInside = ({ start_s }) => bout.start_s <= start_s && start_s < bout.end_s;
  const bolusCount = day.boluses.filter(isInside).length;
  const counts = [
    bout.movements >= 0 && formatCount(bout.movements, "movement"),
    bolusCount && formatCount(bolusCount, "bolus", "boluses"),
  ];
  const joinBout = (step) => () => editor.joinBouts(editor.state.selection, step);
  return [
    createHeading(`${capitalise(bout.activity)} bout`, bout, clock, ...counts),
    create(
      "div.row",
      {},
      createActivityButtons(bout.activity, (activity) => editor.changeBout(bout, { activity })),
    ),
    createTimeForm(bout, clock, (span) => editor.changeBout(bout, span)),
    create(
      "div.row",
      {},
      createButton("Split at cursor", () => editor.splitBout(bout), { key: "S" }),
      createButton("Delete", () => editor.deleteBout(bout), { key: "Del" }),
      createButton("Join previous", joinBout(-1)),
      createButton("Join next", joinBout(1), { key: "J" }),
    ),
  ];
}

function describeSpan(editor, span) {
  const { clock } = editor.state;
  const changeSpan = (times) => {
    if (times.end_s <= times.start_s) throw new Error("The end must be after the start.");
    editor.state.selection = { ...span, ...times };
    editor.onChange();
  };
  return [
    createHeading("Selected span", span, clock),
    createTimeForm(span, clock, changeSpan),
    create("p.label", {}, "Make it a bout of"),
    create(
      "div.row",
      {},
      createActivityButtons(undefined, (activity) => editor.addBout(span, activity)),
    ),
    createExclusionForm(editor, span),
  ];
}

function describeGap(editor, gap) {
  const isSuspected = gap.type === "suspected";
  const explanation = isSuspected
    ? "The audio resembles a halter that is off, but only briefly. The time counts as observed."
    : `${EXPLANATIONS.get(gap.reason) ?? ""} Unobserved time counts as missing, not as zero.`;
  const title = isSuspected ? "Halter may be off" : `Unobserved: ${gap.reason ?? "excluded"}`;
  const markWorn = () => editor.markWorn(gap);
  return [
    createHeading(title, gap, editor.state.clock),
    create("p", {}, explanation),
    isHalterLoss(gap) &&
      create("div.row", {}, createButton("The halter was worn", markWorn, { key: "W" })),
  ];
}

function describeBolus(editor, bolus) {
  return createHeading("Bolus", bolus, editor.state.clock, formatCount(bolus.chews, "chew"));
}

function describeNothing() {
  return [
    create("h2", {}, "Nothing is selected"),
    create(
      "p.muted",
      {},
      "Scroll to zoom, and drag to pan. Click a bout or a movement to correct it.",
    ),
    create(
      "p.muted",
      {},
      "Hold Shift and drag to select a span, and then exclude it or make it a bout.",
    ),
  ];
}

const DESCRIBERS = {
  movement: describeMovement,
  bout: describeBout,
  bolus: describeBolus,
  span: describeSpan,
  gap: describeGap,
  suspected: describeGap,
};

export function describeSelection(editor) {
  const { selection } = editor.state;
  return (DESCRIBERS[selection?.type] ?? describeNothing)(editor, selection);
}
