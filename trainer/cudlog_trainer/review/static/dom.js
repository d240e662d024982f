// Builds elements. A string child becomes a text node, so a user's text is never parsed as HTML.

/** `selector` is a tag name with optional classes, such as "p.muted". */
export function create(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

/** Replaces the children of `element`. Lists are flattened, and false or null is omitted. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function createButton(label, onclick, { key, style, ...properties } = {}) {
  return create(
    style ? `button.${style}` : "button",
    { type: "button", onclick, ...properties },
    label,
    key && create("kbd", { ariaHidden: "true" }, key),
  );
}

export function createField(label, control) {
  return create("label.field", {}, create("span", {}, label), control);
}

export function createForm(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return create("form", { onsubmit }, children);
}

/** `options` are pairs of a value and its label. */
export function createSelect(options, value, properties = {}) {
  const items = options.map(([item, label]) => create("option", { value: item }, label));
  return Object.assign(create("select", properties, items), { value });
}

export function createTable(headings, rows) {
  const createRow = (tag, cells) =>
    create(
      "tr",
      {},
      cells.map((cell) => create(tag, {}, cell)),
    );
  return create(
    "table",
    {},
    create("thead", {}, createRow("th", headings)),
    create(
      "tbody",
      {},
      rows.map((cells) => createRow("td", cells)),
    ),
  );
}

/** Returns the nodes of a message in which backticks enclose commands. */
export function markCode(text) {
  return text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? create("code", {}, part) : part));
}

export function createCommand(text) {
  const copyText = () => navigator.clipboard.writeText(text).then(() => showMessage("Copied."));
  return create("div.command", {}, create("code", {}, text), createButton("Copy", copyText));
}

export function createEmptyState(title, ...children) {
  return create("div.empty", {}, create("h2", {}, title), children);
}

const MESSAGE_DURATION_MS = 4000;
let messageTimer;

/** An error stays until it is dismissed or replaced. */
export function showMessage(text, { isError = false } = {}) {
  const region = document.getElementById("message");
  const dismiss = () => fill(region);
  clearTimeout(messageTimer);
  region.className = isError ? "error" : "";
  fill(
    region,
    create("span", {}, isError ? markCode(text) : text),
    isError && createButton("Dismiss", dismiss),
  );
  if (!isError) messageTimer = setTimeout(dismiss, MESSAGE_DURATION_MS);
}

export function showError(error) {
  showMessage(error.message, { isError: true });
}

/** Calls `actions[key]` for each key press outside a form control, until `signal` aborts. */
export function bindKeys(actions, signal) {
  const handleKey = (event) => {
    const { key, target } = event;
    const activatesControl = [" ", "Enter"].includes(key) && target.closest("button, a, summary");
    if (activatesControl || event.altKey || target.closest("input, select, dialog[open]")) return;
    const name = key.length === 1 ? key.toLowerCase() : key;
    const control = event.ctrlKey || event.metaKey ? "Control+" : "";
    const action =
      (event.shiftKey && actions[`${control}Shift+${name}`]) || actions[control + name];
    if (!action) return;
    event.preventDefault();
    action(event);
  };
  document.addEventListener("keydown", handleKey, { signal });
}

export function sleep(durationMs) {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}
