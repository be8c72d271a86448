// Moving Story cards: by dragging, from a card's menu, or from the keyboard.

import { refresh } from "./live.js";
import { toast } from "./notices.js";
import { forgetWrite, post } from "./session.js";

const cardOf = (event) => event.target.closest?.(".card[data-url]");
const columnOf = (event) => document.querySelector(".dragged") && event.target.closest?.("[data-column]");

async function change(card, fields) {
  const { url, revision, status } = card.dataset;
  if (fields.status === status) return;
  toast(await post(card, url, { ...fields, revision, ask_first: "yes" }));
  forgetWrite(card); // Its revision already keeps a move from being made twice.
  await refresh();
}

function openMenu(card) {
  const menu = document.getElementById("card-menu");
  const title = card.querySelector(".title");
  // A copy, because the choice is about the card as the person saw it.
  const seen = card.cloneNode();
  Object.assign(menu.querySelector("h2"), { textContent: title.textContent, lang: card.lang });
  for (const button of menu.querySelectorAll("button[name]")) {
    button.ariaPressed = String(card.dataset[button.name] === button.value);
  }
  menu.onsubmit = ({ submitter }) => {
    if (submitter.name) change(seen, { [submitter.name]: submitter.value });
  };
  title.focus({ preventScroll: true }); // The menu hands the focus back to where it found it.
  menu.showModal();
  menu.querySelector("[aria-pressed=true]").focus();
}

function focusNeighbour(card, across, down) {
  const columns = [...document.querySelectorAll("[data-column]")]
    .map((column) => [...column.querySelectorAll(".card[data-url]")].filter((each) => each.checkVisibility()))
    .filter((cards) => cards.length);
  const index = columns.findIndex((cards) => cards.includes(card));
  const cards = columns[index + across] ?? [];
  cards[Math.min(columns[index].indexOf(card) + down, cards.length - 1)]?.querySelector(".title").focus();
}

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function onKey(event) {
  const card = cardOf(event);
  if (!card || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in STEPS) focusNeighbour(card, ...STEPS[event.key]);
  else if (event.key === "m") openMenu(card);
  else if (/^[0-3]$/.test(event.key)) change(card, { priority: `P${event.key}` });
  else return;
  event.preventDefault();
}

function highlight(column) {
  document.querySelector(".target")?.classList.remove("target");
  column?.classList.add("target");
}

function endDrag() {
  document.querySelector(".dragged")?.classList.remove("dragged");
  highlight(null);
}

export function enhanceCards() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", (event) => {
    if (event.target.closest(".card .more")) openMenu(cardOf(event));
    else if (event.target.matches("dialog")) event.target.close();
  });
  document.addEventListener("dragstart", (event) => {
    const card = cardOf(event);
    if (!card) return;
    event.dataTransfer.setData("text/plain", card.dataset.story);
    event.dataTransfer.effectAllowed = "move";
    card.classList.add("dragged");
  });
  for (const type of ["dragenter", "dragover"]) {
    document.addEventListener(type, (event) => {
      highlight(columnOf(event));
      if (columnOf(event)) event.preventDefault();
    });
  }
  document.addEventListener("drop", (event) => {
    const [card, column] = [document.querySelector(".dragged"), columnOf(event)];
    if (!column) return;
    event.preventDefault();
    endDrag();
    change(card, { status: column.dataset.column });
  });
  document.addEventListener("dragend", endDrag);
}
