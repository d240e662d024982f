// Gapless playback of an animal's audio, from chunks that are fetched shortly before they play.

import { getBytes } from "../api.js";
import { TILE_S } from "./spectrogram.js";

const SAMPLE_RATE_HZ = 16000;
const LEAD_S = 0.04;
const TARGET_PEAK = 0.7;
const MAX_GAIN = 100; // chewing is often 40 dB below full scale
const RELEASE_STEP = 2; // the gain rises at most this much from one chunk to the next

export class Player {
  speed = 1;
  #context;
  #run;

  /** `onChange` is called when playback starts or stops, with the error if there is one. */
  constructor(animal, onChange) {
    Object.assign(this, { animal, onChange });
  }

  get isPlaying() {
    return Boolean(this.#run);
  }

  /** The Unix time that is being played, or undefined. */
  get positionS() {
    const run = this.#run;
    const nowS = this.#context?.currentTime - (this.#context?.outputLatency ?? 0);
    const chunk = run?.chunks.findLast((item) => item.atS <= nowS);
    if (!chunk) return run?.startS;
    return Math.min(chunk.startS + (nowS - chunk.atS) * run.speed, chunk.endS);
  }

  async play(startS, endS) {
    this.stop();
    const run = { startS, speed: this.speed, chunks: [], gain: MAX_GAIN };
    this.#run = run;
    this.onChange();
    try {
      this.#context ??= new AudioContext({ sampleRate: SAMPLE_RATE_HZ });
      for (let timeS = startS; timeS < endS && this.#run === run; timeS += TILE_S) {
        const parameters = { animal: this.animal, start_s: timeS };
        const samples = new Float32Array(await getBytes("samples", parameters));
        if (this.#run === run)
          this.#scheduleChunk(run, samples, timeS, Math.min(timeS + TILE_S, endS));
        await run.chunks.at(-2)?.ended;
      }
      await run.chunks.at(-1)?.ended;
      if (this.#run === run) this.stop();
    } catch (error) {
      if (this.#run === run) this.stop(error);
    }
  }

  stop(error) {
    const run = this.#run;
    if (!run) return;
    this.#run = undefined;
    for (const chunk of run.chunks) chunk.source.stop();
    this.onChange(error);
  }

  close() {
    this.stop();
    this.#context?.close();
  }

  #scheduleChunk(run, samples, startS, endS) {
    const context = this.#context;
    const length = Math.max(Math.round((endS - startS) * SAMPLE_RATE_HZ), 1);
    const buffer = new AudioBuffer({ length, sampleRate: SAMPLE_RATE_HZ });
    const peak = samples.reduce((maximum, sample) => Math.max(maximum, Math.abs(sample)), 0);
    run.gain = Math.min(TARGET_PEAK / peak, MAX_GAIN, RELEASE_STEP * run.gain);
    buffer.copyToChannel(
      samples.map((sample) => sample * run.gain),
      0,
    );
    const source = new AudioBufferSourceNode(context, { buffer, playbackRate: run.speed });
    const atS = Math.max(context.currentTime + LEAD_S, run.nextAtS ?? 0);
    const ended = new Promise((resolve) => source.addEventListener("ended", resolve));
    source.connect(context.destination);
    source.start(atS);
    run.nextAtS = atS + buffer.duration / run.speed;
    run.chunks = [...run.chunks.slice(-1), { source, ended, atS, startS, endS }];
  }
}
