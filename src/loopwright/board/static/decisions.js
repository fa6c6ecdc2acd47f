// Send a form as a decision. If it is refused, the reason is shown and the form stays as it is.

import { say, sync } from "./page.js";
import { send } from "./server.js";

const TOAST = 5000;
let armed, toast, clicks;

const textsIn = (form) => new Map([...form.querySelectorAll("textarea, input:not([type])")].map((field) => [field, field.value]));

/** It takes a second press, with no other in between. A double click is one press. */
function confirmed(button, said) {
  if (armed === button) return clicks < 2;
  armed = button;
  said.textContent = button.dataset.confirm;
  const disarm = () => armed === button && ((armed = null), said.replaceChildren());
  button.addEventListener("blur", disarm, { once: true });
  return false;
}

/** What was typed while the answer was on its way is not part of what was sent, so it stays. */
function conclude(form, answer, sent) {
  const typedSince = [...textsIn(form)].filter(([field, text]) => sent.get(field) !== text);
  form.reset();
  for (const [field, text] of typedSince) field.value = text;
  if (answer.location) return location.assign(answer.location);
  say("toast", answer.message);
  clearTimeout(toast);
  toast = setTimeout(say, TOAST, "toast", "");
}

document.addEventListener("click", (event) => (clicks = event.detail), true);

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!form.matches("[data-decide]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const said = form.querySelector(".said");
  if (submitter?.dataset.confirm && !confirmed(submitter, said)) return;
  armed = null;
  // A listener may add to it what the fields cannot hold.
  const decision = Object.fromEntries(new FormData(form, submitter));
  form.dispatchEvent(new CustomEvent("deciding", { bubbles: true, detail: { decision, submitter } }));
  form.ariaBusy = "true";
  const sent = textsIn(form);
  try {
    const answer = await send(form.getAttribute("action"), decision);
    // A listener may keep the form as it is.
    const decided = new CustomEvent("decided", { bubbles: true, cancelable: true, detail: answer });
    if (form.dispatchEvent(decided)) conclude(form, answer, sent);
  } catch (error) {
    said.replaceChildren(`${error.message} `, ...said.querySelectorAll("button"));
    form.dispatchEvent(new CustomEvent("refused", { bubbles: true }));
  }
  form.ariaBusy = null;
});

document.addEventListener("reset", ({ target: form }) => {
  form.querySelector(".said")?.replaceChildren();
  sync();
});

document.addEventListener("keydown", (event) => {
  const form = event.target.closest("[data-decide]");
  if (!form || event.key !== "Enter" || !event.target.matches("input, textarea")) return;
  const pressed = event.ctrlKey || event.metaKey || event.target.matches("input:not([data-field])");
  // Left alone, Enter in a field would press the first button, which may not be the one meant.
  if (pressed || event.target.matches("input")) event.preventDefault();
  const choices = event.target.closest(".actions, form").querySelectorAll("button:not([type], [hidden], [data-confirm])");
  if (pressed && choices.length === 1) form.requestSubmit(choices[0]);
});
