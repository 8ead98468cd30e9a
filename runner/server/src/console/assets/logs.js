// Shows a stream of logs. A guest's bytes only ever become text nodes.

import { listen } from "./connection.js";

/** What the page holds at most. Past either, the oldest output goes. */
const CHARS_MAX = 200_000;
const SPANS_MAX = 1000;

/**
 * @typedef {{ pod: string, index: number | null, stderr: boolean, bytes: string }} Piece
 * @typedef {{ skippedBytes: number, pieces: Piece[] }} Update
 * @typedef {{ last?: HTMLElement, stdout: TextDecoder, stderr: TextDecoder }} PodLog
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
  #spans = [];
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
      this.#append(pieces[0], `${skippedBytes.toLocaleString("en")} bytes left out`, "skipped");
    }
    for (const piece of pieces) {
      const stream = piece.stderr ? "stderr" : "stdout";
      const bytes = Uint8Array.from(atob(piece.bytes), (char) => char.charCodeAt(0));
      this.#append(piece, this.#podLog(piece.pod)[stream].decode(bytes, { stream: true }), stream);
    }
    this.#trim();
    if (atEnd) box.scrollTop = box.scrollHeight;
  }

  /**
   * Pods take turns at the end of the log, but a line that was begun is finished where it is.
   * @param {Piece} piece
   * @param {string} text
   * @param {string} className
   */
  #append(piece, text, className) {
    const log = this.#podLog(piece.pod);
    const row = log.last?.closest("div");
    const goesOn = row === this.#box.lastChild || !log.last?.textContent.endsWith("\n");
    const span = Object.assign(document.createElement("span"), { className, textContent: text });
    if (log.last && goesOn) log.last.after(span);
    else this.#box.append(this.#row(piece, span));
    log.last = span;
    this.#spans.push({ pod: piece.pod, span, chars: text.length });
    this.#chars += text.length;
  }

  /**
   * @param {Piece} piece
   * @param {HTMLElement} span
   */
  #row({ pod, index }, span) {
    const [row, text] = [document.createElement("div"), document.createElement("pre")];
    const link = this.#box.dataset.link;
    if (link) {
      const textContent = index ?? pod.split("-").pop();
      row.append(Object.assign(document.createElement("a"), { href: link + pod, textContent, title: pod, tabIndex: -1 }));
    }
    text.append(span);
    row.append(text);
    return row;
  }

  /** @param {string} pod */
  #podLog(pod) {
    const log = this.#pods.get(pod) ?? { stdout: new TextDecoder(), stderr: new TextDecoder() };
    this.#pods.set(pod, log);
    return log;
  }

  #trim() {
    while (this.#chars > CHARS_MAX || this.#spans.length > SPANS_MAX) {
      const oldest = this.#spans.shift();
      if (!oldest) return;
      const { pod, span, chars } = oldest;
      const isAlone = span.parentNode?.childNodes.length === 1;
      (isAlone ? span.closest("div") : span)?.remove();
      this.#chars -= chars;
      if (this.#pods.get(pod)?.last === span) this.#pods.delete(pod);
    }
  }
}
