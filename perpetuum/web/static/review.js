// A Story's diff: colours and folded files as they come into view, comments on lines, and the keys.

const LINE = ".lines > div:not(.hunk)";
const diff = () => document.querySelector(".diff");
const boxes = () => [...document.querySelectorAll(".lines > textarea")];
const linesOf = (file) => [...file.querySelectorAll(".lines > div")];
// Comments outlast a reload, for as long as the change is the same.
const draftKey = () => `comments ${location.pathname} ${diff().id}`;

async function load(file) {
  if (!file.open || !("lazy" in file.dataset)) return;
  delete file.dataset.lazy;
  const response = await fetch(`${diff().dataset.source}&file=${file.dataset.number}`).catch(() => null);
  if (!response?.ok) return void (file.dataset.lazy = "");
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
  const [lines, coloured] = [linesOf(file), linesOf(fresh)];
  if (!lines.length) file.querySelector(".lines").replaceWith(...fresh.children);
  else lines.forEach((line, index) => line.replaceChildren(...coloured[index].childNodes));
}

function boxAt(line) {
  if (line.nextElementSibling?.matches("textarea")) return line.nextElementSibling;
  const box = document.createElement("textarea");
  box.ariaLabel = box.placeholder = diff().dataset.onLine;
  line.after(box);
  return box;
}

function gather() {
  const notes = boxes().filter((box) => box.value.trim()).map((box) => {
    const [line, file] = [box.previousElementSibling, box.closest(".file")];
    const place = `${file.dataset.name}:${line.dataset.n}${line.matches(".minus") ? ` (${diff().dataset.removed})` : ""}`;
    const quoted = `${place}\n> ${line.textContent.trim().slice(0, 200)}\n${box.value}`;
    return { file: file.dataset.number, line: linesOf(file).indexOf(line), text: box.value, quoted };
  });
  document.getElementById("line-comments").value = notes.map((note) => note.quoted).join("\n\n");
  document.getElementById("comment-count").textContent = notes.length ? ` (${notes.length})` : "";
  if (notes.length) localStorage.setItem(draftKey(), JSON.stringify(notes));
  else localStorage.removeItem(draftKey());
}

async function restore() {
  const notes = JSON.parse(localStorage.getItem(draftKey())) ?? [];
  for (const note of notes) {
    const file = diff().querySelector(`[data-number="${note.file}"]`);
    file.open = true;
    if (!linesOf(file).length) await load(file);
    const line = linesOf(file)[note.line];
    if (line) boxAt(line).value = note.text;
  }
  gather();
}

function comment(line) {
  if (line?.matches(LINE) && document.getElementById("reopen")) boxAt(line).focus();
}

function go(target) {
  if (!target) return;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  (target.matches("summary") ? target.parentElement : target).scrollIntoView({ block: target.matches("summary") ? "start" : "nearest" });
}

function step(selector, forward) {
  const here = document.activeElement.closest(".diff *");
  const all = [...diff().querySelectorAll(selector)];
  const lies = (side) => (each) => here.compareDocumentPosition(each) & side;
  if (!here) return go(all.find((each) => each.getBoundingClientRect().top >= 0));
  go(forward ? all.find(lies(Node.DOCUMENT_POSITION_FOLLOWING)) : all.findLast(lies(Node.DOCUMENT_POSITION_PRECEDING)));
}

const KEYS = {
  j: () => step(`[open] > ${LINE}`, true),
  k: () => step(`[open] > ${LINE}`, false),
  n: () => step("summary", true),
  p: () => step("summary", false),
  c: () => comment(document.activeElement),
};

function onKey(event) {
  const { target, key } = event;
  if (!diff() || event.isComposing) return;
  const isFinished = key === "Escape" || (key === "Enter" && (event.ctrlKey || event.metaKey));
  if (target.matches(".lines > textarea") && isFinished) return go(target.previousElementSibling);
  if (target.matches("#replies textarea") && key === "Escape") return target.blur();
  if (!KEYS[key] || event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  KEYS[key]();
}

export function enhanceReview() {
  const watcher = new IntersectionObserver((entries) => entries.forEach((each) => each.isIntersecting && load(each.target)), { rootMargin: "600px" });
  let known;
  const adopt = () => {
    if (diff() === known || !(known = diff())) return;
    watcher.disconnect();
    known.querySelectorAll("[data-lazy]").forEach((file) => watcher.observe(file));
    if (document.getElementById("reopen")) restore();
  };
  if (!document.querySelector("#story, #task")) return;
  adopt();
  new MutationObserver(adopt).observe(document.getElementById("main"), { childList: true, subtree: true });
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", (event) => getSelection().isCollapsed && comment(event.target.closest(LINE)));
  document.addEventListener("input", (event) => event.target.matches(".lines > textarea") && gather());
  document.addEventListener("focusout", ({ target }) => {
    // Later, so that the line under a click does not move before the click has landed.
    if (target.matches(".lines > textarea")) setTimeout(() => target.value.trim() || target === document.activeElement || target.remove(), 300);
  });
  document.addEventListener("toggle", ({ target }) => {
    if (target.matches(".file") && !linesOf(target).length) load(target);
    if (target.id !== "reverting" || !target.open) return;
    target.querySelector("textarea").focus();
    target.scrollIntoView({ block: "nearest" });
  }, { capture: true });
  document.addEventListener("reset", (event) => {
    if (event.target.id !== "reopen") return;
    boxes().forEach((box) => box.remove());
    gather();
  });
  document.addEventListener("submit", (event) => {
    const replies = event.target.closest("#replies");
    const unsent = replies && (document.getElementById("line-comments").value || replies.querySelector("[name=attach]")?.value);
    if (!unsent || event.target.id === "reopen" || confirm(replies.dataset.unsent)) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
