// The keys of the timeline screen. help.js lists them.

import { showMessage } from "../dom.js";
import { getMiddleS } from "../tracks/movements.js";
import { findNeighbour, selectItem } from "../tracks/selection.js";
import { isHalterLoss } from "./inspector.js";

const MAX_MOVEMENT_VIEW_S = 200; // in a longer view, the arrow keys select bouts
export const AUDIO_VIEW_S = 20;

/** Zooms to the audio at the cursor, or else to the next, or else to the first of the day. */
export function showNextAudio(tracks) {
  const [{ audio }, focusS] = [tracks.state, tracks.getFocusS()];
  const isZoomedIn = tracks.viewport.target.durationS <= MAX_MOVEMENT_VIEW_S;
  const span = audio.find((item) => (isZoomedIn ? item.start_s : item.end_s) > focusS) ?? audio[0];
  if (!span) return showMessage("This day has no audio.");
  const startS =
    !isZoomedIn && span.start_s < focusS && focusS < span.end_s ? focusS : span.start_s;
  tracks.setCursor(startS);
  tracks.viewport.setView(startS - 1, AUDIO_VIEW_S, { animate: true });
}

export function createKeyActions(editor, tracks) {
  const { state } = editor;
  const { viewport } = tracks;
  const select = (item) => {
    selectItem(tracks, item);
    editor.onChange();
  };
  const selectNeighbour = (step) => () => {
    const { bouts, unobserved, suspected_losses } = state.day;
    const spans = [...bouts, ...unobserved, ...suspected_losses].sort(
      (a, b) => a.start_s - b.start_s,
    );
    const items = viewport.target.durationS > MAX_MOVEMENT_VIEW_S ? spans : state.movements;
    select(findNeighbour(tracks, items, step));
  };
  /** Returns an action that depends on the type of the selection. A held key acts once. */
  const byType = (actions) => (event) => {
    const action = actions[state.selection?.type];
    if (!action) showMessage(`Select a ${Object.keys(actions).join(" or a ")} first.`);
    else if (!event.repeat) action(state.selection);
  };
  const setActivity = (activity) =>
    byType({
      bout: (bout) => editor.changeBout(bout, { activity }),
      span: (span) => editor.addBout(span, activity),
    });
  const setSpanEdge = (edge) => () => {
    const span = state.selection?.type === "span" ? state.selection : {};
    const { start_s = state.cursorS, end_s = state.cursorS } = { ...span, [edge]: state.cursorS };
    state.selection = {
      type: "span",
      start_s: Math.min(start_s, end_s),
      end_s: Math.max(start_s, end_s),
    };
    editor.onChange();
  };
  const setBoutEdge = (edge) =>
    byType({ bout: (bout) => editor.changeBout(bout, { [edge]: state.cursorS }) });
  const deleteSelection = byType({
    movement: (movement) => editor.deleteMovement(movement),
    bout: (bout) => editor.deleteBout(bout),
  });
  const kindActions = state.kinds.map(({ key, name }) => [
    key,
    byType({ movement: (movement) => editor.changeMovement(movement, name) }),
  ]);
  const zoomToSelection = () => {
    const span = state.selection;
    if (span) viewport.centre(getMiddleS(span), Math.max(1.3 * (span.end_s - span.start_s), 8));
  };
  return {
    ...tracks.keyActions,
    ...Object.fromEntries(kindActions),
    ArrowLeft: selectNeighbour(-1),
    ArrowRight: selectNeighbour(1),
    Enter: zoomToSelection,
    Escape: () => select(undefined),
    0: () => viewport.centre(0, Infinity),
    n: () => showNextAudio(tracks),
    a: (event) => event.repeat || editor.addMovement(state.cursorS),
    Delete: deleteSelection,
    Backspace: deleteSelection,
    r: setActivity("rumination"),
    e: setActivity("eating"),
    s: byType({ bout: (bout) => editor.splitBout(bout) }),
    j: byType({ bout: (bout) => editor.joinBouts(bout, 1) }),
    i: setSpanEdge("start_s"),
    o: setSpanEdge("end_s"),
    "Shift+i": setBoutEdge("start_s"),
    "Shift+o": setBoutEdge("end_s"),
    w: () => isHalterLoss(state.selection) && editor.markWorn(state.selection),
    z: () => editor.undo(),
    "Control+z": () => editor.undo(),
    "Shift+z": () => editor.redo(),
    "Control+Shift+z": () => editor.redo(),
  };
}
