// Files that are pasted, dropped or chosen. They wait in a field of their form, and are posted with it.

import { toast } from "./notices.js";
import { words } from "./words.js";

const LARGEST_UPLOAD = 10 * 1024 * 1024;
const waiting = new WeakMap(); // each box's files, as { name, size, data, chip }
const reading = new Set(); // the boxes whose files have yet to arrive
const filesOf = (box) => waiting.get(box) ?? [];
const boxFor = (target) => target.closest?.("form")?.querySelector(".attach") ?? document.querySelector(".attach");
const hasFiles = (event) => event.dataTransfer?.types.includes("Files");

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

// The security policy allows no picture that the board has not served, so a preview is drawn.
async function chipOf(file) {
  const chip = Object.assign(document.createElement("button"), { type: "button", className: "tag chip" });
  chip.append(`${file.name} ×`);
  const picture = await createImageBitmap(file, { resizeHeight: 64 }).catch(() => null);
  if (picture) {
    const canvas = Object.assign(document.createElement("canvas"), { width: picture.width, height: picture.height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    chip.prepend(canvas);
  }
  return chip;
}

function hold(box, files) {
  waiting.set(box, files);
  box.querySelector("[name=attach]").value = files.length ? JSON.stringify(files.map(({ name, data }) => ({ name, data }))) : "";
  box.querySelector(".chips").replaceChildren(...files.map((file) => file.chip));
}

async function add(box, files) {
  const form = box.closest("form");
  if ([...filesOf(box), ...files].reduce((sum, file) => sum + file.size, 0) > LARGEST_UPLOAD) return toast({ error: words.too_much });
  reading.add(box);
  const read = async (file) => ({ name: file.name, size: file.size, data: await encoded(file), chip: await chipOf(file) });
  const added = await Promise.all(files.map(read)).catch(() => null);
  reading.delete(box);
  if (!added) return toast({ error: words.unread });
  hold(box, [...filesOf(box), ...added]);
  if ("atOnce" in form.dataset) form.requestSubmit();
}

export function enhanceAttachments() {
  document.addEventListener("paste", (event) => {
    const [box, { files, types }] = [boxFor(event.target), event.clipboardData];
    // A spreadsheet's cells come with a picture of themselves.
    if (!box || !files.length || (types.includes("text/plain") && event.target.matches?.("input, textarea"))) return;
    event.preventDefault();
    add(box, [...files]);
  });
  document.addEventListener("dragover", (event) => hasFiles(event) && boxFor(event.target) && event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event) || !boxFor(event.target)) return;
    event.preventDefault();
    add(boxFor(event.target), [...event.dataTransfer.files]);
  });
  document.addEventListener("change", async ({ target }) => {
    if (!target.matches(".attach [type=file]")) return;
    await add(target.closest(".attach"), [...target.files]);
    target.value = "";
  });
  document.addEventListener("click", ({ target }) => {
    const box = target.closest(".attach");
    if (target.closest(".attach [data-choose]")) box.querySelector("[type=file]").click();
    else if (target.closest(".chip")) hold(box, filesOf(box).filter((file) => !file.chip.contains(target)));
  });
  document.addEventListener("reset", ({ target }) => target.querySelectorAll(".attach").forEach((box) => hold(box, [])));
  document.addEventListener("submit", (event) => {
    if (!reading.has(event.target.querySelector(".attach"))) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
