// A row for each track, with a bar wherever it is in view.

import { colour, title } from "./masks.js";

export class Timeline {
  #list = document.getElementById("tracks");
  #tracks = new Map();
  #previous = null;
  #duration = 1;
  #onlyPicked = false;

  constructor({ onSeek, onToggle }) {
    this.onSeek = onSeek;
    this.#list.onchange = onToggle;
  }

  get size() {
    return this.#tracks.size;
  }

  /** The ticked ids, or null if nothing was chosen by clicking or unticking. */
  get chosenIds() {
    const ids = [...this.#tracks.keys()].filter((id) => this.isVisible(id));
    return this.size && (this.#onlyPicked || ids.length < this.size) ? ids : null;
  }

  isVisible(id) {
    return this.#tracks.get(id)?.checkbox.checked;
  }

  clear() {
    this.#tracks.clear();
    this.#previous = null;
    this.#list.replaceChildren();
    this.#list.parentElement.hidden = true;
  }

  /** Ticks only the objects that were clicked on, or else all. Tracks still to come follow suit. */
  tickOnlyPicked(only) {
    this.#onlyPicked = only;
    for (const track of this.#tracks.values()) this.#tick(track);
  }

  add({ time, objects }) {
    for (const object of objects) {
      const track = this.#tracks.get(object.id) ?? this.#addTrack(object, time);
      if (object.prompts.length && !track.picked) this.#tick(Object.assign(track, { picked: true }));
      if (track.last !== this.#previous || !track.bar) {
        track.bar = track.lane.appendChild(document.createElement("span"));
        track.bar.style.setProperty("--from", time);
      }
      track.bar.style.setProperty("--to", time + (time - (this.#previous ?? time)));
      track.last = time;
    }
    this.#previous = time;
  }

  /** The style sheet places the bars and the playhead from these. */
  place(time, duration) {
    this.#duration = duration;
    this.#list.style.setProperty("--time", time);
    this.#list.style.setProperty("--duration", duration);
  }

  #tick(track) {
    track.checkbox.checked = track.picked || !this.#onlyPicked;
  }

  #addTrack(object, first) {
    const row = document.getElementById("track").content.firstElementChild.cloneNode(true);
    const track = { checkbox: row.querySelector("input"), lane: row.querySelector(".lane") };
    row.style.setProperty("--colour", colour(object.id));
    row.querySelector("span").textContent = title(object);
    track.lane.ariaLabel = `Go to ${title(object)}`;
    track.lane.onclick = ({ detail: clicks, clientX }) => {
      const { left, width } = track.lane.getBoundingClientRect();
      this.onSeek(clicks ? ((clientX - left) / width) * this.#duration : first);
    };
    this.#tick(track);
    this.#tracks.set(object.id, track);
    this.#list.append(row);
    this.#list.parentElement.hidden = false;
    return track;
  }
}
