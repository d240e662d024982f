// A view's URL is its fragment: #/SCREEN?PARAMETERS

import { formatQuery } from "./api.js";

export function formatRoute(screen, parameters = {}) {
  const query = formatQuery(parameters).toString();
  return `#/${screen}${query && "?"}${query}`;
}

export function parseRoute() {
  const [screen, query] = location.hash.slice(2).split("?");
  return { screen, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Changes the URL without drawing the screen again, and without a history entry. */
export function replaceRoute(screen, parameters) {
  history.replaceState(null, "", formatRoute(screen, parameters));
}

/** Returns the URL of the timeline around an interval in Unix seconds. */
export function formatSpanRoute(animal, start_s, end_s) {
  const marginS = Math.max((end_s - start_s) / 4, 5);
  const [from, to] = [start_s - marginS, end_s + marginS].map((timeS) => timeS.toFixed(2));
  return formatRoute("timeline", { animal, from, to });
}
