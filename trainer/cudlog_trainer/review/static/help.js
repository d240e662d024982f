// The list of keys and gestures.

import { create, createButton } from "./dom.js";

const SECTIONS = {
  Move: [
    ["← →", "Select the previous or next movement, or bout if zoomed out"],
    ["Enter", "Zoom to the selection"],
    ["+ − 0", "Zoom in, out, or to the whole day. Or use the wheel"],
    ["Shift+← Shift+→", "Pan. Or drag"],
    [", .", "Move the cursor. Or click"],
    ["[ ]", "Previous or next day"],
    ["N", "Go to the next audio"],
    ["Esc", "Select nothing"],
  ],
  Hear: [
    ["Space", "Play from the cursor, or pause"],
    ["P", "Play the selection"],
  ],
  Correct: [
    ["B X C", "Make the movement a bite, a chew-bite or a chew"],
    ["A", "Add a movement at the cursor"],
    ["Delete", "Delete the movement or bout"],
    ["R E", "Make the bout or span rumination or eating"],
    ["S J", "Split the bout at the cursor, or join it to the next"],
    ["I O", "Start or end a span at the cursor. Or Shift+drag"],
    ["Shift+I Shift+O", "Move the bout's start or end to the cursor. Or drag its edge"],
    ["W", "Mark the halter as worn"],
    ["Z Shift+Z", "Undo or redo your last correction of this day"],
  ],
  Validate: [
    ["B X C U", "Label the movement, and go to the next. U is unknown"],
    ["Shift+C", "Label all the rest as chews"],
    ["E R I", "Eating, rumination or idle"],
    ["Enter", "Save the answer, then go to the next excerpt"],
  ],
};

export function showHelp() {
  const createRow = ([keys, text]) => [
    create(
      "dt",
      {},
      keys.split(" ").map((key) => create("kbd", {}, key)),
    ),
    create("dd", {}, text),
  ];
  const sections = Object.entries(SECTIONS).map(([title, rows]) =>
    create("section", {}, create("h3", {}, title), create("dl", {}, rows.map(createRow))),
  );
  const dialog = create(
    "dialog",
    { ariaLabel: "Keys", closedBy: "any", onclose: () => dialog.remove() },
    create(
      "div.row.spread",
      {},
      create("h2", {}, "Keys"),
      createButton("Close", () => dialog.close()),
    ),
    create("div.columns", {}, sections),
  );
  document.body.append(dialog);
  dialog.showModal();
}
