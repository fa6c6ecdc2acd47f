// Make one tree equal to another by changing as little as possible, and lose nothing typed.
//
// Elements are matched by id, or else by tag and class. These attributes change that:
//   data-keep           left alone while its value is the same, or while it holds typing
//   data-src, data-log  its children are loaded by script
//   data-own            made by script, so the server does not know of it

const parked = new Map();
// Each `details` that the server last sent open, whatever the reader has done with it since.
const sentOpen = new WeakSet();
noteOpen(document.body);

export function holdsTyping(node) {
  if (!(node instanceof Element)) return false;
  const forms = node.matches("[data-decide]") ? [node] : node.querySelectorAll("[data-decide]");
  const typed = (field) => field.value.trim() && field.value !== field.defaultValue;
  return [...forms].some(
    (form) => "edited" in form.dataset || [...form.querySelectorAll("[name]:is(textarea, input)")].some(typed),
  );
}

export function isAnythingTyped() {
  return holdsTyping(document.body) || [...parked.values()].some(holdsTyping);
}

export function morph(old, fresh, how = {}) {
  // A template's content is not among its children, so any two would count as equal.
  if (old instanceof HTMLTemplateElement) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return noteOpen(old);
  if (!(old instanceof Element)) return void (old.nodeValue = fresh.nodeValue);
  if ("keep" in old.dataset) {
    if (old.dataset.keep !== fresh.dataset.keep && !holdsTyping(old)) {
      old.replaceWith(fresh);
      noteOpen(fresh);
    }
    return;
  }
  if (old.matches("details")) followOpen(old, fresh);
  const theirs = (name) => name !== "aria-busy" && !(name === "open" && old.matches("details"));
  for (const name of old.getAttributeNames().filter(theirs)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (theirs(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (!old.matches("textarea, [data-src], [data-log]")) morphChildren(old, fresh, how);
}

export function morphChildren(old, fresh, how = {}) {
  const waiting = new Map();
  for (const node of old.childNodes) {
    if (!waiting.has(keyOf(node))) waiting.set(keyOf(node), []);
    waiting.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [waiting.get(keyOf(node))?.shift(), node]);
  const staying = new Set([...waiting.values()].flat().filter((node) => stays(node, how)));
  let next = old.firstChild;
  for (const [ours, theirs] of pairs) {
    // Moving an element would take its focus and scroll, so blanks make way for it.
    while (next && next !== ours && (staying.has(next) || (ours instanceof Element && next instanceof Text))) {
      next = next.nextSibling;
    }
    if (next && next === ours) next = next.nextSibling;
    else old.insertBefore(ours ?? theirs, next);
    if (ours) morph(ours, theirs, how);
    else {
      noteOpen(theirs);
      unpark(theirs);
    }
  }
}

function noteOpen(node) {
  if (!(node instanceof Element)) return;
  if (node.matches("details[open]")) sentOpen.add(node);
  for (const details of node.querySelectorAll("details[open]")) sentOpen.add(details);
}

/** It opens when the server first wants it open, as when a check fails. Only the reader closes it. */
function followOpen(old, fresh) {
  if (!fresh.open) return void sentOpen.delete(old);
  if (!sentOpen.has(old)) old.open = true;
  sentOpen.add(old);
}

function keyOf(node) {
  return node instanceof Element ? node.id || `${node.nodeName} ${node.getAttribute("class")}` : node.nodeName;
}

/** What the server no longer has is removed, unless someone has typed in it. */
function stays(node, { navigated }) {
  if (node.dataset && "own" in node.dataset) return true;
  if (!holdsTyping(node)) return node.remove();
  if (navigated && node.id && !("gone" in node.dataset)) {
    parked.set(node.id, node);
    return node.remove();
  }
  if (!("gone" in node.dataset)) {
    node.dataset.gone = "";
    for (const said of node.querySelectorAll(".said")) {
      if (!holdsTyping(said.closest("form") ?? node)) continue;
      const discard = Object.assign(document.createElement("button"), { type: "reset", textContent: "Discard it" });
      said.replaceChildren("This has changed since you began to type. Your text is kept. ", discard);
    }
  }
  return true;
}

function unpark(inserted) {
  for (const [id, node] of parked) {
    const twin = inserted.id === id ? inserted : inserted.querySelector?.(`#${CSS.escape(id)}`);
    if (!twin) continue;
    parked.delete(id);
    twin.replaceWith(node);
    morph(node, twin, { navigated: true });
  }
}
