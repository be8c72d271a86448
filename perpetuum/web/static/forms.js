// Forms post in the background. Whatever goes wrong, the person's text stays where they typed it.

import { refresh } from "./live.js";
import { toast, toastOnArrival, write } from "./notices.js";
import { post } from "./session.js";

const fieldsOf = (form) => [...form.elements].filter((field) => field.name && field.type !== "submit");
const isPosted = (form) => form?.method === "post";

function isEdited(field) {
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

function valuesOf(form) {
  // An edit sends only what was edited, so that it leaves every other key of the file as it is.
  const isSent = (field) => !("edits" in form.dataset) || field.type === "hidden" || isEdited(field);
  return Object.fromEntries(fieldsOf(form).filter(isSent).map((field) => [field.name, field.value]));
}

async function submit(form, button) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const values = valuesOf(form);
  const wasDraft = form.classList.contains("draft");
  if (button?.name) values[button.name] = button.value;
  form.classList.add("draft");
  form.ariaBusy = "true";
  const sent = JSON.stringify(valuesOf(form));
  const reply = await post(form.getAttribute("action"), values);
  form.ariaBusy = null;
  if (reply.error) {
    form.classList.toggle("draft", wasDraft);
    showRefusal(form, reply);
    return refresh();
  }
  // What was typed while the request was under way is a new draft.
  if (reply.location || sent === JSON.stringify(valuesOf(form))) form.reset();
  if (reply.location) {
    toastOnArrival(reply.message);
    return location.assign(reply.location);
  }
  toast(reply);
  refresh();
}

function showRefusal(form, reply) {
  const place = form.querySelector(".refusal");
  if (!place) return toast(reply);
  write(place, reply.error);
  place.scrollIntoView({ block: "nearest" });
  const overwrite = form.querySelector("button[name=revision]");
  if (overwrite) Object.assign(overwrite, { hidden: !reply.revision, value: reply.revision ?? "" });
}

function markDraft(form) {
  if (isPosted(form)) form.classList.toggle("draft", fieldsOf(form).some(isEdited));
}

function clearDraft(form) {
  form.classList.remove("draft");
  form.querySelector(".refusal")?.replaceChildren();
}

// A filter or a preview follows the typing, but waits for an input method to finish its word.
let pause;
function follow(form) {
  clearTimeout(pause);
  if (!form || !("follow" in form.dataset)) return;
  pause = setTimeout(() => {
    const url = new URL(location.pathname, location.href);
    if (!isPosted(form) || form.classList.contains("draft")) {
      for (const field of fieldsOf(form)) if (field.value) url.searchParams.set(field.name, field.value);
    }
    history.replaceState(null, "", url);
    refresh();
  }, 150);
}

export function enhanceForms() {
  if (location.search) follow(document.querySelector("form[method=post][data-follow]"));
  document.addEventListener("submit", (event) => {
    if (event.target.method === "dialog") return;
    event.preventDefault();
    if (isPosted(event.target)) submit(event.target, event.submitter);
    else follow(event.target);
  });
  document.addEventListener("input", (event) => {
    markDraft(event.target.form);
    follow(event.isComposing ? null : event.target.form);
  });
  document.addEventListener("compositionend", (event) => follow(event.target.form));
  document.addEventListener("reset", (event) => {
    clearDraft(event.target);
    follow(event.target);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing && event.target.form) {
      event.preventDefault();
      event.target.form.requestSubmit();
    }
  });
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-fill]");
    if (!button) return;
    const field = button.form.querySelector("textarea");
    field.value = field.value.trim() && "append" in button.dataset ? `${field.value}\n${button.dataset.fill}` : button.dataset.fill;
    field.focus();
    field.dispatchEvent(new InputEvent("input", { bubbles: true }));
  });
  window.addEventListener("beforeunload", (event) => {
    if (document.querySelector(".draft:not([aria-busy]) :is(textarea, input)")) event.preventDefault();
  });
}
