// Fine-tune the model on the validation labels, and compare it with its parent.

import { getJson, postJson } from "../api.js";
import {
  create,
  createButton,
  createCommand,
  createTable,
  fill,
  markCode,
  showError,
  sleep,
} from "../dom.js";
import { formatCount } from "../format.js";
import { formatRoute } from "../routes.js";
import { formatScore } from "./scores.js";

const POLL_INTERVAL_MS = 700;
const MEASURES = [
  ["event_f1", "Event F1", "the right movement, of the right kind"],
  ["detection_f1", "Detection F1", "the right movement, of any kind"],
  ["bite_count_ratio", "Bite-count ratio", "the model's bites over yours"],
];

function describeResult(result) {
  const formatSample = (excerptCount, labelCount) =>
    `${formatCount(excerptCount, "excerpt")} with ${formatCount(labelCount, "label")}`;
  const heldOut = formatSample(result.held_out_excerpt_count, result.held_out_label_count);
  const training = formatSample(result.training_excerpt_count, result.training_label_count);
  const rows = MEASURES.map(([field, name, meaning]) => [
    [name, create("small", {}, `: ${meaning}`)],
    formatScore(result.before[field]),
    create("b", {}, formatScore(result.after[field])),
  ]);
  const advice =
    "Keep the current model. If its scores are too low, label more excerpts and adapt again.";
  return [
    create(
      "h2",
      {},
      result.is_improved
        ? "The adapted model is better"
        : "The adapted model is not clearly better",
    ),
    create(
      "p.muted",
      {},
      `Compared on ${heldOut}, held out from training. Trained on ${training}.`,
    ),
    createTable(["The ideal of each is 1", "Current", "Adapted"], rows),
    create(
      "p.muted",
      {},
      `Current: ${result.parent_model}. Adapted: ${result.model}, in `,
      create("code", {}, result.bundle_path),
    ),
    result.is_improved
      ? result.commands.map(({ purpose, command }) => [
          create("p", {}, purpose),
          createCommand(command),
        ])
      : create("p.notice", {}, advice),
  ];
}

export async function createAdaptScreen({ signal }) {
  const [{ answered }, initial] = await Promise.all([getJson("scores"), getJson("adaptation")]);
  const [controls, outcome] = [
    create("div.stack"),
    create("section.card.stack", { ariaLabel: "Result" }),
  ];
  const [progress, message] = [
    create("progress", { max: 1, ariaLabel: "Progress" }),
    create("p.muted", { role: "status" }),
  ];
  const send = (action) => postJson(`adaptation/${action}`).then(followJob).catch(showError);
  const running = [
    progress,
    create(
      "div.row.spread",
      {},
      message,
      createButton("Cancel", () => send("cancel")),
    ),
  ];
  let pollCount = 0;

  function showStatus({ status, obstacle }) {
    const isRunning = status?.state === "running";
    outcome.hidden = !status?.result;
    if (status?.result) fill(outcome, describeResult(status.result));
    if (isRunning) {
      progress.value = status.fraction;
      fill(message, `${Math.round(100 * status.fraction)}% · ${status.message}`);
      if (!controls.contains(progress)) fill(controls, running);
      return;
    }
    const start = createButton("Adapt the model", () => send("start"), {
      style: "primary",
      disabled: Boolean(obstacle),
    });
    fill(
      controls,
      status?.state === "failed" &&
        create("p.notice.error", { role: "alert" }, `Adapting failed. ${status.message}`),
      status?.state === "cancelled" && create("p.notice", {}, "Cancelled. No model was written."),
      obstacle && create("p.notice", {}, markCode(obstacle)),
      create(
        "div.row",
        {},
        start,
        create("a", { href: formatRoute("validate") }, "Label more excerpts"),
      ),
    );
  }

  async function followJob(firstResponse) {
    const poll = ++pollCount;
    for (let response = firstResponse; !signal.aborted && poll === pollCount;) {
      showStatus(response);
      if (response.status?.state !== "running") return;
      await sleep(POLL_INTERVAL_MS);
      response = await getJson("adaptation");
    }
  }

  followJob(initial).catch(showError);
  const counts = answered.flatMap(({ answer }) => answer.labels?.length ?? []);
  const labelCount = counts.reduce((sum, count) => sum + count, 0);
  const labels = `${formatCount(labelCount, "label")} in ${formatCount(counts.length, "excerpt")}`;
  return create(
    "div.page.narrow.stack",
    {},
    create("h1", {}, "Adapt the model to this farm"),
    create(
      "section.card.stack",
      {},
      create(
        "p",
        {},
        `Your answers have ${labels}. A copy of the model is fine-tuned on most of them, and tested on the rest.`,
      ),
      create("p.muted", {}, "This takes a few minutes. Your data and your devices do not change."),
      controls,
    ),
    outcome,
  );
}
