// Forms post in the background. Whatever goes wrong, the person's text stays where they typed it.

import { baseOf, fieldsOf, isDraft, isEdited, isList, isPosted, resetList, setBase, valueOf } from "./fields.js";
import { redraw, refresh } from "./live.js";
import { toast, toastOnArrival, write } from "./notices.js";
import { choicesOf, showOverlaps } from "./overlaps.js";
import { forgetWrite, post } from "./session.js";

const RECEIPT_SHOWN = 1500;
const RETRY_OF_A_BUTTON = 60000;
const edits = (form) => "edits" in form.dataset;
const byName = (fields, read) => Object.fromEntries(fields.map((field) => [field.name, read(field)]));

// An edit sends only what was edited, with what that began from, so that others' changes are kept.
function bodyOf(form) {
  if (!edits(form)) return byName(fieldsOf(form), valueOf);
  const edited = fieldsOf(form).filter(isEdited);
  const hidden = fieldsOf(form).filter((field) => field.type === "hidden");
  return { ...byName([...hidden, ...edited], valueOf), base: byName(edited, baseOf), choices: choicesOf(form) };
}

async function submit(form, button) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const body = bodyOf(form);
  form.ariaBusy = "true";
  const reply = await post(form, form.getAttribute("action"), button?.name ? { ...body, [button.name]: button.value } : body);
  form.ariaBusy = null;
  if (reply.error) showRefusal(form, reply);
  else if (!reply.declined) accept(form, body, reply);
  // With no text to tell them apart, a much later press is a new wish and not a second try.
  if (reply.error && fieldsOf(form).every((field) => field.name === "ask_first")) setTimeout(() => forgetWrite(form), RETRY_OF_A_BUTTON);
  if (!reply.location) redraw();
}

// What was typed while the request was under way is a new draft.
function accept(form, body, reply) {
  const typedOn = JSON.stringify(body) !== JSON.stringify(bodyOf(form));
  const isCreation = "creates" in form.dataset;
  clearRefusal(form);
  if (edits(form) && !isCreation) {
    for (const field of fieldsOf(form)) if (field.name in body) setBase(field, body[field.name]);
    follow(form);
  } else if (!typedOn) form.reset();
  if (reply.location && (isCreation || !typedOn)) {
    toastOnArrival(reply);
    return location.assign(reply.location);
  }
  toast(reply);
  if ("closes" in form.dataset && !typedOn) settle(form.closest("article"), reply.message);
}

// The card stays a moment as a receipt, so that nothing slides under a finger that taps twice.
function settle(card, message) {
  card.classList.add("settled");
  Object.assign(card.dataset, { keep: "", receipt: message });
  card.tabIndex = -1;
  card.focus({ preventScroll: true });
  card.querySelector("form").inert = true;
  setTimeout(() => {
    card.classList.remove("settled");
    card.classList.add("leaving");
    redraw();
  }, RECEIPT_SHOWN);
}

function showRefusal(form, reply) {
  const place = form.querySelector(".refusal");
  if (!place) return toast(reply);
  write(place, reply.error);
  if (reply.overlaps) showOverlaps(form, reply.overlaps);
  place.scrollIntoView({ block: reply.overlaps ? "start" : "nearest" });
}

function clearRefusal(form) {
  form.querySelector(".refusal")?.replaceChildren();
  showOverlaps(form);
}

// A filter or a preview follows the typing, but waits for an input method to finish its word.
let pause;
function follow(form) {
  clearTimeout(pause);
  if (!form || !("follow" in form.dataset)) return;
  pause = setTimeout(() => {
    const url = new URL(location.pathname, location.href);
    const isSent = isPosted(form) ? isEdited : (field) => field.value;
    for (const field of fieldsOf(form).filter(isSent)) url.searchParams.set(field.name, field.value);
    history.replaceState(null, "", url);
    refresh();
  }, 150);
}

// A choice takes the place of the one before, unless the question takes several. What was typed stays.
const chosen = new WeakMap();
function withChoice(text, { form, dataset: { fill } }) {
  const before = (chosen.get(form) ?? []).filter((each) => text.includes(each));
  const several = "several" in form.dataset;
  if (several && before.includes(fill)) {
    chosen.set(form, before.filter((each) => each !== fill));
    return (text.includes(`\n${fill}`) ? text.replace(`\n${fill}`, "") : text.replace(fill, "")).trimStart();
  }
  chosen.set(form, several ? [...before, fill] : [fill]);
  if (!several && before.length) return text.replace(before[0], () => fill);
  return text.trim() ? `${text}\n${fill}` : fill;
}

export function enhanceForms() {
  if (location.search) follow(document.querySelector("form[method=post][data-follow]"));
  document.addEventListener("submit", (event) => {
    if (event.target.method === "dialog") return;
    event.preventDefault();
    if (isPosted(event.target)) submit(event.target, event.submitter);
    else follow(event.target);
  });
  document.addEventListener("input", (event) => follow(event.isComposing ? null : event.target.form));
  document.addEventListener("compositionend", (event) => follow(event.target.form));
  document.addEventListener("reset", (event) => {
    fieldsOf(event.target).filter(isList).forEach(resetList);
    clearRefusal(event.target);
    follow(event.target);
    setTimeout(redraw); // An edited field has not followed its file.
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
    field.value = "choice" in button.dataset ? withChoice(field.value, button) : button.dataset.fill;
    field.focus();
    field.dispatchEvent(new InputEvent("input", { bubbles: true }));
  });
  window.addEventListener("beforeunload", (event) => {
    if ([...document.forms].some(isDraft)) event.preventDefault();
  });
}
