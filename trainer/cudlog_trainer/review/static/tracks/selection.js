// Selecting items from the keyboard.

import { countBefore, getMiddleS } from "./movements.js";

/** Selects `item`, moves the cursor to it, and pans if it is out of view. */
export function selectItem(tracks, item) {
  tracks.state.selection = item;
  if (!item) return tracks.requestDraw();
  const timeS = item.type === "movement" ? item.start_s : getMiddleS(item);
  if (!tracks.isCursorPlaying) tracks.setCursor(timeS);
  tracks.viewport.reveal(timeS);
  tracks.requestDraw();
}

/** Returns the neighbour of the selection in `items`, or else of the cursor. `step` is 1 or -1. */
export function findNeighbour(tracks, items, step) {
  const index = items.indexOf(tracks.state.selection);
  if (index >= 0) return items[index + step] ?? items[index];
  return items[countBefore(items, tracks.getFocusS()) - (step < 0)];
}
