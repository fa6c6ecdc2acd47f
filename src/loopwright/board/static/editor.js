// The plan's editor. Each part carries its JSON, and only the fields that were touched replace it.

import { go } from "./page.js";

const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);
const READERS = {
  text: (field) => field.value,
  name: (field) => field.value.trim(),
  amount: (field) => field.value.trim() || null,
  role: (field) => field.value.trim() || "none",
  lines: (field) => field.value.split("\n").map((line) => line.trim()).filter(Boolean),
  names: (field) => names(field.value),
  choice: (field) => (field.value.trim().toLowerCase() === "all" ? null : names(field.value)),
  // What is no number goes as it was typed, for the server to refuse.
  target: (field, { metric }) => {
    const text = field.value.trim();
    const plain = /^[-+]?\d{1,3}(,\d{3})+(\.\d+)?%?$/.test(text) ? text.replaceAll(",", "") : text;
    const number = Number(plain.replace(/(\d)%$/, "$1"));
    return { ...metric, target: !text ? null : Number.isFinite(number) ? number : text };
  },
  flag: (field) => field.checked,
  person: (field) => (field.checked ? "person" : null),
};

function read(part) {
  const item = JSON.parse(part.dataset.item);
  for (const field of part.querySelectorAll("[data-touched]")) {
    item[field.dataset.field] = READERS[field.dataset.as](field, item);
  }
  // A check that has lost its command is a critic's.
  return item.judge === "check" && !item.command ? { ...item, judge: null } : item;
}

function planOf(form) {
  const section = (name) => form.querySelector(`[data-section=${name}]`);
  const list = (name) => ({ items: [...form.querySelector(`[data-list=${name}]`).children].map(read) });
  const models = { roles: read(section("roles")), available: JSON.parse(section("roles").dataset.available) };
  const [budget, setup] = [read(section("budget")), read(section("setup"))];
  const sections = { criteria: list("criteria"), budget, setup, models, pieces: list("pieces") };
  return { ...read(section("plan")), ...read(section("about")), sections };
}

/**
 * Pieces name criteria and each other, so they follow a renaming or a removal. While two rows have
 * one id or a row has none, nothing is renamed, so each is still known by what it was called.
 */
function follow(list, removed) {
  const rows = [...list.children];
  const ids = rows.map((row) => row.querySelector("input").value.trim());
  const settled = ids.every(Boolean) && new Set(ids).size === ids.length;
  const renamed = new Map(settled ? rows.map((row, n) => [row.dataset.name, ids[n]]) : []);
  if (removed) renamed.set(removed.dataset.name, "");
  const key = list.dataset.list === "criteria" ? "criteria" : "deps";
  for (const field of list.closest("form").querySelectorAll(`[data-field=${key}]`)) {
    const now = names(field.value).map((name) => renamed.get(name) ?? name).filter(Boolean);
    if (now.join() === names(field.value).join()) continue;
    field.value = now.join(", ");
    field.dataset.touched = "";
  }
  if (settled) rows.forEach((row, n) => (row.dataset.name = ids[n]));
}

function on(type, handle) {
  document.addEventListener(type, (event) => {
    const form = event.target.closest?.("#editor");
    if (form) handle(form, event);
  });
}

on("input", (form, { target }) => (target.dataset.touched = form.dataset.edited = ""));

on("change", (form, { target }) => {
  if (target.dataset.as === "name") follow(target.closest("ol"));
});

on("click", (form, { target }) => {
  const { move, add } = target.dataset;
  if (move === undefined && add === undefined) return;
  form.dataset.edited = "";
  const [row, section] = [target.closest("li"), target.closest("section")];
  if (move === "up") row.previousElementSibling?.before(row);
  if (move === "down") row.nextElementSibling?.after(row);
  if (move === "out") {
    row.remove();
    follow(section.querySelector("ol"), row);
  }
  if (!move) section.querySelector("ol").append(section.querySelector("template").content.cloneNode(true));
  const added = !move && section.querySelector("li:last-child input");
  (added || (target.isConnected ? target : section.querySelector("[data-add]"))).focus();
});

on("deciding", (form, { detail }) => {
  if (detail.submitter?.dataset.over) form.dataset.base = detail.submitter.dataset.over;
  Object.assign(detail.decision, { do: "propose", base: +form.dataset.base, plan: planOf(form) });
});

on("refused", (form) => {
  const { latest } = form.closest(".drawer").dataset;
  const over = form.querySelector("[data-over]");
  Object.assign(over, { hidden: latest === form.dataset.base, textContent: `Save over revision ${latest}` });
  over.dataset.over = latest;
});

on("decided", async (form) => {
  await go(form.closest(".drawer").querySelector("[data-close]").href);
  scrollTo({ top: 0 });
});

on("reset", (form) => {
  delete form.dataset.edited;
  form.dataset.keep = ""; // so that the next update replaces it, rows and all
});
