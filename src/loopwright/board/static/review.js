// The full page of a change. Its files load as they come near, and then stay as they are: a newer
// version waits until the reader asks for it.

import { listComments } from "./comments.js";
import { ask } from "./server.js";
import { keep, recall } from "./stored.js";

const LARGE_FILE = 1500;
// So many lines load unasked, which lets the browser's own search find them.
const LINES_AHEAD = 20_000;
const LOADERS = 3;

const byId = (id) => document.getElementById(id);
const linkTo = (file) => byId(`to-${file.id}`);
const isOpen = (file) => !("folded" in file.dataset);
const listed = () => files.filter((file) => !file.hidden);
const seenKey = () => `seen ${place.dataset.store}`;
const near = new Set();
let place, current, room, pinned, noting;
let files = [];
let waiting = new Set();
let loaders = 0;

const nearness = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
    loadMore();
  },
  { rootMargin: "600px 0px" },
);

// The file that was gone to stays at the top while those above it load, until the reader moves.
const growth = new ResizeObserver(() => pinned?.scrollIntoView());
for (const type of ["wheel", "touchstart", "pointerdown", "keydown"]) {
  addEventListener(type, () => (pinned = null), { capture: true, passive: true });
}

async function loadChange() {
  const mine = (place = byId("review"));
  const readPath = current ? pathBeingRead() : history.state?.path;
  const fresh = document.createElement("template");
  try {
    fresh.innerHTML = await ask(mine.dataset.files);
  } catch (error) {
    return void (mine.querySelector(".empty") ?? mine).replaceChildren(error.message);
  }
  if (mine !== place) return;
  nearness.disconnect();
  near.clear();
  files = [...fresh.content.querySelectorAll(".file")];
  waiting = new Set(files);
  room = LINES_AHEAD;
  for (const file of files) {
    const rows = file.dataset.size > LARGE_FILE ? 2 : +file.dataset.size + 7;
    file.style.setProperty("--height", `${20 * rows}px`);
  }
  place.replaceChildren(fresh.content);
  lineUpTotals();
  growth.disconnect();
  growth.observe(place);
  const seen = recall(seenKey(), {});
  for (const file of files) {
    if (seen[file.dataset.path] === file.dataset.content) showAsSeen(file, true);
    nearness.observe(file);
  }
  countSeen();
  listComments();
  noticeNewer();
  const named = files.find((file) => (readPath ? file.dataset.path === readPath : `#${file.id}` === location.hash));
  if (named) goTo(named);
  else makeCurrent(files[0]);
  loadMore();
}

/** Another layout, a newer version and a reload all open at this file. The first needs no jump. */
function pathBeingRead() {
  return current === files[0] ? null : current.dataset.path;
}

function lineUpTotals() {
  const widest = place.querySelector(".tree > summary del");
  if (widest) byId("tree").style.setProperty("--removed", `${widest.textContent.length + 1}ch`);
}

function nextToLoad() {
  const wanted = (file) => waiting.has(file) && isOpen(file);
  if (current && wanted(current)) return current;
  // Those that nobody is waiting for come one at a time.
  return [...near].find(wanted) ?? (room > 0 && loaders === 1 ? [...waiting].find(wanted) : undefined);
}

async function loadMore() {
  if (loaders === LOADERS) return;
  loaders++;
  for (let file; (file = nextToLoad()); ) {
    waiting.delete(file);
    if (file.dataset.size > LARGE_FILE) offer(file, `Show its ${(+file.dataset.size).toLocaleString("en")} lines`);
    else await loadFile(file);
  }
  loaders--;
}

function offer(file, label, reason = "") {
  const line = document.createElement("p");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  button.addEventListener("click", () => (file.focus({ preventScroll: true }), loadFile(file)));
  line.append(reason, " ", button);
  file.lastElementChild.replaceChildren(line);
}

async function loadFile(file) {
  const body = file.lastElementChild;
  room -= +file.dataset.size + 7;
  try {
    body.innerHTML = await ask(`${file.dataset.source}&layout=${place.dataset.layout}`);
  } catch (error) {
    return offer(file, "Try again", error.message);
  }
  body.querySelector("table")?.dispatchEvent(new CustomEvent("lines", { bubbles: true }));
}

function noticeNewer() {
  const shown = place.firstElementChild?.dataset.version;
  const isOld = Boolean(shown) && shown !== byId("latest").dataset.version;
  byId("moved").hidden = !isOld || !files.length;
  return isOld;
}

function showAsFolded(file, folded) {
  file.toggleAttribute("data-folded", folded);
  file.querySelector(".fold").ariaExpanded = !folded;
}

function fold(file, folded) {
  // The reader stays at the file's name, which was stuck to the top.
  if (folded && file.firstElementChild.offsetTop > file.offsetTop + 2) file.scrollIntoView();
  showAsFolded(file, folded);
  if (!folded) loadMore();
}

function showAsSeen(file, isSeen) {
  file.querySelector("[type=checkbox]").checked = isSeen;
  showAsFolded(file, isSeen);
  linkTo(file).toggleAttribute("data-seen", isSeen);
}

/** It holds for this content only, so a file that changes is to be seen again. */
function markSeen(file, isSeen) {
  const seen = recall(seenKey(), {});
  if (isSeen) seen[file.dataset.path] = file.dataset.content;
  else delete seen[file.dataset.path];
  keep(seenKey(), seen);
  fold(file, isSeen);
  showAsSeen(file, isSeen);
  countSeen();
}

function countSeen() {
  const seen = place.querySelectorAll("[data-seen]").length;
  byId("seen").textContent = files.length ? `${seen} of ${files.length} seen` : "";
}

function makeCurrent(file) {
  if (!file || file === current) return;
  if (current?.isConnected) Object.assign(linkTo(current), { ariaCurrent: null, tabIndex: -1 });
  current = file;
  // Browsers limit how often the history may be written.
  clearTimeout(noting);
  noting = setTimeout(() => history.replaceState({ path: pathBeingRead() }, ""), 100);
  const link = Object.assign(linkTo(file), { ariaCurrent: "true", tabIndex: 0 });
  const tree = link.closest("nav");
  const [own, all] = [link.getBoundingClientRect(), tree.getBoundingClientRect()];
  if (own.height && (own.top < all.top || own.bottom > all.bottom)) tree.scrollTop += own.top - all.top - all.height / 2;
}

function goTo(file) {
  if (!file) return;
  makeCurrent(file);
  file.focus({ preventScroll: true });
  file.scrollIntoView();
  pinned = file;
  loadMore();
}

function neighbour(step) {
  const all = listed();
  return all[all.indexOf(current) + step];
}

function filter(text) {
  const words = text.toLowerCase().split(/\s+/);
  for (const file of files) {
    file.hidden = !words.every((word) => file.dataset.path.toLowerCase().includes(word));
    linkTo(file).parentElement.hidden = file.hidden;
  }
  for (const folder of place.querySelectorAll(".tree li:has(> details)")) {
    folder.hidden = !folder.querySelector("li:not([hidden]) > a");
  }
  byId("no-match").hidden = listed().length > 0;
  makeCurrent(listed()[0]);
}

/** The current file is the one that has the focus, while that is in view, or else the topmost. */
function followScroll() {
  const top = Math.max(0, byId("toolbar").getBoundingClientRect().bottom) + 8;
  const inView = (file) => {
    const box = file.getBoundingClientRect();
    return box.bottom > top && box.top < innerHeight;
  };
  const focused = document.activeElement.closest(".file");
  makeCurrent(focused && inView(focused) ? focused : files.find((file) => near.has(file) && inView(file)));
}

const KEYS = {
  j: () => goTo(neighbour(1)),
  k: () => goTo(neighbour(-1)),
  v: () => {
    const isSeen = !current.querySelector("[type=checkbox]").checked;
    markSeen(current, isSeen);
    goTo((isSeen && neighbour(1)) || current);
  },
  "/": () => ((byId("tree").open = true), byId("file-filter").focus()),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.firstElementChild.focus();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !current) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (target.id === "file-filter" && key === "Enter") goTo(listed()[0]);
  if (target.matches("textarea, input:not([type=checkbox])")) return;
  if (step && target.closest(".tree nav")) {
    const stops = [...target.closest("nav").querySelectorAll("a, summary")].filter((one) => one.checkVisibility());
    stops[stops.indexOf(target) + step]?.focus();
  } else if (Object.hasOwn(KEYS, key)) KEYS[key]();
  else return;
  event.preventDefault();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = event.composedPath().includes(menu);
  const file = target.closest(".file");
  const link = target.closest(".tree a");
  if (target.matches(".fold")) fold(file, isOpen(file));
  if (target.matches(".file [type=checkbox]")) markSeen(file, target.checked);
  if (target.closest("#moved")) loadChange();
  if (target.matches("#unified, #split")) keep("layout", { isSplit: target.id === "split" });
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    const named = byId(link.hash.slice(1));
    fold(named, false);
    goTo(named);
  }
});

document.addEventListener("input", ({ target }) => target.id === "file-filter" && filter(target.value));
document.addEventListener("focusin", ({ target }) => makeCurrent(target.closest(".file")));
addEventListener("scroll", followScroll, { passive: true });

// An update of the page puts in a new place if the address has changed, and names the latest version.
new MutationObserver(() => {
  if (byId("review") !== place || (noticeNewer() && !files.length)) loadChange();
}).observe(byId("main"), { childList: true, subtree: true, attributeFilter: ["data-version"] });
history.scrollRestoration = "manual";
// The layout that was last chosen holds for every review, on a screen that is wide enough.
const split = byId("split");
if (recall("layout", {}).isSplit && !split.ariaCurrent && split.checkVisibility()) location.replace(split.href + location.hash);
else loadChange();
