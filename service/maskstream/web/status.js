// What the page tells the user. All of it is set as text, since it can hold their sentences and file names.

const $ = (id) => document.getElementById(id);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** `share` runs from 0 to 1, and is left out when it is not known. */
export function working(text, share) {
  $("status").textContent = text;
  $("status").ariaBusy = true; // Spares a screen reader each step.
  $("progress").hidden = false;
  if (Number.isFinite(share)) $("progress").value = share;
  else $("progress").removeAttribute("value");
}

export function resting(text = "", warnings = []) {
  $("status").textContent = text;
  $("status").ariaBusy = false;
  $("progress").hidden = true;
  $("warning").textContent = warnings.join("\n");
  $("error").textContent = "";
}

export function failed(error) {
  if (error.name === "AbortError") return;
  resting();
  $("error").textContent = error.message;
}
