// Requests to the server. A refusal becomes an Error that holds its reason.

import { keyFor } from "./keys.js";

const isHosted = document.querySelector("meta[name=build][data-hosted]");
export const NOT_ANSWERING = `The board's server is not answering.${isHosted ? "" : " `loop board` starts it again."}`;
// What a proxy answers when the server behind it is down.
const GATEWAY_ERRORS = [502, 503, 504];

export async function ask(url, options = { signal: AbortSignal.timeout(30_000) }) {
  const response = await fetch(url, options).catch(unanswered);
  if (response.ok) return response.text().catch(unanswered);
  const refusal = await response.json().catch(() => null);
  if (!refusal?.error && GATEWAY_ERRORS.includes(response.status)) unanswered();
  const reason = refusal?.error ?? `the server answered with error ${response.status}.`;
  const message = reason.charAt(0).toUpperCase() + reason.slice(1);
  throw Object.assign(new Error(message), { status: response.status });
}

function unanswered() {
  document.dispatchEvent(new Event("unanswered"));
  throw new Error(NOT_ANSWERING);
}

export async function send(url, decision) {
  const project = document.getElementById("page").dataset.follows.split("/")[0];
  const key = keyFor(project);
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const body = JSON.stringify(decision, (_, value) => value?.toWellFormed?.() ?? value);
  return JSON.parse(await ask(url, { method: "POST", headers, body }));
}
