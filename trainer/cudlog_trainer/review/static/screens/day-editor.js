// One animal's day, and the queue that sends its corrections to the server in order.

import { getJson, postJson } from "../api.js";
import { showError, showMessage } from "../dom.js";
import { LocalClock } from "../format.js";
import { listKinds } from "../kinds.js";
import { findSpan } from "../tracks/lanes.js";
import { countBefore, getMiddleS, NEW_MOVEMENT_S } from "../tracks/movements.js";

const SAME_TIME_S = 0.0015;

function decodeMovements({ movements: columns, kinds, start_s: dayStartS }) {
  return columns.start_ms.map((startMs, index) => ({
    type: "movement",
    start_s: dayStartS + startMs / 1000,
    end_s: dayStartS + (startMs + columns.duration_ms[index]) / 1000,
    kind: kinds[columns.kind[index]],
    energy_db: columns.energy_cb[index] / 10,
    confidence_pct: columns.confidence_pct[index],
  }));
}

function convertBout({ start_s, end_s, activity }) {
  return { start_s, end_s, activity };
}

export class DayEditor {
  /** Called after the data has changed. */
  onChange = () => {};
  #queue = Promise.resolve();
  #revision = 0;
  #undoneIds = [];

  constructor(day) {
    this.state = { animal: day.animal, cursorS: day.start_s, selection: undefined };
    this.#setDay(day);
  }

  /** Reads the day again, which another tab or a sync may have changed. */
  reload() {
    this.#enqueue(async () => {});
  }

  /** Sends an edit of the library's `Edit` type. `selection` is what to select afterwards. */
  submit(edit, selection = this.state.selection) {
    this.state.selection = selection;
    this.#enqueue(async () => {
      const correction = await postJson("corrections", { animal: this.state.animal, edit });
      this.state.day.corrections.unshift(correction);
      showMessage(`Saved. ${correction.description}`);
    });
  }

  /** Without `id`, undoes this author's last correction of the day. */
  undo(id) {
    this.#enqueue(async () => {
      const author = document.getElementById("author").value.trim();
      const isTarget = (item) => (id ? item.id === id : !item.is_undone && item.author === author);
      const correction = this.state.day.corrections.find(isTarget);
      if (!correction) return showMessage("You have no correction to undo on this day.");
      await postJson(`corrections/${correction.id}/undo`);
      correction.is_undone = true;
      this.#undoneIds.push(correction.id);
      showMessage(`Undone. ${correction.description}`);
    });
  }

  redo(id) {
    this.#enqueue(async () => {
      const target = id ?? this.#undoneIds.at(-1);
      if (!target) return showMessage("There is nothing to redo.");
      this.#undoneIds = this.#undoneIds.filter((item) => item !== target);
      showMessage(`Redone. ${(await postJson(`corrections/${target}/redo`)).description}`);
    });
  }

  // A movement changes on the screen at once, so that fast typing acts on what the user sees.

  changeMovement(movement, kind) {
    if (movement.kind === kind) return;
    movement.kind = kind;
    this.submit({ action: "change_movement", start_s: movement.start_s, kind });
  }

  addMovement(middleS) {
    const { movements, kinds } = this.state;
    const kind = (kinds.find(({ name }) => name === "chew") ?? kinds[0])?.name;
    if (!kind) return showMessage("This day has no observed time to add a movement to.");
    const start_s = Math.round(1000 * (middleS - NEW_MOVEMENT_S / 2)) / 1000;
    const movement = { type: "movement", start_s, end_s: start_s + NEW_MOVEMENT_S, kind };
    movements.splice(countBefore(movements, start_s), 0, movement);
    this.submit({ action: "add_movement", start_s, kind, duration_s: NEW_MOVEMENT_S }, movement);
  }

  deleteMovement(movement) {
    const { movements } = this.state;
    movements.splice(movements.indexOf(movement), 1);
    this.submit({ action: "delete_movement", start_s: movement.start_s }, null);
  }

  /** `changes` has any of `start_s`, `end_s` and `activity`. */
  changeBout(bout, changes) {
    const [original, replacement] = [bout, { ...bout, ...changes }].map(convertBout);
    if (JSON.stringify(original) === JSON.stringify(replacement)) return;
    this.submit({ action: "change_bout", bout: original, replacement }, { ...bout, ...changes });
  }

  addBout(span, activity) {
    const bout = convertBout({ ...span, activity });
    this.submit({ action: "add_bout", bout }, { ...bout, type: "bout" });
  }

  deleteBout(bout) {
    this.submit({ action: "delete_bout", bout: convertBout(bout) }, null);
  }

  splitBout(bout) {
    const time_s = this.state.cursorS;
    if (time_s <= bout.start_s || time_s >= bout.end_s) {
      return showMessage("Click in the bout where it should be split.");
    }
    this.submit(
      { action: "split_bout", bout: convertBout(bout), time_s },
      { ...bout, end_s: time_s },
    );
  }

  /** `step` is 1 for the next bout, and -1 for the previous one. */
  joinBouts(bout, step) {
    const { bouts } = this.state.day;
    const index = bouts.indexOf(findSpan(bouts, getMiddleS(bout)));
    const other = index >= 0 && bouts[index + step];
    if (!other) return showMessage("This day has no such bout to join.");
    this.submit({ action: "join_bouts", bout: convertBout(bout), other: convertBout(other) });
  }

  excludeSpan({ start_s, end_s }, reason) {
    this.submit(
      { action: "exclude_span", start_s, end_s, reason },
      { type: "gap", start_s, end_s },
    );
  }

  markWorn({ start_s, end_s }) {
    this.submit({ action: "mark_worn", start_s, end_s }, null);
  }

  #enqueue(sendRequest) {
    const revision = ++this.#revision;
    this.onChange();
    this.#queue = this.#queue
      .then(sendRequest)
      .catch(showError)
      .then(async () => {
        if (revision !== this.#revision) return;
        const day = await getJson("day", { animal: this.state.animal, day: this.state.day.date });
        if (revision !== this.#revision) return; // it lacks an edit that is already on the screen
        this.#setDay(day);
        this.onChange();
      })
      .catch(showError);
  }

  #setDay(day) {
    const movements = decodeMovements(day);
    const spansByType = {
      bout: day.bouts,
      bolus: day.boluses,
      gap: day.unobserved,
      suspected: day.suspected_losses,
    };
    for (const [type, spans] of Object.entries(spansByType)) {
      for (const span of spans) span.type = type;
    }
    const energiesDb = Float32Array.from(day.movements.energy_cb).sort();
    Object.assign(this.state, {
      day,
      movements,
      audio: day.audio,
      clock: new LocalClock(day.offsets),
      kinds: listKinds(day.kinds),
      maxEnergyDb: energiesDb[Math.floor(0.995 * energiesDb.length)] / 10,
    });
    const old = this.state.selection;
    if (old?.type === "movement") {
      this.state.selection = movements.find(
        (item) => Math.abs(item.start_s - old.start_s) < SAME_TIME_S,
      );
    } else if (old && old.type !== "span") {
      this.state.selection = findSpan(spansByType[old.type], getMiddleS(old));
    }
  }
}
