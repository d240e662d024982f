// Label random excerpts without seeing the model's kinds, and watch this farm's scores.

import { getJson, postJson } from "../api.js";
import {
  bindKeys,
  create,
  createButton,
  createEmptyState,
  fill,
  showError,
  showMessage,
} from "../dom.js";
import { capitalise, formatCount } from "../format.js";
import { UNLABELLED } from "../kinds.js";
import { formatRoute, replaceRoute } from "../routes.js";
import { createAxisLane } from "../tracks/lanes.js";
import { createMovementLane } from "../tracks/movements.js";
import { findNeighbour, selectItem } from "../tracks/selection.js";
import { Tracks } from "../tracks/tracks.js";
import { clamp, Viewport } from "../tracks/viewport.js";
import { AnswerDraft, listModelMovements } from "./answer.js";
import { waitForSearch } from "./audio.js";
import { createKindButtons } from "./inspector.js";
import { createScoresPanel } from "./scores.js";

const ACTIVITIES = [
  ["eating", "E"],
  ["rumination", "R"],
  ["idle", "I"],
  [null, undefined],
];
const FIXED_HEIGHT_PX = 335; // of everything except the movements and the spectrogram

const GUIDE = [
  ["Bite", "One short, loud burst: forage is torn off."],
  ["Chew", "Longer and softer: the molars grind. Rumination has only these."],
  ["Chew-bite", "A chew and then a bite, in one movement of the jaw."],
  ["Unknown", "A jaw movement whose kind you cannot tell."],
  ["None", "The mark is not a jaw movement."],
];

// One element for all excerpts, so that it keeps the user's choice.
const autoplay = create("input", { type: "checkbox", checked: true });
autoplay.onchange = () => autoplay.blur();

function createGuide(isOpen) {
  const items = GUIDE.map(([name, text]) => create("p", {}, create("b", {}, `${name}. `), text));
  const advice = "If a movement has no mark, click on it and press A.";
  const content = create("div.stack", {}, items, create("p", {}, advice));
  return create(
    "details.card.guide",
    { open: isOpen },
    create("summary", {}, "How to label"),
    content,
  );
}

function createModelLane(excerpt, kinds) {
  const movements = listModelMovements(excerpt);
  const draw = (painter, top) => {
    painter.drawHeading("Model", top + 14);
    if (!excerpt.is_revealed) {
      const box = painter.locate(excerpt);
      painter.drawLabel(["Its kinds are hidden until you have answered"], box, top + 14);
      return;
    }
    for (const movement of movements) {
      const { symbol, name, colour } = kinds.find((kind) => kind.name === movement.kind);
      const box = painter.fillSpan(colour, movement, top + 23, 2);
      painter.drawLabel([`${symbol} ${name}`, symbol], box, top + 13, { colour });
    }
  };
  return { height: 28, draw };
}

function shadeMargins(painter, excerpt, top) {
  const margins = [
    { start_s: -Infinity, end_s: excerpt.start_s },
    { start_s: excerpt.end_s, end_s: Infinity },
  ];
  for (const margin of margins) painter.fillSpan("hatch", margin, top, painter.height, 0.3);
}

function createActions(draft, tracks, update) {
  const { state } = draft;
  const select = (movement) => {
    selectItem(tracks, movement);
    if (autoplay.checked && !tracks.isCursorPlaying) tracks.playSelection();
    update();
  };
  /** Changes the selected movement, and goes to the next one that has no kind. */
  const changeSelection = (modify) => {
    const { selection } = state;
    if (!selection) return showMessage("Select a movement first, or add one with A.");
    draft.change(() => modify(selection));
    const next = state.movements.find(
      (item) => item.kind === UNLABELLED && item.start_s > selection.start_s,
    );
    select(next ?? draft.findUnlabelled());
  };
  return {
    select,
    setKind: (kind) => changeSelection((movement) => Object.assign(movement, { kind })),
    deleteMovement: () =>
      changeSelection((movement) => state.movements.splice(state.movements.indexOf(movement), 1)),
    addMovement: () => {
      const movement = draft.addMovement(state.cursorS);
      if (movement) select(movement);
      else
        showMessage("Click on the middle of the movement first. The shaded margins do not count.");
    },
    labelRest: () => {
      draft.change(() => {
        for (const movement of state.movements)
          if (movement.kind === UNLABELLED) movement.kind = "chew";
      });
      select(undefined);
    },
    setActivity: (activity) => {
      draft.change(() => Object.assign(state, { activity }));
      update();
    },
  };
}

function createQuestions(draft, actions) {
  const { kinds, selection, activity } = draft.state;
  const createStep = (title, ...children) =>
    create("div.step", {}, create("b", {}, title), create("div.row", {}, children));
  const activityButtons = ACTIVITIES.map(([value, key]) =>
    createButton(capitalise(value ?? "cannot tell"), () => actions.setActivity(value), {
      key,
      ariaPressed: String(value === activity),
    }),
  );
  const labelKinds = kinds.filter(({ name }) => name !== UNLABELLED);
  return [
    createStep(
      "Movement",
      createKindButtons(labelKinds, selection?.kind, actions.setKind),
      createButton("None", actions.deleteMovement, {
        key: "Del",
        title: "This is no jaw movement",
      }),
      createButton("Add at cursor", actions.addMovement, { key: "A" }),
    ),
    createStep("Activity", activityButtons),
  ];
}

function describeProgress(draft, excerpt) {
  if (draft.isSaved) {
    const verdict = excerpt.activity ? ` The model says ${excerpt.activity}.` : "";
    return excerpt.answer.labels ? `Saved.${verdict}` : "Skipped.";
  }
  if (draft.unlabelledCount) return `${formatCount(draft.unlabelledCount, "movement")} to label.`;
  return draft.state.activity === undefined
    ? "Add any movement that is missing, and choose the activity."
    : "";
}

function createExcerptCard(excerpt, { signal, reload }) {
  const draft = new AnswerDraft(excerpt);
  const { state } = draft;
  const [questions, footer] = [create("div.stack.questions"), create("div.row.spread.transport")];
  const freeHeight = clamp(innerHeight - FIXED_HEIGHT_PX, 230, 420);
  const viewport = new Viewport(state.audio[0].start_s, state.audio[0].end_s);
  const lanes = [
    createAxisLane(state.clock),
    createModelLane(excerpt, state.kinds),
    createMovementLane(state, Math.round(0.48 * freeHeight)),
  ];
  const onSelect = (movement, timeS) => {
    state.selection = movement;
    tracks.setCursor(timeS);
    update();
  };
  const spectrogramHeight = Math.round(0.52 * freeHeight);
  const tracks = new Tracks({
    state,
    viewport,
    lanes,
    spectrogramHeight,
    handlers: { onSelect },
    signal,
  });
  tracks.onDraw = () => shadeMargins(tracks.painter, excerpt, lanes[0].height);
  const actions = createActions(draft, tracks, update);
  const openNext = () => {
    location.hash = formatRoute("validate");
  };
  let isSending = false;

  async function send(action, body, onSent = reload) {
    if (isSending) return;
    isSending = true;
    try {
      await postJson(`excerpts/${excerpt.id}/${action}`, body);
      if (action !== "reveal") draft.discard();
      onSent();
    } catch (error) {
      isSending = false;
      showError(error);
    }
  }

  function submit() {
    if (draft.isSaved) openNext();
    else if (draft.unlabelledCount || state.activity === undefined)
      showMessage(describeProgress(draft, excerpt));
    else send("answer", draft.toRequest());
  }

  function update() {
    const revealTitle = "Your answer then no longer counts as blind";
    fill(questions, createQuestions(draft, actions));
    fill(
      footer,
      create("p.muted", { role: "status" }, describeProgress(draft, excerpt)),
      create(
        "div.row",
        {},
        !excerpt.is_revealed &&
          createButton("Show the model's kinds", () => send("reveal"), { title: revealTitle }),
        excerpt.answer
          ? createButton("Withdraw answer", () => send("withdraw"))
          : createButton("Skip", () => send("skip", {}, openNext)),
        createButton(draft.isSaved ? "Next excerpt" : "Save answer", submit, {
          key: "Enter",
          style: "primary",
        }),
      ),
    );
    tracks.requestDraw();
  }

  const selectNeighbour = (step) => () =>
    actions.select(findNeighbour(tracks, state.movements, step));
  const undo = () => {
    draft.undo();
    update();
  };
  const keys = [
    ...state.kinds.map(({ key, name }) => [key, () => actions.setKind(name)]),
    ...ACTIVITIES.map(([value, key]) => [key?.toLowerCase(), () => actions.setActivity(value)]),
  ];
  bindKeys(
    {
      ...tracks.keyActions,
      ...Object.fromEntries(keys),
      ArrowLeft: selectNeighbour(-1),
      ArrowRight: selectNeighbour(1),
      Delete: actions.deleteMovement,
      Backspace: actions.deleteMovement,
      a: actions.addMovement,
      "Shift+c": () => excerpt.kinds.includes("chew") && actions.labelRest(),
      z: undo,
      "Control+z": undo,
      Enter: (event) => event.repeat || submit(),
    },
    signal,
  );
  update();
  const controls = create(
    "div.row",
    {},
    create("label.check", {}, autoplay, "Play each movement"),
    tracks.controls,
  );
  const title = create(
    "h1",
    {},
    `Excerpt ${excerpt.id}`,
    create("small", {}, ` Cow ${excerpt.animal}, ${excerpt.start}`),
  );
  return create(
    "div.card.chart",
    {},
    create("div.row.spread.title", {}, title, controls),
    tracks.canvas,
    questions,
    footer,
  );
}

function createNoExcerpt(herd) {
  const hasAudio = herd.animals.some(([, animalHasAudio]) => animalHasAudio);
  const link = create("a", { href: formatRoute("audio") }, "Find or record audio");
  const text =
    "Validation plays short excerpts at random, and compares your labels with the model's.";
  return createEmptyState(
    hasAudio ? "No audio is left to label" : "There is no audio yet",
    create("p", {}, text),
    link,
  );
}

export async function createValidateScreen(context) {
  const { parameters, herd, signal } = context;
  if (!parameters.excerpt) {
    // A sample of only the audio that has been found so far would be biased.
    await waitForSearch(signal, (name) => name && showMessage(`Searching for audio: ${name}`));
  }
  const excerpt = await (parameters.excerpt
    ? getJson(`excerpts/${Number(parameters.excerpt)}`)
    : postJson("excerpts"));
  const report = await getJson("scores");
  if (signal.aborted) return [];
  if (excerpt) replaceRoute("validate", { excerpt: excerpt.id });
  return create(
    "div.workspace",
    {},
    excerpt ? createExcerptCard(excerpt, context) : createNoExcerpt(herd),
    create(
      "aside",
      {},
      excerpt && createGuide(!report.answered.length),
      create("section.card.stack.scores", { ariaLabel: "Scores" }, createScoresPanel(report)),
    ),
  );
}
