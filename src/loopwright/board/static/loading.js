// Diffs and logs are large, so they are fetched only once they can be seen.

import { morphChildren } from "./morph.js";
import { ask } from "./server.js";

const LOG_POLL = 400;
const LOG_CHARACTERS = 400_000;
const loaded = new WeakMap();
const logs = new WeakMap();

export function load() {
  for (const place of document.querySelectorAll("[data-src], [data-log]")) {
    if (place.closest("details:not([open])")) continue;
    if (place.dataset.src) loadPart(place);
    else loadLog(place);
  }
}

export function loadAgain(place) {
  loaded.delete(place);
  loadPart(place);
}

async function loadPart(place) {
  const { src } = place.dataset;
  if (loaded.get(place) === src) return;
  loaded.set(place, src);
  const fresh = document.createElement("template");
  try {
    fresh.innerHTML = await ask(src);
  } catch (error) {
    loaded.delete(place);
    if (!place.querySelector("table")) place.textContent = error.message;
    return;
  }
  if (place.dataset.src !== src) return;
  morphChildren(place, fresh.content);
  place.dispatchEvent(new CustomEvent("loaded", { bubbles: true }));
  load();
}

async function loadLog(place) {
  if (!logs.has(place)) logs.set(place, { offset: 0 });
  const log = logs.get(place);
  if (log.busy || log.whole) return;
  const live = "live" in place.dataset;
  log.busy = true;
  try {
    const more = JSON.parse(await ask(`${place.dataset.log}?offset=${log.offset}`));
    append(place, (more.skipped ? `\n[${more.skipped.toLocaleString()} bytes left out]\n` : "") + more.text);
    place.removeAttribute("title");
    Object.assign(log, { offset: more.offset, whole: !live });
  } catch (error) {
    if (!log.offset) place.title = error.message;
  }
  // Once more after it ends, for its last words.
  if (live) setTimeout(() => ((log.busy = false), load()), document.hidden ? 5000 : LOG_POLL);
  else log.busy = false;
}

/** It follows the end only for a reader who is at the end. */
function append(place, text) {
  if (!text) return;
  const following = place.scrollHeight - place.scrollTop - place.clientHeight < 24;
  place.append(text);
  if (!following) return;
  while (place.childNodes.length > 1 && place.textContent.length > LOG_CHARACTERS) place.firstChild.remove();
  place.scrollTop = place.scrollHeight;
}

document.addEventListener("toggle", load, true);
