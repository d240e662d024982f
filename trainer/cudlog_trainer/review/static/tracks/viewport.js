// The visible interval of time, inside fixed limits. It emits "change".

const MIN_DURATION_S = 2;
const ANIMATION_MS = 220;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export class Viewport extends EventTarget {
  #frame;

  constructor(minS, maxS) {
    super();
    Object.assign(this, { minS, maxS, startS: minS, durationS: maxS - minS });
    /** Where an animation ends, so that repeated commands add up. */
    this.target = { startS: minS, durationS: maxS - minS };
  }

  get endS() {
    return this.startS + this.durationS;
  }

  setView(startS, durationS, { animate = false } = {}) {
    cancelAnimationFrame(this.#frame);
    const target = this.#limit(startS, durationS);
    this.target = target;
    if (!animate || reducedMotion.matches) return this.#apply(target);
    const from = { startS: this.startS, durationS: this.durationS };
    const ratio = target.durationS / from.durationS;
    const startMs = performance.now();
    const drawStep = () => {
      const eased = 1 - (1 - Math.min((performance.now() - startMs) / ANIMATION_MS, 1)) ** 2;
      // The scale changes geometrically, around the one instant that stays in place.
      const fraction = Math.abs(ratio - 1) < 1e-6 ? eased : (ratio ** eased - 1) / (ratio - 1);
      this.#apply({
        startS: from.startS + fraction * (target.startS - from.startS),
        durationS: from.durationS * ratio ** eased,
      });
      if (eased < 1) this.#frame = requestAnimationFrame(drawStep);
    };
    this.#frame = requestAnimationFrame(drawStep);
  }

  /** Multiplies the duration by `factor`, and keeps `anchorS` in place. */
  zoom(factor, anchorS, options) {
    const { startS, durationS } = this.target;
    const limited = this.#limit(startS, durationS * factor).durationS;
    this.setView(anchorS - ((anchorS - startS) * limited) / durationS, limited, options);
  }

  pan(fraction, options) {
    const { startS, durationS } = this.target;
    this.setView(startS + fraction * durationS, durationS, options);
  }

  centre(timeS, durationS = this.target.durationS) {
    const limitedS = Math.min(durationS, this.maxS - this.minS);
    this.setView(timeS - limitedS / 2, limitedS, { animate: true });
  }

  /** Pans only if `timeS` is outside the view or near its edge. */
  reveal(timeS) {
    const fraction = (timeS - this.target.startS) / this.target.durationS;
    if (fraction < 0.05 || fraction > 0.95) this.centre(timeS);
  }

  #limit(startS, requestedS) {
    const durationS = clamp(requestedS, MIN_DURATION_S, this.maxS - this.minS);
    return { startS: clamp(startS, this.minS, this.maxS - durationS), durationS };
  }

  #apply(view) {
    Object.assign(this, view);
    this.dispatchEvent(new Event("change"));
  }
}
