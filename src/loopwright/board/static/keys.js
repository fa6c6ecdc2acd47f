// The cookie lets a browser see. Deciding takes a key too, which no other port can read.

const PREFIX = "key ";
const tabs = new BroadcastChannel("access");

export function keyFor(project) {
  return localStorage.getItem(PREFIX + project) ?? localStorage.getItem(PREFIX);
}

/** Call `hear` when another tab signs in or out. */
export function onAccessChange(hear) {
  tabs.addEventListener("message", hear);
}

/** The key must be that of whoever signed in last, so a viewer's arrival drops a person's. */
function keep(project, key) {
  try {
    localStorage.removeItem(PREFIX + project);
    if (key) localStorage.setItem(PREFIX + project, key);
  } catch {
    // With storage off, this browser can only view.
  }
}

function dropAll() {
  try {
    for (const name of Object.keys(localStorage)) {
      if (name.startsWith(PREFIX)) localStorage.removeItem(name);
    }
  } catch {
    // With storage off, there are none.
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("id") !== "sign-out") return;
  event.preventDefault();
  dropAll();
  try {
    const answer = await fetch(form.action, { method: "POST", redirect: "manual" });
    if (answer.type !== "opaqueredirect") throw new Error();
  } catch {
    return form.submit(); // so that the browser shows what went wrong
  }
  tabs.postMessage("signed out");
  document.body.replaceChildren();
  location.replace("/");
});

const granted = document.querySelector("meta[name=key]");
if (granted) {
  keep(granted.dataset.project, granted.content);
  tabs.postMessage("signed in");
}

// Or going back to this page would sign in again.
const address = new URL(location.href);
if (address.searchParams.has("token") || address.searchParams.has("sign-in")) {
  address.searchParams.delete("token");
  address.searchParams.delete("sign-in");
  history.replaceState(null, "", address);
}
