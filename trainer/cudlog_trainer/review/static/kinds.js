// How each kind of movement is shown and typed. Each has its own row and symbol, besides a colour.

export const UNLABELLED = "unlabelled";

const STYLES = new Map([
  ["bite", { key: "b", symbol: "▲", colour: "bite" }],
  ["chew-bite", { key: "x", symbol: "◆", colour: "chew-bite" }],
  ["chew", { key: "c", symbol: "●", colour: "chew" }],
  ["unknown", { key: "u", symbol: "■", colour: "muted" }],
  [UNLABELLED, { symbol: "?", colour: "muted" }],
]);

/** Returns the style of each of `names`, in display order. A model's own kinds get digit keys. */
export function listKinds(names) {
  const standard = [...STYLES].filter(([name]) => names.includes(name));
  const others = names.filter((name) => !STYLES.has(name)).sort();
  return [
    ...standard.map(([name, style]) => ({ name, ...style })),
    ...others.map((name, index) => {
      const key = index < 9 ? String(index + 1) : undefined;
      return { name, key, symbol: key ?? "■", colour: "muted" };
    }),
  ];
}
