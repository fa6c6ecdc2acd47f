// Keep the page equal to what the server has for its address.

import { localise, tick } from "./clock.js";
import { onAccessChange } from "./keys.js";
import { load } from "./loading.js";
import { holdsTyping, isAnythingTyped, morph } from "./morph.js";
import { ask, NOT_ANSWERING } from "./server.js";

const RETRY = 2000;
const page = document.getElementById("page");
const isFleet = !page.dataset.follows;
let shown = location.href;
let running = null;
let due = false;
let hurry = () => {};
let ageing, opener, retry;
const revealedTabs = new WeakMap();

export function say(id, text) {
  const place = document.getElementById(id);
  if (place.textContent !== text) place.textContent = text;
}

/** However often it is called, one request is in flight, and the last one starts after the call. */
export function sync({ outdated = false } = {}) {
  if (outdated && !isAnythingTyped()) location.reload();
  due = true;
  running ??= catchUp().finally(() => (running = null));
  return running;
}

export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  hurry();
  return sync();
}

async function catchUp() {
  while (due && page.isConnected) {
    due = false;
    const address = location.href;
    const began = performance.now();
    try {
      const fresh = new DOMParser().parseFromString(await ask(address), "text/html");
      if (address === location.href) show(fresh);
      say("trouble", "");
      withdrawNotAnswering();
    } catch (error) {
      if (error.status === 401 || (error.status === 404 && !isAnythingTyped())) leave();
      else say("trouble", error.message);
    }
    // In a flood of events, leave the processor to the agents.
    const rest = document.hidden ? 1000 : isFleet ? 250 : (performance.now() - began) / 2;
    if (due && shown === location.href) {
      await new Promise((wake) => setTimeout((hurry = wake), rest));
    }
  }
}

/** What this browser may no longer see, or what is gone, gives way to the server's page on why. */
function leave() {
  document.title = "Loopwright";
  page.remove();
  location.reload();
}

/** A form says so too, if it was sent while the server was away. */
function withdrawNotAnswering() {
  for (const { firstChild: text } of page.querySelectorAll(".said")) {
    if (text?.nodeValue?.startsWith(NOT_ANSWERING)) text.nodeValue = "The server was away, and is back. Try again. ";
  }
}

function show(fresh) {
  const [before, now] = [new URL(shown), new URL(location.href)];
  const navigated = before.href !== now.href;
  const [drawer, cards] = [page.querySelector(".drawer"), cardsShown()];
  const inCard = document.activeElement.closest("#needs");
  localise(fresh);
  morph(page, fresh.getElementById("page"), { navigated });
  document.title = fresh.title;
  shown = now.href;
  if (navigated) arrive(drawer, before.searchParams.get("page") !== now.searchParams.get("page"));
  else if (cards !== cardsShown()) steadyCards();
  if (inCard && document.activeElement === document.body) inCard.focus({ preventScroll: true });
  settle();
}

function settle() {
  tick();
  load();
  revealChosenTabs();
  clearTimeout(ageing);
  if (page.dataset.ages) ageing = setTimeout(sync, page.dataset.ages * 1000);
}

/** Once for each choice, so that an update leaves alone a row that the reader has scrolled. */
function revealChosenTabs() {
  for (const tab of page.querySelectorAll(".tabs > [aria-current]")) {
    const row = tab.parentElement;
    if (revealedTabs.get(row) === tab.href) continue;
    revealedTabs.set(row, tab.href);
    const [inner, outer] = [tab.getBoundingClientRect(), row.getBoundingClientRect()];
    if (inner.left >= outer.left && inner.right <= outer.right) continue;
    row.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}

function arrive(lastDrawer, turnedPage) {
  const drawer = page.querySelector(".drawer");
  if (drawer && drawer !== lastDrawer) drawer.focus({ preventScroll: true });
  if (lastDrawer && !drawer) opener?.focus({ preventScroll: true });
  drawer?.querySelector("[data-chosen]")?.scrollIntoView();
  if (turnedPage) (page.querySelector("#views") ?? page).scrollIntoView();
}

function cardsShown() {
  return [...page.querySelectorAll("#needs > *")].map((card) => card.id).join();
}

/** A click that was meant for one decision must not land on another that just took its place. */
function steadyCards() {
  page.querySelector("#needs")?.animate({ pointerEvents: ["none", "none"] }, 500);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  const modified = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || modified || link.hasAttribute("target") || isFleet) return;
  // A link in an SVG has no `href` or `pathname` of the usual kind.
  const address = new URL(link.getAttribute("href"), location.href);
  if (address.hash || address.pathname !== location.pathname) return;
  event.preventDefault();
  if (!link.closest(".drawer")) opener = link;
  go(address.href);
});

document.addEventListener("keydown", (event) => {
  const form = event.target.closest("form");
  const busy = event.isComposing || (form && holdsTyping(form) && event.target.matches("input, textarea"));
  if (event.key === "Escape" && !busy && !event.defaultPrevented) page.querySelector("[data-close]")?.click();
});

const filters = (event) => {
  if (!event.target.closest("#filters")) return;
  if (event.type === "submit") event.preventDefault();
  const chosen = [...new FormData(event.target.closest("form"))].filter(([, value]) => value);
  go(`${location.pathname}?${new URLSearchParams(chosen)}`, { replace: true });
};
document.addEventListener("input", filters);
document.addEventListener("submit", filters);
addEventListener("popstate", () => sync());
addEventListener("beforeunload", (event) => page.isConnected && isAnythingTyped() && event.preventDefault());
onAccessChange(() => (hurry(), sync()));
// The stream of news may never have broken, and then nothing else would ask again.
document.addEventListener("unanswered", () => {
  clearTimeout(retry);
  retry = setTimeout(sync, RETRY);
});
document.addEventListener("visibilitychange", () => document.hidden || (hurry(), sync()));

const bar = document.getElementById("bar");
if (bar) {
  // The grid's head sticks just below it.
  const measure = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
  new ResizeObserver(measure).observe(bar);
}
localise(document);
arrive(null, false);
settle();
