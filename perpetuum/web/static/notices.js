// Short messages about what an action did.

import { words } from "./words.js";

let timer;

// Backticks in our messages mark a command.
export function write(element, message) {
  const parts = message.split(/`([^`\n]+)`/).map((part, index) => {
    return index % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part;
  });
  element.replaceChildren(...parts);
}

export function toast({ message, error, warned, undo }) {
  const element = document.getElementById("toast");
  write(element, error ?? message ?? "");
  if (undo) element.append(undoForm(undo));
  element.className = error ? "bad" : warned ? "warned" : "";
  clearTimeout(timer);
  timer = setTimeout(() => element.replaceChildren(), error || warned || undo ? 12000 : 5000);
}

function undoForm(action) {
  const form = Object.assign(document.createElement("form"), { method: "post", action });
  const button = Object.assign(document.createElement("button"), { textContent: words.undo });
  button.dataset.key = "u";
  form.append(button);
  return form;
}

// Carries a reply across a change of page.
export function toastOnArrival(reply) {
  sessionStorage.setItem("receipt", JSON.stringify(reply));
}

// Returns whether there was one.
export function showCarriedToast() {
  const reply = JSON.parse(sessionStorage.getItem("receipt"));
  sessionStorage.removeItem("receipt");
  if (reply) toast(reply);
  return Boolean(reply);
}
