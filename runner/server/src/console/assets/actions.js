// What forms do: those with `data-view` lead to a view, and those with `data-done` act on a job.

import { request } from "./connection.js";

const TOAST_MS = 5000;

const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("confirm"));
const question = /** @type {HTMLElement} */ (document.getElementById("question"));
let toastTimer = 0;

/** @param {HTMLElement} root */
export function handleForms(root) {
  root.addEventListener("submit", (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (form.dataset.view) location.assign(address(form));
    else void act(form);
  });
  root.addEventListener("input", (event) => {
    const form = /** @type {HTMLInputElement} */ (event.target).form;
    if (form?.hasAttribute("data-instant")) location.replace(address(form));
  });
}

/** @param {HTMLFormElement} form */
function fields(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form */
function address(form) {
  return `#/${form.dataset.view}?${fields(form)}`;
}

/** @param {HTMLFormElement} form */
async function act(form) {
  // The form may be patched into another while this waits.
  const [body, { confirm, done, then }] = [fields(form), { ...form.dataset }];
  if (confirm && !(await ask(confirm))) return;
  const response = await request("/actions", { method: "POST", body }).catch(() => null);
  if (!response?.ok) {
    tell(response ? await refusal(response) : "The runner does not answer.", "failed");
    return;
  }
  tell(done ?? "", "complete");
  if (then) location.assign(then);
}

/** @param {Response} response */
async function refusal(response) {
  if (response.status === 401) return "The token is no longer valid.";
  const isStatus = response.headers.get("Content-Type")?.startsWith("application/json");
  return isStatus ? String((await response.json()).message) : response.text();
}

/**
 * @param {string} text
 * @returns {Promise<boolean>}
 */
function ask(text) {
  question.textContent = text;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/**
 * @param {string} text
 * @param {"complete" | "failed"} state
 */
function tell(text, state) {
  toast.textContent = text;
  toast.dataset.state = state;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
}
