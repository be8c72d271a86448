// The places that both this form and someone else have changed, each with a choice of what stays.

import { words } from "./words.js";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function choicesOf(form) {
  return Object.fromEntries([...form.querySelectorAll(".overlaps :checked")].map(({ name, value }) => [name, value]));
}

export function showOverlaps(form, overlaps = []) {
  const place = form.querySelector(".overlaps");
  // The server names only those that are still undecided.
  for (const old of place?.querySelectorAll("fieldset") ?? []) {
    if (!overlaps.length || !old.querySelector(":checked")) old.remove();
  }
  for (const overlap of overlaps) {
    const side = (value) => {
      const text = value === "both" ? [] : [element("pre", {}, overlap[value].trimEnd() || words.nothing)];
      const radio = element("input", { type: "radio", name: overlap.id, value });
      return element("div", { className: value }, element("label", {}, radio, words[value]), ...text);
    };
    const sides = ["mine", "theirs", ...(overlap.can_keep_both ? ["both"] : [])].map(side);
    place.append(element("fieldset", {}, element("legend", {}, overlap.label), ...sides));
  }
}
