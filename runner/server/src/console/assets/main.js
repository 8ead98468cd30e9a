// Shows the view that the address names, as in `#/jobs?state=failed`, and keeps it current.

import { handleForms } from "./actions.js";
import { listen, putTokenAway } from "./connection.js";
import { showLog } from "./logs.js";
import { patch } from "./patch.js";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = byId("view");

let paused = false;
let viewStream = new AbortController();
/** @type {{ box: HTMLElement, source: string | undefined, stream: AbortController } | undefined} */
let log;
/** The view and the job that are shown. */
let subject = "";

/** @param {"Live" | "Paused" | "Offline"} status */
function showStatus(status) {
  byId("live").textContent = status;
  byId("live").dataset.state = { Live: "complete", Paused: "suspended", Offline: "waiting" }[status];
  byId("offline").hidden = status !== "Offline";
}

/** Follows the address's view. A page that is paused or hidden asks nothing of the runner. */
function connect() {
  viewStream.abort();
  if (paused || document.hidden) {
    stopLog();
    showStatus("Paused");
    return;
  }
  viewStream = new AbortController();
  const [, name = "pool", query = ""] = /^#\/(\w+)(?:\?(.*))?$/.exec(location.hash) ?? [];
  void listen(`/views/${name}?${query}`, viewStream.signal, {
    opened: () => showStatus("Live"),
    message: (/** @type {string} */ html) => show(html, name, new URLSearchParams(query)),
    refused: () => location.replace("#/pool"),
    lost: () => showStatus("Offline"),
  });
}

/**
 * @param {string} html
 * @param {string} name
 * @param {URLSearchParams} query
 */
function show(html, name, query) {
  const shown = `${name} ${query.get("namespace")} ${query.get("name")}`;
  const isNew = shown !== subject;
  subject = shown;
  if (isNew) view.replaceChildren();
  patch(view, html);
  if (isNew) {
    for (const link of document.querySelectorAll("[data-views]")) {
      link.ariaCurrent = link.matches(`[data-views~="${name}"]`) ? "page" : null;
    }
    if (document.activeElement === document.body) view.focus();
    scrollTo(0, 0);
  }
  document.title = `${view.querySelector("h1")?.textContent} · runner`;
  followLog();
}

function followLog() {
  const box = document.getElementById("log");
  if (log?.box === box && log.source === box.dataset.source) return;
  // Another pod's log was chosen, perhaps far below.
  if (log?.box === box) byId("logs").scrollIntoView({ block: "nearest" });
  stopLog();
  if (!box) return;
  log = { box, source: box.dataset.source, stream: new AbortController() };
  showLog(box, log.stream.signal);
}

function stopLog() {
  log?.stream.abort();
  log = undefined;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  if (theme === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", theme);
  showTheme();
}

function showTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
}

putTokenAway();
showTheme();
handleForms(view);
byId("theme").addEventListener("click", switchTheme);
byId("live").addEventListener("click", () => {
  paused = !paused;
  connect();
});
addEventListener("hashchange", () => {
  paused = false;
  connect();
});
addEventListener("keydown", (event) => {
  const search = view.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
document.addEventListener("visibilitychange", connect);
connect();
