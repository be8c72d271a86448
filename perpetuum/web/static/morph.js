// Brings the page up to date in place, so that focus, scrolling, selection and typing all survive.

import { baseOf, isDraft, isEdited, isList, resetList, setBase } from "./fields.js";
import { awaitsReply } from "./session.js";
import { words } from "./words.js";

const FIELD = "form[method=post] :is(input, textarea, select, fieldset[data-base])";
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const keyOf = (node) => `${node.nodeName} ${isElement(node) ? node.getAttribute(node.matches("option") ? "value" : "id") : ""}`;
// A screen holds only its last lines, so it would slide from under a reader. Its scrolling counts up from the end.
const isScrolledBack = (node) => node.matches(".screen") && node.scrollTop < -8;
const formsIn = (node) => (isElement(node) ? [node, ...node.querySelectorAll("form")].filter((each) => each.matches("form:has(textarea)")) : []);

export function morph(old, fresh) {
  if (!isElement(old)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep]") || isScrolledBack(old) || old.isEqualNode(fresh)) return;
  const isField = old.matches(FIELD);
  // An edited field also keeps the text that it began from, which the server needs for its merge.
  if (isField && isEdited(old)) return;
  if (isField && isList(old)) return followList(old, fresh);
  const { value } = fresh;
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
  // A field that was typed in and then put back no longer follows its default by itself.
  if (isField) old.value = value;
}

function followList(old, fresh) {
  if (JSON.stringify(baseOf(old)) === JSON.stringify(baseOf(fresh))) return;
  setBase(old, baseOf(fresh));
  resetList(old);
}

function copyAttributes(old, fresh) {
  const isOurs = (name) => !["open", "aria-busy", "aria-disabled", "tabindex"].includes(name);
  for (const name of old.getAttributeNames().filter(isOurs)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames().filter(isOurs)) {
    if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
}

function morphChildren(old, fresh) {
  const before = [...old.childNodes];
  const unused = Map.groupBy(before, keyOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unused.get(keyOf(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...unused.values()].flat()) {
    if (outlives(node)) wanted.splice(before.indexOf(node), 0, node);
    else node.remove();
  }
  arrange(old, wanted);
}

// What the server no longer shows stays while it holds typed text, or while our own write to it is not settled.
function outlives(node) {
  const forms = formsIn(node);
  if (forms.some((form) => awaitsReply(form) || form.closest(".settled"))) return true;
  if (!forms.some(isDraft)) return false;
  node.classList.add("gone");
  node.dataset.gone = words.gone;
  return true;
}

function arrange(parent, wanted) {
  let cursor = parent.firstChild;
  for (const node of wanted) {
    // Moving the focused element would blur it and break off an input method, so the others move.
    if (node.parentNode === parent && node.contains(document.activeElement)) {
      while (cursor !== node) {
        cursor = cursor.nextSibling;
        cursor.previousSibling.remove();
      }
    }
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}
