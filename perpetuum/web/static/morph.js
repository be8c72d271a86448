// Brings the page up to date in place, so that focus, scrolling, selection and typing all survive.

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const keyOf = (node) => (isElement(node) && node.getAttribute("id")) || null;
const holdsDraft = (node) => isElement(node) && (node.matches(".draft") || node.querySelector(".draft"));

export function morph(old, fresh) {
  if (!isElement(old)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A draft also keeps the revision that it began from, which is how a stale save is noticed.
  if (old.matches(".draft, [data-keep]") || old.isEqualNode(fresh)) return;
  const { value } = fresh;
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
  // A field that was typed in and then put back no longer follows its default by itself.
  if (old.matches("form[method=post] :is(input, textarea, select)")) old.value = value;
}

function copyAttributes(old, fresh) {
  const isOurs = (name) => name !== "open";
  for (const name of old.getAttributeNames().filter(isOurs)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames().filter(isOurs)) {
    if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
}

function morphChildren(old, fresh) {
  const before = [...old.childNodes];
  const unused = Map.groupBy(before, (node) => keyOf(node) ?? node.nodeName);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unused.get(keyOf(node) ?? node.nodeName)?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...unused.values()].flat()) {
    if (holdsDraft(node)) {
      node.classList.add("gone");
      wanted.splice(before.indexOf(node), 0, node);
    } else node.remove();
  }
  arrange(old, wanted);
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
