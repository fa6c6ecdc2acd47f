"""The review page of a change to 500 files: how soon it can be read, and how fast it moves."""

import json
import shutil
import statistics
import sys

from harness import LOOP, SCALE, Scratch, medians, scratch, verdict
from playwright.sync_api import Page, sync_playwright

FILES, LINES, STEPS = 500 * SCALE, 200, 20
# Resolves in the task after the frame that shows the current file's lines.
PAINTED = """() => new Promise(done => {
  const look = () => {
    const link = document.querySelector(".tree [aria-current]");
    if (link && document.querySelector(`${link.hash} table`)) setTimeout(done);
    else requestAnimationFrame(look);
  };
  requestAnimationFrame(look);
}).then(() => performance.now())"""
JUMP = """n => {
  const links = document.querySelectorAll(".tree a");
  const began = performance.now();
  links[links.length - 1 - 7 * n].click();
  return began;
}"""


def wide_change(project: Scratch) -> None:
    """Each file has four edited lines, far apart."""
    source = "".join(f"def step_{n}(x):\n    return x + {n}\n" for n in range(LINES // 2))
    project.commit({f"pkg{n % 20}/module_{n}.py": f"# {n}\n{source}" for n in range(FILES)})
    edit = "find . -name '*.py' | xargs sed -i -E 's/x \\+ (10|35|60|85)$/x * \\1/'"
    project.call(LOOP, "edit all", "--agent-cmd", edit, "--check", "true", "--prove", "off")


def time_to_read(page: Page, url: str) -> float:
    page.goto(url, wait_until="commit")
    return float(page.evaluate(PAINTED))


def time_to_jump(page: Page, n: int) -> float:
    began = page.evaluate(JUMP, n)
    return float(page.evaluate(PAINTED) - began)


def main() -> bool:
    with scratch() as project, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        wide_change(project)
        [python] = medians(9, lambda: project.call(sys.executable, "-c", "pass"))
        try:
            opened = []
            for _ in range(5):  # each time on a server that has never seen the change
                page.goto("about:blank")
                project.call(LOOP, "board", "--stop")
                url = json.loads(project.call(LOOP, "board", "--no-open", "--json"))["url"]
                opened.append(time_to_read(page, url.replace("?", "/review?")))
            jumps = [time_to_jump(page, n) for n in range(STEPS)]
        finally:
            project.call(LOOP, "board", "--stop")
    cold = statistics.median(opened)
    jump = statistics.median(jumps)
    more = f"{cold / 1000 / python:.1f}x python -c pass; to a far file {jump:.0f} ms"
    return verdict(f"the review of {FILES} files, ready to read", cold, 1000, " ms", more)


if __name__ == "__main__":
    sys.exit(not main())
