// Which audio the database has, where to look for more, and how to record some.

import { getJson, postJson } from "../api.js";
import {
  create,
  createButton,
  createCommand,
  createField,
  createForm,
  fill,
  showError,
  sleep,
} from "../dom.js";
import { formatCount, formatDuration } from "../format.js";
import { formatRoute } from "../routes.js";

const POLL_INTERVAL_MS = 300;
const MAX_LISTED_COUNT = 200;

/** Resolves when no search is running. `onFile` receives a file's name. */
export async function waitForSearch(signal, onFile) {
  while (!signal.aborted) {
    const status = await getJson("audio/search").catch(() => ({}));
    if (!status.is_running) break;
    onFile?.(status.current_name);
    await sleep(POLL_INTERVAL_MS);
  }
}

function createDetails(summary, names) {
  const items = names.slice(0, MAX_LISTED_COUNT).map((name) => create("li", {}, name));
  if (names.length > items.length)
    items.push(create("li", {}, `And ${names.length - items.length} more.`));
  return (
    names.length > 0 &&
    create("details", {}, create("summary", {}, summary), create("ul", {}, items))
  );
}

function describeCatalogue({ durations_s, result }) {
  const { missing_recordings: missing, unmatched, warnings } = result;
  const links = durations_s.map(([animal, durationS]) =>
    create(
      "a.chip",
      { href: formatRoute("timeline", { animal }) },
      create("b", {}, animal),
      ` ${formatDuration(durationS)}`,
    ),
  );
  return [
    links.length ? create("div.row", {}, links) : create("p", {}, "None."),
    createDetails(`No audio was found for ${formatCount(missing.length, "recording")}`, missing),
    createDetails(
      `${formatCount(unmatched.length, "file")} matched no recording that lacks audio`,
      unmatched,
    ),
    createDetails(formatCount(warnings.length, "warning"), warnings),
  ];
}

function createInstructions() {
  return create(
    "section.card.stack",
    {},
    create("h2", {}, "How to get audio"),
    create(
      "p.muted",
      {},
      "A device keeps no audio by default, because a barn microphone also hears people.",
    ),
    create(
      "p",
      {},
      create("b", {}, "From a recorder. "),
      "Analyse the recording, keep its file, and sync.",
    ),
    createCommand("cudlog analyze cow.wav --db cow.db --animal 0042"),
    createCommand("cudlog sync cow.db --herd herd.db"),
    create(
      "p",
      {},
      create("b", {}, "Clips from a device. "),
      "Set these in its config. Clips then arrive with each push.",
    ),
    createCommand("clips_mb = 200\npush_clips = true"),
    create(
      "p",
      {},
      create("b", {}, "All audio of a device. "),
      "Set this, and later copy its cudlog-audio directory here and add it above.",
    ),
    createCommand("audio_mb = 8000"),
  );
}

export async function createAudioScreen({ signal }) {
  const [summary, directories] = [create("div.stack"), create("ul.list")];
  const status = create("p.muted", { role: "status" });
  const input = create("input", { required: true, placeholder: "/data/recordings" });

  async function showCatalogue() {
    const catalogue = await getJson("audio");
    const createItem = (remove) =>
      create(
        "li",
        {},
        create("code", {}, remove),
        createButton("Remove", () => startSearch({ remove })),
      );
    fill(summary, describeCatalogue(catalogue));
    fill(directories, catalogue.directories.map(createItem));
    return catalogue;
  }

  async function followSearch() {
    await waitForSearch(signal, (name) => fill(status, `Searching… ${name}`));
    const { result } = await showCatalogue();
    fill(status, `The last search found ${formatCount(result.added_count, "new file")}.`);
  }

  async function startSearch(change) {
    try {
      await postJson("audio/search", change);
      input.value = "";
      await followSearch();
    } catch (error) {
      showError(error);
    }
  }

  await showCatalogue();
  followSearch().catch(showError);
  const addButton = create("button.primary", {}, "Add and search");
  return create(
    "div.page.narrow.stack",
    {},
    create("h1", {}, "Audio"),
    create(
      "section.card.stack",
      {},
      create("h2", {}, "Animals that have audio"),
      summary,
      create(
        "div.row.spread",
        {},
        status,
        createButton("Search again", () => startSearch({})),
      ),
    ),
    create(
      "section.card.stack",
      {},
      create("h2", {}, "Recordings that have moved"),
      create(
        "p.muted",
        {},
        "Files are matched by their content. Recordings from release 0.1.0 need this too.",
      ),
      directories,
      createForm(
        () => startSearch({ add: input.value }),
        createField("A directory on this computer", input),
        addButton,
      ),
    ),
    createInstructions(),
  );
}
