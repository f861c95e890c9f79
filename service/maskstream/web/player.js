// The video element and its controls. Times count from the first frame, as they do in the records.

const $ = (id) => document.getElementById(id);

export function clock(time) {
  const tenths = Math.round(time * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export class Player {
  video = $("video");
  /** The time of the frame that is showing, or null before there is one. */
  time = null;
  #origin = null;
  #reached = 0;
  #onFirstFrame = null;

  constructor(onFrame) {
    const { video } = this;
    const watch = (_, { mediaTime }) => {
      video.requestVideoFrameCallback(watch);
      if (!video.src) return;
      this.#origin ??= mediaTime;
      this.time = Math.max(0, mediaTime - this.#origin);
      this.reach(this.time);
      $("seek").value = this.time;
      $("seek").ariaValueText = clock(this.time);
      this.#onFirstFrame?.(true);
      onFrame();
    };
    video.requestVideoFrameCallback(watch);
    video.onplay = video.onpause = video.onemptied = () => {
      $("play").ariaLabel = video.paused ? "Play" : "Pause";
      $("play").classList.toggle("active", !video.paused);
    };
    $("play").onclick = () => this.toggle();
    $("sound").onclick = () => {
      video.muted = !video.muted;
      $("sound").ariaPressed = $("sound").classList.toggle("active", !video.muted);
    };
    $("seek").oninput = () => this.seek($("seek").valueAsNumber);
    // The slider's own steps are too fine for keys.
    $("seek").onkeydown = (event) => {
      const direction = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
      if (!direction) return;
      event.preventDefault();
      this.seek(video.currentTime - this.#origin + direction * (event.shiftKey ? 1 : 0.1));
    };
  }

  /** A browser's recording does not state its length, so the latest time seen stands in for it. */
  get duration() {
    const stated = Number.isFinite(this.video.duration) ? this.video.duration - this.#origin : 0;
    return Math.max(stated, this.#reached, 0.001);
  }

  reach(time) {
    this.#reached = Math.max(this.#reached, time);
    $("seek").max = this.duration;
    $("clock").textContent = `${clock(this.time ?? 0)} / ${clock(this.duration)}`;
  }

  /** Shows the first frame, and tells whether the browser could. With no decoder for it, the sound alone may load. */
  async load(blob) {
    this.unload();
    const playable = await new Promise((resolve) => {
      this.#onFirstFrame = resolve;
      this.video.onerror = () => resolve(false);
      this.video.onloadeddata = () => this.video.videoWidth || resolve(false);
      this.video.src = URL.createObjectURL(blob);
    });
    $("transport").hidden = !playable;
    return playable;
  }

  unload() {
    this.#onFirstFrame?.(false);
    URL.revokeObjectURL(this.video.src);
    this.video.removeAttribute("src");
    this.video.srcObject = null;
    this.time = this.#origin = null;
    this.#reached = 0;
    $("transport").hidden = true;
  }

  play() {
    if (this.time !== null) this.video.play().catch(() => {}); // A pause or a new file got there first.
  }

  toggle() {
    if (this.video.paused) this.play();
    else if (this.time !== null) this.video.pause();
  }

  /** Aims a little late, since a time that is rounded down belongs to the frame before. */
  seek(time) {
    if (this.time !== null) this.video.currentTime = this.#origin + Math.min(time + 0.002, this.duration - 0.002);
  }
}
