// A page shows before its modules have arrived. What is done in between is held here, and given to
// them once they listen. This is no module, so that it runs before there is anything to press.
{
  const early = new AbortController();
  const hear = (type, listener) => document.addEventListener(type, listener, { signal: early.signal });
  // Only the page that signs a browser in has its key, so it must not be left before that is kept.
  const controls = document.querySelector("meta[name=key]") ? "button, a" : "button";
  const edited = new Set();
  let pressed;

  hear("input", ({ target }) => edited.add(target));

  hear("click", (event) => {
    const control = event.target.closest(controls);
    if (!control || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    pressed = control;
  });

  // Left alone, Enter in a field would press the first button, which may not be the one meant.
  hear("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-decide] input")) event.preventDefault();
  });

  // Every module has run by then.
  hear("DOMContentLoaded", () => {
    early.abort();
    for (const field of edited) {
      for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
    }
    pressed?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  });
}
