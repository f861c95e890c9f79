// The webcam as the source. One frame is on its way at a time, so the picture never falls behind.

import { openSession, request } from "./api.js";
import { count, resting } from "./status.js";

const REFUSALS = {
  NotAllowedError: "The browser does not allow this page to use the camera. Allow it in the address bar.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera is in use by another program.",
};

export class CameraSource {
  name = "Camera";
  hasVideo = false;
  #sending = null;
  #shown = null;

  constructor(view) {
    this.view = view;
    view.player.unload();
  }

  get live() {
    return this.#sending !== null;
  }

  async run(options, signal) {
    const { video } = this.view.player;
    const stream = await openCamera();
    const release = () => stream.getTracks().forEach((track) => track.stop());
    signal.addEventListener("abort", release);
    try {
      signal.throwIfAborted();
      video.srcObject = stream;
      await video.play();
      this.session = await openSession(options, signal);
      await this.#send(stream, signal);
    } finally {
      release();
      if (!signal.aborted) this.#sending = null;
    }
    const { frames } = await (await request("POST", `${this.session}/end`, { signal })).json();
    resting(`${count(this.view.timeline.size, "object")} in ${count(frames, "frame")}.`);
  }

  /** Changes the running session, so that ids carry on. */
  update(changes) {
    return request("PATCH", this.session, { json: changes });
  }

  /** Ends the session after the frame that is on its way, and keeps its results. */
  stop() {
    this.#sending = null;
  }

  /** The prompt for a click. It applies to the next frame, which has not been taken yet. */
  prompt(x, y) {
    const { picture, time } = this.#shown;
    return { time, points: [{ x: x * picture.width, y: y * picture.height }] };
  }

  async #send(stream, signal) {
    const { player: { video }, screen, timeline } = this.view;
    const began = performance.now();
    this.#sending = stream;
    for (let index = 0; this.#sending === stream && stream.active; index++) {
      // Asked for now, the next frame is usually there by the time this one's record is.
      const fresh = new Promise((resolve) => {
        video.requestVideoFrameCallback(resolve);
        setTimeout(resolve, 500); // A tab in the background is told of no frames.
      });
      const picture = new OffscreenCanvas(video.videoWidth, video.videoHeight);
      picture.getContext("2d").drawImage(video, 0, 0);
      const time = (performance.now() - began) / 1000;
      const body = await picture.convertToBlob({ type: "image/jpeg", quality: 0.85 });
      const response = await request("PUT", `${this.session}/frames/${index}?time=${time}`, { body, signal });
      const record = await response.json();
      this.#shown = { picture, time };
      timeline.add(record);
      timeline.place(time, Math.max(time, 5));
      screen.show(picture, record.objects);
      if (!index) resting("Live.");
      await fresh;
    }
  }
}

async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on localhost or over HTTPS.");
  return navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 960 } } }).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? `The camera cannot be started: ${error.message}`);
  });
}
