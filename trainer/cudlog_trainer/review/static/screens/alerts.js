// The active alerts. An episode of reduced chewing can be closed with a reason.

import { getJson, postJson } from "../api.js";
import {
  create,
  createEmptyState,
  createField,
  createForm,
  createSelect,
  showError,
  showMessage,
} from "../dom.js";
import { capitalise } from "../format.js";
import { formatRoute } from "../routes.js";

const REASONS_BY_CATEGORY = {
  cow: ["treated", "calved", "in heat", "new normal"],
  group: ["treated", "new normal"],
};

function createClosingForm(alert, reload) {
  const reasons = REASONS_BY_CATEGORY[alert.category].map((name) => [name, capitalise(name)]);
  const reason = createSelect([["", "Choose…"], ...reasons], "", { required: true });
  const note = create("input", { maxLength: 200 });
  const closeAlert = async () => {
    const edit = { action: "close_alert", reason: reason.value, note: note.value || undefined };
    if (!alert.animal) edit.group = alert.group;
    await postJson("corrections", { animal: alert.animal, edit });
    showMessage("The alert is closed. History can undo that.");
    reload();
  };
  const fields = [createField("Reason", reason), createField("Note (optional)", note)];
  return createForm(
    () => closeAlert().catch(showError),
    fields,
    create("button", {}, "Close alert"),
  );
}

function createAlertCard(alerts, herd, reload) {
  const [first] = alerts;
  const subject = first.animal ? `Cow ${first.animal}` : (first.device ?? `Group ${first.group}`);
  const href = formatRoute("timeline", { animal: first.animal, day: first.day });
  const hasData = herd.animals.some(([animal]) => animal === first.animal);
  return create(
    "section.card.stack.alert",
    {},
    create(
      "div.row.spread",
      {},
      create("h2", {}, subject),
      hasData && create("a", { href }, "Open the timeline"),
    ),
    alerts.map((alert) => create("p", {}, create("b", {}, `${alert.title}. `), alert.reason)),
    create("p.muted", {}, first.advice),
    first.category === "halter" &&
      create(
        "p.muted",
        {},
        "If the halter was on, select that time on the timeline and mark it as worn.",
      ),
    first.category in REASONS_BY_CATEGORY && createClosingForm(first, reload),
  );
}

export async function createAlertsScreen({ herd, reload }) {
  const { alerts, totals } = await getJson("alerts");
  if (!alerts.length) return createEmptyState("No alerts", create("p", {}, totals));
  // One closure ends the drops in both rumination and eating.
  const episodes = Map.groupBy(alerts, ({ category, animal, device, group }) =>
    JSON.stringify([category, animal ?? device ?? group]),
  );
  return create(
    "div.page.narrow.stack",
    {},
    create("h1", {}, "Alerts"),
    create("p.muted", {}, totals),
    [...episodes.values()].map((items) => createAlertCard(items, herd, reload)),
  );
}
