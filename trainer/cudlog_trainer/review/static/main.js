// Shows the screen that the URL names. A screen is an async function that returns its elements.

import { getJson } from "./api.js";
import { bindKeys, create, createButton, createEmptyState, fill, markCode } from "./dom.js";
import { showHelp } from "./help.js";
import { parseRoute } from "./routes.js";
import { createAdaptScreen } from "./screens/adapt.js";
import { createAlertsScreen } from "./screens/alerts.js";
import { createAudioScreen } from "./screens/audio.js";
import { createHistoryScreen } from "./screens/history.js";
import { createTimelineScreen } from "./screens/timeline.js";
import { createValidateScreen } from "./screens/validate.js";

const SCREENS = new Map([
  ["timeline", createTimelineScreen],
  ["alerts", createAlertsScreen],
  ["history", createHistoryScreen],
  ["validate", createValidateScreen],
  ["adapt", createAdaptScreen],
  ["audio", createAudioScreen],
]);

const main = document.querySelector("main");
const timelineLink = document.querySelector("nav a");
let controller;

function markScreen(screen) {
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.hash.startsWith(`#/${screen}`);
    link.ariaCurrent = isCurrent ? "page" : null;
    if (isCurrent) document.title = `${link.textContent} · cudlog review`;
  }
}

async function showScreen() {
  controller?.abort();
  controller = new AbortController();
  const { signal } = controller;
  const route = parseRoute();
  const screen = SCREENS.has(route.screen) ? route.screen : "timeline";
  markScreen(screen);
  main.ariaBusy = "true";
  main.inert = true;
  let content;
  try {
    const herd = await getJson("herd");
    document.getElementById("simulated").hidden = !herd.is_simulated;
    content = await SCREENS.get(screen)({ ...route, herd, signal, reload: showScreen });
  } catch (error) {
    const actions = [
      createButton("Try again", showScreen),
      create("a", { href: "#/" }, "Start page"),
    ];
    const message = create("p", { role: "alert" }, markCode(error.message));
    content = createEmptyState(
      "This view cannot be shown",
      message,
      create("div.row", {}, actions),
    );
  }
  if (signal.aborted) return;
  fill(main, content);
  main.ariaBusy = null;
  main.inert = false;
  main.querySelector("canvas.tracks")?.focus({ preventScroll: true });
}

function rememberAuthor() {
  const input = document.getElementById("author");
  input.value = sessionStorage.getItem("author") ?? input.value;
  input.onchange = () => sessionStorage.setItem("author", input.value);
}

addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  if (hash.startsWith("#/timeline")) timelineLink.hash = hash; // the tab returns to that view
  showScreen();
});
// After a mouse click the space bar must play, and not press the button again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
document.getElementById("help-button").onclick = showHelp;
bindKeys({ "?": showHelp });
rememberAuthor();
showScreen();
