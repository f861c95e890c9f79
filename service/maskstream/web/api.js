// The service's HTTP API. Every failure is an Error whose message can be shown as it is.

const UNREACHABLE = "The service cannot be reached. Check that it is running, and try again.";
const RESUMABLE = ["unreachable", "unavailable"];
const RETRIES = 5;

export class ServiceError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

let asking = null;

/** Requests that are refused at the same time share one dialog. */
function askForKey() {
  asking ??= new Promise((resolve, reject) => {
    const dialog = document.getElementById("key-dialog");
    const field = document.getElementById("key");
    document.getElementById("key-hint").textContent = sessionStorage.getItem("key")
      ? "That key was not accepted. Check it and try again."
      : "Ask whoever runs it for one. It is kept only until you close this tab.";
    dialog.returnValue = field.value = "";
    dialog.onclose = () => {
      asking = null;
      if (dialog.returnValue !== "use") return reject(new ServiceError("unauthenticated", "An API key is needed."));
      sessionStorage.setItem("key", field.value.trim());
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

function authorization() {
  const key = sessionStorage.getItem("key");
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** A proxy in front of the service answers with a page of its own, not a problem document. */
function failure(status, problem) {
  if (problem?.detail) return new ServiceError(problem.code, problem.detail);
  if (status === 413) return new ServiceError("limit_exceeded", "The file is larger than this service accepts.");
  return new ServiceError("unreachable", UNREACHABLE);
}

export async function request(method, path, { json, body, ...options } = {}) {
  const headers = { ...authorization(), ...(json && { "Content-Type": "application/json" }) };
  const response = await fetch(`v1/${path}`, { method, headers, body: json ? JSON.stringify(json) : body, ...options })
    .catch(() => {
      options.signal?.throwIfAborted();
      throw failure();
    });
  if (response.ok) return response;
  if (response.status !== 401) throw failure(response.status, await response.json().catch(() => null));
  // A new key may have been entered while this request was under way.
  if (headers.Authorization === authorization().Authorization) await askForKey();
  return request(method, path, { json, body, ...options });
}

/** Opens a session, and erases it when `signal` aborts. Returns its path. */
export async function openSession(options, signal) {
  const { id } = await (await request("POST", "sessions", { json: options })).json();
  const erase = () => request("DELETE", `sessions/${id}`, { keepalive: true }).catch(() => {}); // It expires anyway.
  if (signal.aborted) erase();
  signal.throwIfAborted();
  signal.addEventListener("abort", erase);
  return `sessions/${id}`;
}

/** `fetch` does not report an upload's progress. */
export function upload(session, file, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("PUT", `v1/${session}/video`);
    call.responseType = "json";
    for (const header of Object.entries(authorization())) call.setRequestHeader(...header);
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onload = () => (call.status === 202 ? resolve() : reject(failure(call.status, call.response)));
    call.onerror = () => reject(new ServiceError("unreachable", "The upload broke off. The file may be too large."));
    call.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => call.abort());
    call.send(file);
  });
}

/** The session's records up to `end`, picking up again after a lost connection. An `error` record is thrown. */
export async function* records(session, signal) {
  for (let from = 0, failures = 0; ; failures++) {
    try {
      for await (const line of lines(await request("GET", `${session}/results?from=${from}`, { signal }))) {
        signal.throwIfAborted();
        const record = JSON.parse(line);
        if (record.type === "error") throw new ServiceError(record.code, record.message);
        if (record.type === "frame") [from, failures] = [record.index + 1, 0];
        yield record;
        if (record.type === "end") return;
      }
      throw failure();
    } catch (error) {
      signal.throwIfAborted();
      if (!RESUMABLE.includes(error.code) || failures >= RETRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, 250 * 2 ** failures));
    }
  }
}

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop();
    yield* parts;
  }
}
