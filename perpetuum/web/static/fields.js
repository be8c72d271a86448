// What a form's fields hold, and what they held when the page got them. A list is one field of many boxes.

export const isPosted = (form) => form?.method === "post";
export const isList = (field) => field.matches("fieldset[data-base]");
export const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.matches("button, .overlaps *"));

const boxesOf = (list) => [...list.querySelectorAll("input, textarea")];

export function valueOf(field) {
  if (field.type === "checkbox") return field.checked ? field.value : "";
  return isList(field) ? boxesOf(field).map((box) => box.value).filter((value) => value.trim()) : field.value;
}

export function baseOf(field) {
  if (field.type === "checkbox") return field.defaultChecked ? field.value : "";
  if (isList(field)) return JSON.parse(field.dataset.base);
  if (!field.options) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0]).value;
}

export const isEdited = (field) => JSON.stringify(valueOf(field)) !== JSON.stringify(baseOf(field));
export const isDraft = (form) => isPosted(form) && fieldsOf(form).some(isEdited);

export function setBase(field, value) {
  if (isList(field)) field.dataset.base = JSON.stringify(value);
  else if (!field.options) field.defaultValue = value;
  else for (const option of field.options) option.defaultSelected = option.value === value;
}

export function resetList(list) {
  const [first, ...others] = list.querySelectorAll(".entry");
  for (const entry of others) entry.remove();
  const [value = "", ...rest] = baseOf(list);
  fill(first, value);
  rest.reduce(addAfter, first);
}

function fill(entry, value) {
  Object.assign(entry.firstElementChild, { defaultValue: value, value });
}

function addAfter(entry, value) {
  const added = entry.cloneNode(true);
  fill(added, value);
  entry.after(added);
  return added;
}

function onClick({ target }) {
  const list = target.closest("fieldset[data-base]");
  if (!list) return;
  const entries = [...list.querySelectorAll(".entry")];
  if (target.closest("[data-add]")) {
    const last = entries.at(-1);
    (last.firstElementChild.value ? addAfter(last, "") : last).firstElementChild.focus();
  } else if (target.closest("[data-remove]")) {
    if (entries.length > 1) target.closest(".entry").remove();
    else fill(entries[0], "");
    list.querySelector("[data-add]").focus();
  }
}

// Two commands in one box would be one check, of which only the last could fail.
function onKey(event) {
  const entry = event.target.closest(".entry");
  const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
  if (event.key !== "Enter" || !plain || event.target !== entry?.firstElementChild) return;
  event.preventDefault();
  addAfter(entry, "").firstElementChild.focus();
}

export function enhanceLists() {
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
}
