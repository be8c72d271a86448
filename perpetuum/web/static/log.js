// A Story's log: a turn's entries come when it is opened, and again whenever it has grown.

import { morph } from "./morph.js";

const loaded = new WeakMap();

async function load(turn) {
  const { source } = turn.dataset;
  if (!turn.open || loaded.get(turn) === source) return;
  loaded.set(turn, source);
  const response = await fetch(source).catch(() => null);
  if (!response?.ok) return void loaded.delete(turn);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".deeds");
  if (loaded.get(turn) === source) morph(turn.querySelector(".deeds"), fresh);
}

export function enhanceLog() {
  const onChange = (changes) => changes.forEach(({ target }) => target.matches(".turn[data-source]") && load(target));
  new MutationObserver(onChange).observe(document.getElementById("main"), { subtree: true, attributeFilter: ["open", "data-source"] });
  document.querySelectorAll(".turn[data-source]").forEach(load);
}
