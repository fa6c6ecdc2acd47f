// The lines of a diff: gaps that open, and notes. A file's lines are one stop for Tab, and the
// arrow keys move among them.

import { say } from "./page.js";
import { ask } from "./server.js";

const STOPS = "[data-line], [data-show]";
const places = new WeakMap();

/** A removed line is numbered as it was before, and its `data-line` is negative. */
export function placeOf(button) {
  const { path, commit } = button.closest("table").dataset;
  let cell = button.parentElement;
  while (!cell.matches(".text")) cell = cell.nextElementSibling;
  const line = +button.dataset.line;
  return { commit, path, line: Math.abs(line), text: cell.textContent, removed: line < 0 };
}

/** Show those lines of the gap that is this row. */
export async function openGap(row, { show, showEnd }) {
  const table = row.closest("table");
  const { gap, gapEnd } = row.dataset;
  const query = new URLSearchParams({ gap, gap_end: gapEnd, show, show_end: showEnd });
  const fresh = document.createElement("template");
  try {
    fresh.innerHTML = await ask(`${table.dataset.source}&${query}`);
  } catch (error) {
    return say("trouble", error.message);
  }
  if (!row.isConnected) return;
  const rows = [...fresh.content.querySelectorAll("tbody > tr")];
  const pressed = row.contains(document.activeElement) ? document.activeElement : null;
  row.replaceWith(...rows);
  // The same button of what is left of the gap, so that it can be pressed again.
  const stops = rows.flatMap((one) => [...one.querySelectorAll(STOPS)]);
  const next = stops.find((one) => one.textContent === pressed?.textContent) ?? stops[0];
  for (const stop of stops) stop.tabIndex = -1;
  table.querySelector(STOPS)?.setAttribute("tabindex", 0);
  if (pressed) next?.focus({ preventScroll: true });
  table.dispatchEvent(new CustomEvent("lines", { bubbles: true }));
}

function addNoteForm(line, button, template) {
  const form = template.content.firstElementChild.cloneNode(true);
  places.set(form, placeOf(button));
  form.removeAttribute("id");
  const row = Object.assign(document.createElement("tr"), { className: "remark" });
  row.dataset.own = "";
  Object.assign(row.insertCell(), { colSpan: 4 }).append(form);
  line.after(row);
  form.addEventListener("reset", () => {
    button.focus();
    row.remove();
  });
  return row;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-show]")) openGap(target.closest("tr"), target.dataset);
  const template = document.getElementById("line-note");
  if (!template || !target.matches("[data-line]")) return;
  const line = target.closest("tr");
  const below = line.nextElementSibling;
  const open = below?.matches("[data-own]") ? below : addNoteForm(line, target, template);
  open.querySelector("textarea").focus();
});

document.addEventListener("deciding", ({ target, detail }) => {
  if (places.has(target)) detail.decision.place = places.get(target);
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(STOPS)) return;
  event.preventDefault();
  const buttons = [...event.target.closest("table").querySelectorAll(STOPS)];
  buttons[buttons.indexOf(event.target) + step]?.focus();
});
