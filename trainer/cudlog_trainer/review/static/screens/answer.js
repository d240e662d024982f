// The user's answer to one excerpt. A draft survives a reload of the tab until it is saved.

import { LocalClock } from "../format.js";
import { listKinds, UNLABELLED } from "../kinds.js";
import { countBefore, NEW_MOVEMENT_S } from "../tracks/movements.js";

const MARGIN_S = 0.5; // so that a movement at the edge is heard whole

function createMovement(start_s, end_s, kind) {
  // Equal energies give equal heights, which do not hint at the model's kinds.
  return { type: "movement", start_s, end_s, kind: kind ?? UNLABELLED, energy_db: 0 };
}

export function listModelMovements(excerpt) {
  return excerpt.movements.map(({ start_s, duration_s, kind }) =>
    createMovement(start_s, start_s + duration_s, kind),
  );
}

export class AnswerDraft {
  #history = [];

  constructor(excerpt) {
    const { answer } = excerpt;
    this.excerpt = excerpt;
    this.key = `answer ${excerpt.id} ${excerpt.start_s}`;
    const draft = JSON.parse(sessionStorage.getItem(this.key));
    this.isSaved = Boolean(answer) && !draft;
    this.state = {
      animal: excerpt.animal,
      audio: [{ start_s: excerpt.start_s - MARGIN_S, end_s: excerpt.end_s + MARGIN_S }],
      clock: new LocalClock(excerpt.offsets),
      cursorS: excerpt.start_s - MARGIN_S,
      kinds: listKinds([...excerpt.kinds, "unknown", UNLABELLED]),
      maxEnergyDb: 0,
      movements:
        answer?.labels?.map((label) => createMovement(...label)) ?? listModelMovements(excerpt),
      activity: answer?.labels ? answer.activity : undefined,
      ...draft,
    };
    this.state.selection = this.findUnlabelled();
  }

  get unlabelledCount() {
    return this.state.movements.filter(({ kind }) => kind === UNLABELLED).length;
  }

  findUnlabelled() {
    return this.state.movements.find(({ kind }) => kind === UNLABELLED);
  }

  /** Runs `modify`, which changes the movements or the activity, as one step that can be undone. */
  change(modify) {
    this.#history.push(this.#serialise());
    modify(this.state);
    this.#store();
  }

  undo() {
    if (!this.#history.length) return;
    const index = this.state.movements.indexOf(this.state.selection);
    Object.assign(this.state, { activity: undefined }, JSON.parse(this.#history.pop()));
    this.state.selection = this.findUnlabelled() ?? this.state.movements[index];
    this.#store();
  }

  /** Returns the new movement, or undefined if `middleS` is in the margin. */
  addMovement(middleS) {
    if (middleS < this.excerpt.start_s || middleS >= this.excerpt.end_s) return undefined;
    const start_s = middleS - NEW_MOVEMENT_S / 2;
    const movement = createMovement(start_s, start_s + NEW_MOVEMENT_S);
    this.change(({ movements }) => movements.splice(countBefore(movements, start_s), 0, movement));
    return movement;
  }

  discard() {
    sessionStorage.removeItem(this.key);
  }

  toRequest() {
    const { activity, movements } = this.state;
    return {
      activity,
      labels: movements.map(({ start_s, end_s, kind }) => [start_s, end_s, kind]),
    };
  }

  #serialise() {
    return JSON.stringify({ movements: this.state.movements, activity: this.state.activity });
  }

  #store() {
    this.isSaved = false;
    sessionStorage.setItem(this.key, this.#serialise());
  }
}
