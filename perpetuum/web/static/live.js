// Keeps asking whether the page has changed. A hidden tab asks nothing, so the server can exit.

import { morph } from "./morph.js";
import { pinAddress, steadily } from "./steady.js";
import { words } from "./words.js";

const INTERVAL = 750;
let shown = { url: location.href, version: document.body.dataset.version };
let latest = 0;
let timer;

export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  if (document.hidden) return;
  try {
    const url = location.href;
    const headers = url === shown.url && shown.version ? { "If-None-Match": `"${shown.version}"` } : {};
    const response = await fetch(url, { headers, cache: "no-store" });
    const html = await response.text();
    if (turn !== latest) return;
    const reachable = response.status !== 401 && response.status < 500;
    setOffline(reachable ? "" : words.refused);
    if (reachable && response.status !== 304 && !document.querySelector(".dragged")) show(url, html);
  } catch {
    if (turn !== latest) return;
    setOffline(words.offline);
  }
  timer = setTimeout(refresh, INTERVAL);
}

// For when the page itself has changed what it holds back, so that "unchanged" is no answer.
export function redraw() {
  shown.version = null;
  return refresh();
}

function show(url, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  steadily(() => morph(document.getElementById("page"), fresh.getElementById("page")));
  pinAddress();
  document.title = fresh.title;
  shown = { url, version: fresh.body.dataset.version };
}

function setOffline(message) {
  const banner = document.getElementById("offline");
  if (banner.textContent !== message) banner.textContent = message;
}

export function watch() {
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, INTERVAL);
}
