// A video file as the source: the browser plays it, while the service works on an uploaded copy.

import { openSession, records, request, upload } from "./api.js";
import { count, resting, working } from "./status.js";

const STAGES = { track: "Finding objects", select: "Matching your words", render: "Drawing masks" };
/** The browser and the service round a frame's time differently. */
const ROUNDING = 0.004;

export class FileSource {
  hasVideo = true;
  #frames = [];
  #times = [];
  #size = null;
  #total = null;

  constructor(file, view) {
    this.file = file;
    this.name = file.name;
    this.view = view;
    this.playable = view.player.load(file);
  }

  async run(options, signal) {
    const { player, timeline } = this.view;
    this.#frames = [];
    this.draw();
    working("Uploading");
    this.session = await openSession(options, signal);
    await upload(this.session, this.file, signal, (share) => working("Uploading", share));
    working("Waiting for a worker");
    const [end] = await Promise.all([this.#follow(signal), this.#ensurePicture(signal)]);
    const warnings = end.warnings.map(({ message }) => message);
    resting(`${count(timeline.size, "object")} in ${count(end.frames, "frame")}.`, warnings);
    if (!player.time && !matchMedia("(prefers-reduced-motion)").matches) player.play();
  }

  draw() {
    const { player, screen, timeline } = this.view;
    if (player.time === null) return;
    const position = this.#positionAt(player.time);
    screen.show(player.video, this.#frames[position]?.objects ?? []);
    timeline.place(player.time, player.duration);
  }

  /** The prompt for a click on the frame that is showing. */
  prompt(x, y) {
    const { player } = this.view;
    player.video.pause();
    let frame = this.#positionAt(player.time);
    if (frame === null && this.#total) frame = Math.round((player.time / player.duration) * this.#total);
    if (frame === null || !this.#size) throw new Error("The service has not reached this frame. Click again soon.");
    const [height, width] = this.#frames[frame]?.objects[0]?.mask.size ?? this.#size;
    return { time: player.time, frame, points: [{ x: x * width, y: y * height }] };
  }

  async #follow(signal) {
    const { player, timeline } = this.view;
    let hasSentence = false;
    for await (const record of records(this.session, signal)) {
      if (record.type === "start") {
        this.#size = [record.height, record.width];
        hasSentence = record.expressions.length > 0;
        working(STAGES.track);
      }
      if (record.type === "end") return record;
      if (record.type === "progress") {
        this.#total = record.total ?? this.#total;
        showProgress(record, hasSentence);
      }
      if (record.type === "frame") {
        this.#frames[record.index] = record;
        this.#times[record.index] = record.time;
        timeline.add(record);
        player.reach(record.time);
        if (player.video.paused && Math.abs(record.time - player.time) < 0.1) this.draw();
      }
    }
  }

  /** A video that the browser cannot play is replaced with a copy that the service converts. */
  async #ensurePicture(signal) {
    if (await this.playable) return;
    const copy = await (await request("GET", `${this.session}/preview`, { signal })).blob();
    this.playable = this.view.player.load(copy);
    const shown = await this.playable;
    signal.throwIfAborted();
    if (!shown) throw new Error("This browser cannot play H.264 video, so it cannot show the masks.");
  }

  /** The index of the frame that shows at `time`, or null if no record has reached that far. */
  #positionAt(time) {
    const times = this.#times;
    if (!times.length) return time ? null : 0;
    if (time > times.at(-1) + ROUNDING) return null;
    let [low, high] = [0, times.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (times[middle] <= time + ROUNDING) low = middle;
      else high = middle;
    }
    return low;
  }
}

/** Selecting begins as soon as the last frame is tracked, and does not go frame by frame. */
function showProgress({ stage, done, total }, hasSentence) {
  if (stage === "select" || (stage === "track" && hasSentence && done === total)) working(STAGES.select);
  else working(`${STAGES[stage] ?? "Working"}: frame ${done}${total ? ` of ${total}` : ""}`, done / total);
}
