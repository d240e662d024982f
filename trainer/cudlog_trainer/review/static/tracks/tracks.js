// A stack of lanes on one canvas, with a cursor and the playback controls.

import { create, createButton, createSelect, fill, showError } from "../dom.js";
import { findSpan } from "./lanes.js";
import { GUTTER_PX, Painter } from "./painter.js";
import { Player } from "./player.js";
import { bindPointer } from "./pointer.js";
import { createSpectrogramLane } from "./spectrogram.js";

const ZOOM_STEP = 2.5;
const SPEEDS = [
  [0.5, "0.5×"],
  [1, "1×"],
  [2, "2×"],
];

export class Tracks {
  /** Called after each frame. */
  onDraw = () => {};
  #frame;

  /** `state` has `animal`, `audio`, `clock`, `cursorS` and `selection`. */
  constructor({ state, viewport, lanes, spectrogramHeight, handlers, signal }) {
    this.spectrogram = createSpectrogramLane(state, spectrogramHeight, this.requestDraw);
    Object.assign(this, { state, viewport, lanes: [...lanes, this.spectrogram] });
    this.canvas = create("canvas.tracks", {
      tabIndex: 0,
      role: "application",
      ariaLabel: "Timeline. The arrow keys select, and ? lists all keys.",
    });
    this.canvas.style.height = `${this.lanes.reduce((sum, lane) => sum + lane.height, 0)}px`;
    this.painter = new Painter(this.canvas);
    this.player = new Player(state.animal, (error) => {
      if (error) showError(error);
      this.#updateControls();
      this.requestDraw();
    });
    this.#createControls();
    bindPointer(this, handlers);
    const observer = new ResizeObserver(this.requestDraw);
    observer.observe(this.canvas);
    viewport.addEventListener("change", this.requestDraw);
    const repaint = () => {
      this.painter.clearColours();
      this.requestDraw();
    };
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint, { signal });
    signal.addEventListener("abort", () => {
      observer.disconnect();
      this.player.close();
    });
  }

  /** The keys that move the view and play the audio. */
  get keyActions() {
    const pan = (fraction) => () => this.viewport.pan(fraction, { animate: true });
    const nudge = (pixels) => () =>
      this.setCursor(this.state.cursorS + pixels / this.painter.pixelsPerS);
    return {
      " ": () => this.togglePlayback(),
      p: () => this.playSelection(),
      "+": () => this.zoom(1 / ZOOM_STEP),
      "=": () => this.zoom(1 / ZOOM_STEP),
      "-": () => this.zoom(ZOOM_STEP),
      "Shift+ArrowLeft": pan(-0.4),
      "Shift+ArrowRight": pan(0.4),
      ",": nudge(-8),
      ".": nudge(8),
    };
  }

  /** Whether the cursor moves with the audio, as opposed to a selection being played. */
  get isCursorPlaying() {
    return this.player.isPlaying && this.followsPlayer;
  }

  requestDraw = () => {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = undefined;
      if (this.canvas.isConnected) this.#draw();
    });
  };

  findLane(y) {
    let bottom = 0;
    return this.lanes.find((lane) => {
      bottom += lane.height;
      return y < bottom;
    });
  }

  /** The cursor if it is visible, or else the middle of the view. */
  getFocusS() {
    const { startS, durationS } = this.viewport.target;
    const offsetS = this.state.cursorS - startS;
    return offsetS >= 0 && offsetS <= durationS ? this.state.cursorS : startS + durationS / 2;
  }

  zoom(factor) {
    this.viewport.zoom(factor, this.getFocusS(), { animate: true });
  }

  /** Playback continues from the new position. */
  setCursor(timeS) {
    const wasPlaying = this.isCursorPlaying;
    this.player.stop();
    this.state.cursorS = Math.min(Math.max(timeS, this.viewport.minS), this.viewport.maxS);
    if (wasPlaying && findSpan(this.state.audio, timeS)) this.togglePlayback();
    this.requestDraw();
  }

  /** Plays from the cursor, or else the next audio, to the end of that audio. */
  togglePlayback() {
    if (this.player.isPlaying) return this.player.stop();
    const [{ audio }, focusS] = [this.state, this.getFocusS()];
    const span = audio.find((item) => item.end_s > focusS + 0.2) ?? audio[0];
    if (!span) return;
    const startS = span.start_s <= focusS && focusS + 0.2 < span.end_s ? focusS : span.start_s;
    this.followsPlayer = true;
    this.player.play(startS, Math.min(span.end_s, this.viewport.maxS));
  }

  /** The cursor stays where it is. */
  playSelection() {
    const { selection, audio } = this.state;
    const span = selection && audio.find((item) => item.end_s > selection.start_s);
    if (!span || span.start_s > selection.end_s) return;
    this.followsPlayer = false;
    this.player.play(
      Math.max(selection.start_s, span.start_s),
      Math.min(selection.end_s, span.end_s),
    );
  }

  #createControls() {
    const onchange = (event) => {
      this.player.speed = Number(event.target.value);
      this.setCursor(this.state.cursorS);
      this.canvas.focus();
    };
    this.playButton = createButton("", () => this.togglePlayback(), { style: "play" });
    this.timeOutput = create("span.time", { role: "timer", ariaLabel: "Cursor" });
    const speed = createSelect(SPEEDS, 1, { ariaLabel: "Playback speed", onchange });
    this.controls = create("div.controls", {}, this.playButton, this.timeOutput, speed);
    this.#updateControls();
  }

  #updateControls() {
    const label = this.player.isPlaying ? "Pause" : "Play";
    fill(this.playButton, label, create("kbd", { ariaHidden: "true" }, "Space"));
  }

  #followPlayer() {
    const { positionS } = this.player;
    if (positionS === undefined) return;
    this.requestDraw();
    if (!this.followsPlayer) return;
    const { startS, durationS } = this.viewport.target;
    const isVisible = (timeS) => timeS >= startS && timeS <= startS + durationS;
    const hasJumped = Math.abs(positionS - this.state.cursorS) > 1;
    // A user who has panned away from the cursor is not pulled back.
    if (!isVisible(positionS) && (isVisible(this.state.cursorS) || hasJumped)) {
      this.viewport.setView(positionS - durationS / 20, durationS, { animate: true });
    }
    this.state.cursorS = positionS;
  }

  #draw() {
    const { painter, state, viewport } = this;
    this.#followPlayer();
    painter.begin(viewport.startS, viewport.durationS);
    let top = 0;
    for (const lane of this.lanes) {
      lane.draw(painter, top);
      top += lane.height;
    }
    const axisHeight = this.lanes[0].height;
    const span = this.draft ?? (state.selection?.type === "span" && state.selection);
    if (span) {
      painter.fillSpan("focus", span, axisHeight, painter.height, 0.2);
      painter.outlineSpan(span, axisHeight, painter.height - axisHeight);
    }
    const cursorS = this.player.positionS ?? state.cursorS;
    const x = Math.round(painter.toX(cursorS));
    if (x >= GUTTER_PX) {
      painter.fillBox("card", x - 1, axisHeight - 4, 3, painter.height, 0.6);
      painter.fillBox("cursor", x, axisHeight - 4, 1, painter.height);
      painter.fillBox("cursor", x - 3, axisHeight - 6, 7, 5);
    }
    const text = state.clock.format(cursorS, 10);
    if (this.timeOutput.textContent !== text) this.timeOutput.textContent = text;
    this.playButton.disabled = !state.audio.length;
    this.onDraw();
  }
}
