// This farm's scores, with their confidence intervals, and the excerpts that were answered.

import { create } from "../dom.js";
import { capitalise, formatCount } from "../format.js";
import { formatRoute } from "../routes.js";

// The name, the field, and the top of the scale. The ideal of each is 1.
const MEASURES = [
  ["Detection F1", "detection_f1", 1],
  ["Bite-count ratio", "bite_count_ratio", 2],
  ["Activity agreement", "activity_agreement", 1],
];
const MAX_LISTED_COUNT = 200;

export function formatScore(value) {
  return value?.toFixed(2) ?? "–";
}

function createIntervalBar({ value, low, high }, scale) {
  const toPercent = (number) => `${100 * Math.min(number / scale, 1)}%`;
  const [ideal, range, point] = ["ideal", "range", "point"].map((name) => create(`i.${name}`));
  ideal.style.left = toPercent(1);
  point.style.left = toPercent(value);
  range.style.left = toPercent(low ?? 0);
  range.style.right = `calc(100% - ${toPercent(high ?? scale)})`;
  return create("div.interval", { ariaHidden: "true" }, range, ideal, point);
}

function createMeasure(name, estimate, scale) {
  const interval = estimate ? `${formatScore(estimate.low)} to ${formatScore(estimate.high)}` : "";
  return create(
    "div.measure",
    {},
    create(
      "div.row",
      {},
      create("span", {}, name),
      create("small", {}, interval),
      create("b", {}, formatScore(estimate?.value)),
    ),
    estimate ? createIntervalBar(estimate, scale) : create("div.interval"),
  );
}

function listAnswers(answered) {
  const createItem = ({ id, animal, start, answer }) => {
    const link = create(
      "a",
      { href: formatRoute("validate", { excerpt: id }) },
      `${animal}, ${start}`,
    );
    const summary = answer.labels
      ? `${capitalise(answer.activity ?? "unknown")}, ${answer.labels.length}`
      : "Skipped";
    return create("li", {}, link, create("small", {}, summary));
  };
  const list = create("ul.list", {}, answered.slice(0, MAX_LISTED_COUNT).map(createItem));
  return (
    answered.length > 0 && create("details", {}, create("summary", {}, "Earlier answers"), list)
  );
}

export function createScoresPanel({ scores, answered }) {
  const counts = [
    formatCount(scores.excerpt_count, "excerpt"),
    formatCount(scores.label_count, "label"),
    formatCount(scores.animal_count, "animal"),
  ];
  const omitted = [
    [scores.unblinded_count, "not blind"],
    [scores.skipped_count, "skipped"],
    [scores.superseded_count, "of an earlier model"],
  ].filter(([count]) => count);
  return [
    create("h2", {}, "The model on this farm"),
    create("p.muted", {}, counts.join(" · ")),
    MEASURES.map(([name, field, scale]) => createMeasure(name, scores[field], scale)),
    create("small", {}, "With 95% confidence intervals. The ideal of each is 1."),
    scores.models.length > 0 && create("small", {}, `Scored: ${scores.models.join(", ")}.`),
    omitted.length > 0 &&
      create("small", {}, `Other answers: ${omitted.map((item) => item.join(" ")).join(", ")}.`),
    create(scores.is_enough ? "p.notice.enough" : "p.notice", {}, scores.advice),
    scores.excerpt_count > 0 &&
      create("a", { href: formatRoute("adapt") }, "Adapt the model to these labels"),
    listAnswers(answered),
  ];
}
