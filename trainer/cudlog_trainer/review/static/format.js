// Times, durations and names as text. Times are Unix seconds.

export const DAY_S = 86400;

/** The farm's local time, which need not be the browser's. */
export class LocalClock {
  /** `offsets` are pairs of a time and the UTC offset in seconds from then on. */
  constructor(offsets) {
    this.offsets = offsets;
  }

  getOffsetS(timeS) {
    return (this.offsets.findLast(([fromS]) => fromS <= timeS) ?? this.offsets[0])[1];
  }

  /** `length` is 5 for HH:MM, 8 with seconds, or 10 with tenths. */
  format(timeS, length = 8) {
    const date = new Date(Math.round((timeS + this.getOffsetS(timeS)) * 1000));
    return date.toISOString().slice(11, 11 + length);
  }

  /** Returns the instant with this time of day that is nearest to `nearS`. */
  parse(text, nearS) {
    if (text === this.format(nearS)) return nearS;
    const match = /^([01]?\d|2[0-4])[:.]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))?$/.exec(text.trim());
    if (!match) throw new Error(`"${text}" is not a time of day. Write it like 14:05 or 14:05:30.`);
    const seconds = 3600 * match[1] + 60 * match[2] + Number(match[3] ?? 0);
    const candidates = this.offsets.map(([, offsetS]) => {
      const timeS = seconds - offsetS + DAY_S * Math.round((nearS + offsetS - seconds) / DAY_S);
      return {
        timeS,
        cost: Math.abs(timeS - nearS) + DAY_S * (this.getOffsetS(timeS) !== offsetS),
      };
    });
    return candidates.sort((first, second) => first.cost - second.cost)[0].timeS;
  }
}

export function formatDuration(durationS) {
  if (durationS > 0 && durationS < 90) return `${Math.round(durationS)} s`;
  const minutes = Math.round(durationS / 60);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export function formatDate(isoDate) {
  return new Date(isoDate).toUTCString().slice(0, 16); // such as "Fri, 01 May 2026"
}

export function formatCount(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

/** Joins the items that are not empty. A line breaks only between two items. */
export function formatFacts(...items) {
  return items
    .filter(Boolean)
    .map((item) => item.replaceAll(" ", "\u00a0"))
    .join("\u00a0· ");
}

export function capitalise(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
