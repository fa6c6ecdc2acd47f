// Comments on lines. The browser keeps them as they are typed, until they are sent together.

import { openGap, placeOf } from "./diff.js";
import { keep, recall } from "./stored.js";

const CONTEXT = 3;

const byId = (id) => document.getElementById(id);
const idOf = ({ path, line, removed, text }) => JSON.stringify([path, line, removed, text]);
const storeKey = () => `comments ${byId("review").dataset.store} ${byId("review").dataset.piece}`;
const drafts = () => recall(storeKey(), {});
let sent = {};

function save(place, text) {
  const all = drafts();
  if (text.trim()) all[idOf(place)] = { place, text };
  else delete all[idOf(place)];
  keep(storeKey(), all);
  listComments();
}

function rowOf(place) {
  return [...document.querySelectorAll("[data-comment]")].find((row) => row.dataset.comment === idOf(place));
}

function addRow(button, text) {
  const place = placeOf(button);
  const row = byId("comment").content.firstElementChild.cloneNode(true);
  const field = Object.assign(row.querySelector("textarea"), { value: text });
  const close = () => {
    button.focus();
    if (!field.value.trim()) row.remove();
  };
  row.dataset.comment = idOf(place);
  field.addEventListener("input", () => save(place, field.value));
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey))) close();
  });
  row.querySelector("button").addEventListener("click", () => {
    save(place, (field.value = ""));
    close();
  });
  button.closest("tr").after(row);
  return row;
}

/** Opening a gap brings more lines, and so the turn of the next comment that one hides. */
function revealHiddenComment(table) {
  for (const { place } of Object.values(drafts())) {
    if (place.removed || place.path !== table.dataset.path) continue;
    const hides = ({ dataset }) => +dataset.gap <= place.line && place.line <= +dataset.gapEnd;
    const gap = [...table.querySelectorAll("[data-gap]")].find(hides);
    if (gap) return openGap(gap, { show: Math.max(1, place.line - CONTEXT), showEnd: place.line + CONTEXT });
  }
}

/** The list has them all, even one whose line has changed since. */
export function listComments() {
  if (!byId("comment-list")) return;
  const items = Object.values(drafts()).map(({ place, text }) => {
    const item = document.createElement("li");
    const add = (tag, values) => item.appendChild(Object.assign(document.createElement(tag), values));
    add("small", { textContent: `${place.path}:${place.line}` });
    add("p", { textContent: text, className: "written" });
    add("button", { textContent: "Delete", type: "button" }).addEventListener("click", () => {
      rowOf(place)?.remove();
      save(place, "");
      byId("send-review").elements.text.focus();
    });
    return item;
  });
  byId("comment-list").replaceChildren(...items);
  Object.assign(byId("comment-count"), { textContent: items.length, hidden: !items.length });
}

document.addEventListener("lines", ({ target }) => {
  for (const { place, text } of Object.values(drafts())) {
    const button = target.querySelector(`[data-line="${place.removed ? -place.line : place.line}"]`);
    if (button && idOf(placeOf(button)) === idOf(place) && !rowOf(place)) addRow(button, text);
  }
  revealHiddenComment(target);
});

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-line]")) return;
  const place = placeOf(target);
  const row = rowOf(place) ?? addRow(target, drafts()[idOf(place)]?.text ?? "");
  row.querySelector("textarea").focus();
});

document.addEventListener("deciding", ({ detail }) => {
  sent = drafts();
  detail.decision.comments = Object.values(sent);
});

document.addEventListener("decided", ({ detail: answer }) => {
  for (const { place } of Object.values(sent)) save(place, "");
  answer.location = byId("to-run").href;
});

addEventListener("storage", listComments);
