// Talks to the runner, with the token that a page at this address was last opened with.

const RETRY_MS_MIN = 500;
const RETRY_MS_MAX = 8000;

/** Moves the token from the address bar to storage, which only this host and port can read. */
export function putTokenAway() {
  localStorage.setItem("token", new URLSearchParams(location.search).get("token") ?? "");
  history.replaceState(null, "", `/${location.hash}`);
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export function request(path, options) {
  return fetch(path, { ...options, headers: { Authorization: `Bearer ${localStorage.getItem("token")}` } });
}

/**
 * @template Message
 * @typedef {object} Listener
 * @property {() => void} [opened] A connection was made, and its messages start anew.
 * @property {(message: Message) => void} [message]
 * @property {(reason: string) => void} [refused] The path is wrong, so it is not tried again.
 * @property {() => void} [lost]
 */

/**
 * Listens to server-sent events that hold JSON, connecting again and again until `signal` aborts.
 * `EventSource` would need the token in its URL, and would not say why it was refused.
 * @template Message
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Listener<Message>} listener
 */
export async function listen(path, signal, listener) {
  for (let retryMs = RETRY_MS_MIN; ; retryMs = Math.min(2 * retryMs, RETRY_MS_MAX)) {
    try {
      const response = await request(path, { signal });
      if (response.status === 400 || response.status === 404) {
        listener.refused?.(await response.text());
        return;
      }
      if (response.ok && response.body) {
        retryMs = RETRY_MS_MIN;
        listener.opened?.();
        for await (const data of events(response.body)) listener.message?.(JSON.parse(data));
      }
    } catch (error) {
      // A broken connection is a TypeError.
      if (!signal.aborted && !(error instanceof TypeError)) throw error;
    }
    if (signal.aborted) return;
    listener.lost?.();
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

/**
 * The data of each event. The runner sends it on one line.
 * @param {NonNullable<Response["body"]>} body
 */
async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length));
  }
}
