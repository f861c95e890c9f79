// Wires the page together. There is one source at a time, and one run on it; a new run erases the one before.

import { request } from "./api.js";
import { CameraSource } from "./camera.js";
import { FileSource } from "./file.js";
import { Player, clock } from "./player.js";
import { Screen } from "./screen.js";
import { failed, resting, working } from "./status.js";
import { Timeline } from "./timeline.js";

const $ = (id) => document.getElementById(id);
const downloads = [...$("downloads").querySelectorAll("button")];

let source = null;
let running = new AbortController();
let prompts = [];

const player = new Player(() => source.draw());
const timeline = new Timeline({ onSeek: (time) => player.seek(time), onToggle: () => screen.redraw() });
const screen = new Screen({
  onPick: (x, y) => pick(x, y).catch(failed),
  onSpace: () => player.toggle(),
  isVisible: (id) => timeline.isVisible(id),
});
const view = { player, screen, timeline };

function use(newSource) {
  source = newSource;
  screen.clear();
  setPrompts([]);
  $("source-name").textContent = source.name;
  run();
}

function options() {
  const sentence = $("sentence").value.trim();
  return { expressions: sentence ? [sentence] : [], profile: $("ask").elements.profile.value };
}

const toSend = ({ frame, points }) => ({ frame, points });

async function run() {
  running.abort();
  running = new AbortController();
  const { signal } = running;
  timeline.clear();
  focusOnPicks();
  resting();
  offerDownloads(false);
  $("stop").hidden = false;
  try {
    await source.run({ ...options(), prompts: prompts.map(toSend) }, signal);
    offerDownloads(true);
  } catch (error) {
    if (!signal.aborted) failed(error);
  }
  if (!signal.aborted) $("stop").hidden = true;
}

function stop() {
  $("stop").hidden = true;
  if (source.live) return source.stop();
  running.abort();
  resting("Stopped.");
}

async function pick(x, y) {
  const prompt = source.prompt(x, y);
  setPrompts([...prompts, prompt]);
  await (source.live ? update({ prompts: [toSend(prompt)] }) : run());
}

async function update(changes) {
  await source.update({ expressions: options().expressions, ...changes });
  focusOnPicks();
  resting("Live.");
}

/** With no sentence the service returns every object, but a click asks for one. */
function focusOnPicks() {
  timeline.tickOnlyPicked(prompts.length > 0 && !options().expressions.length);
}

function setPrompts(list) {
  prompts = list;
  const chips = list.map((prompt) => {
    const chip = document.createElement("li");
    Object.assign(chip.appendChild(document.createElement("button")), {
      type: "button",
      textContent: `Click at ${clock(prompt.time)} ×`,
      ariaLabel: `Remove the click at ${clock(prompt.time)}`,
      onclick() {
        setPrompts(prompts.filter((other) => other !== prompt));
        $("sentence").focus();
        run();
      },
    });
    return chip;
  });
  $("picks").replaceChildren(...chips);
}

function offerDownloads(ready) {
  for (const button of downloads) button.disabled = !ready || ("needsVideo" in button.dataset && !source.hasVideo);
}

async function download(format) {
  const [{ session, name }, { signal }, ids] = [source, running, timeline.chosenIds];
  if (ids?.length === 0) throw new Error("Tick at least one track to download.");
  working(format === "blur" ? "Searching the video again, more closely, for the blur" : "Preparing the download");
  // A live session keeps only its latest frames.
  const { first_available: from } = await (await request("GET", session, { signal })).json();
  const query = new URLSearchParams({ format, from, ...(ids && { ids }) });
  const response = await request("GET", `${session}/results?${query}`, { signal });
  const suffix = response.headers.get("content-disposition")?.match(/\.\w+(?="$)/)[0] ?? ".ndjson";
  const href = URL.createObjectURL(await response.blob());
  const saved = `${name.replace(/\.\w+$/, "")}-${format === "mp4" ? "overlay" : format}${suffix}`;
  Object.assign(document.createElement("a"), { href, download: saved }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const weak = response.headers.get("maskstream-weak-evidence");
  const warnings = weak ? [`Something was hidden on weak evidence in these seconds, so watch them: ${weak}`] : [];
  resting(`Saved ${saved}.`, warnings);
}

function useFile(file) {
  if (file) use(new FileSource(file, view));
  $("file").value = "";
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => useFile($("file").files[0]);
$("camera").onclick = () => use(new CameraSource(view));
$("stop").onclick = stop;
$("ask").onsubmit = (event) => {
  event.preventDefault();
  if (!source) $("file").click();
  else if (source.live) update().catch(failed);
  else run();
};
// A live session's profile is fixed.
$("ask").querySelector("fieldset").onchange = () => source?.live && run();
for (const button of downloads) button.onclick = () => download(button.value).catch(failed);

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") useFile(event.dataTransfer.files[0]);
  });
}
addEventListener("pagehide", () => running.abort());

// Brings up the key dialog at once, if one is needed. Workers that are still starting are no failure.
request("GET", "models").catch((error) => error.code === "no_worker" || failed(error));
