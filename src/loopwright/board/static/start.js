// The page that starts a run. A brief is for the form as it was, so any change takes it away.

import { loadAgain } from "./loading.js";

const byId = (id) => document.getElementById(id);
const dropBrief = () => byId("brief")?.replaceChildren();
let isEditedSinceAsking = false;

document.addEventListener("input", () => {
  isEditedSinceAsking = true;
  dropBrief();
});

document.addEventListener("refused", dropBrief);

document.addEventListener("deciding", ({ detail }) => {
  isEditedSinceAsking = false;
  detail.decision.do ??= "brief";
});

document.addEventListener("decided", (event) => {
  const { html } = event.detail;
  if (!html) return dropBrief(), loadAgain(byId("offer"));
  event.preventDefault();
  event.target.querySelector(".said").replaceChildren();
  if (isEditedSinceAsking) return;
  byId("brief").innerHTML = html;
  byId("brief").firstElementChild.focus();
});

document.addEventListener("loaded", () => {
  byId("queue").replaceChildren(byId("queue-card").content.cloneNode(true));
  if (location.hash === "#queue") byId("queue").querySelector("button")?.focus();
});
