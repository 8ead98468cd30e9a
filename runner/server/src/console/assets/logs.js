// Shows a stream of logs. A guest's bytes only ever become text nodes.

import { listen } from "./connection.js";

/** What the page holds at most. Past any of these, the oldest output goes. */
const CHARS_MAX = 200_000;
const PIECES_MAX = 1000;
const PODS_MAX = 200;

/**
 * @typedef {{ pod: string, stderr: boolean, bytes: string }} Piece
 * @typedef {{ skippedBytes: number, pieces: Piece[] }} Update
 * @typedef {{ row: HTMLElement, text: HTMLElement, stdout: TextDecoder, stderr: TextDecoder }} PodLog
 */

/**
 * Fills `box` from the stream in its `data-source`, until `signal` aborts.
 * @param {HTMLElement} box
 * @param {AbortSignal} signal
 */
export function showLog(box, signal) {
  /** @type {Log | undefined} */
  let log;
  void listen(box.dataset.source ?? "", signal, {
    opened: () => (log = new Log(box)),
    message: (/** @type {Update} */ update) => log?.add(update),
  });
}

class Log {
  /** @type {Map<string, PodLog>} */
  #pods = new Map();
  /** @type {{ pod: string, span: HTMLElement, chars: number }[]} Oldest first. */
  #pieces = [];
  #chars = 0;
  #box;

  /** @param {HTMLElement} box */
  constructor(box) {
    this.#box = box;
    box.replaceChildren();
  }

  /** @param {Update} update */
  add({ skippedBytes, pieces }) {
    const box = this.#box;
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    if (skippedBytes > 0 && pieces[0]) {
      this.#append(pieces[0].pod, `${skippedBytes.toLocaleString("en")} bytes left out`, "skipped");
    }
    for (const { pod, stderr, bytes } of pieces) {
      const stream = stderr ? "stderr" : "stdout";
      const raw = Uint8Array.from(atob(bytes), (char) => char.charCodeAt(0));
      this.#append(pod, this.#podLog(pod)[stream].decode(raw, { stream: true }), stream);
    }
    this.#trim();
    if (atEnd) box.scrollTop = box.scrollHeight;
  }

  /**
   * @param {string} pod
   * @param {string} text
   * @param {string} className
   */
  #append(pod, text, className) {
    const span = Object.assign(document.createElement("span"), { className, textContent: text });
    this.#podLog(pod).text.append(span);
    this.#pieces.push({ pod, span, chars: text.length });
    this.#chars += text.length;
  }

  /** @param {string} pod */
  #podLog(pod) {
    let log = this.#pods.get(pod);
    if (!log) {
      const [row, text] = [document.createElement("div"), document.createElement("pre")];
      const link = this.#box.dataset.link;
      if (link) {
        const label = { href: link + pod, textContent: pod, title: pod, tabIndex: -1 };
        row.append(Object.assign(document.createElement("a"), label));
      }
      row.append(text);
      this.#box.append(row);
      log = { row, text, stdout: new TextDecoder(), stderr: new TextDecoder() };
      this.#pods.set(pod, log);
    }
    return log;
  }

  #trim() {
    while (this.#chars > CHARS_MAX || this.#pieces.length > PIECES_MAX || this.#pods.size > PODS_MAX) {
      const oldest = this.#pieces.shift();
      if (!oldest) return;
      oldest.span.remove();
      this.#chars -= oldest.chars;
      const { row, text } = this.#podLog(oldest.pod);
      if (!text.hasChildNodes()) {
        row.remove();
        this.#pods.delete(oldest.pod);
      }
    }
  }
}
