// The token, kept in storage that only this host and port can read, and the writes that carry it.

import { words } from "./words.js";

const KEY = "perpetuum-token";

export function signIn() {
  const url = new URL(location.href);
  const offered = url.searchParams.has("token");
  const { token, locked } = document.body.dataset;
  if (token) localStorage.setItem(KEY, token);
  url.searchParams.delete("token");
  url.searchParams.delete("ticket");
  history.replaceState(null, "", url);
  // The cookie has expired, or was held back because the link came from another site.
  if (locked !== undefined && !offered && localStorage.getItem(KEY)) {
    url.searchParams.set("token", localStorage.getItem(KEY));
    location.replace(url);
  }
  return locked === undefined;
}

// The key of each sender's write that has had no reply. Sent again with it, the write is not done twice.
const unanswered = new WeakMap();
export const awaitsReply = (sender) => unanswered.has(sender);
export const forgetWrite = (sender) => unanswered.delete(sender);

// Resolves to the server's reply: { message, location } on success, and { error } otherwise.
export async function post(sender, url, fields) {
  if (!unanswered.has(sender)) unanswered.set(sender, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${localStorage.getItem(KEY)}`,
    "Idempotency-Key": unanswered.get(sender),
  };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(fields) }).catch(() => null);
  if (!response) return { error: words.unsent };
  const reply = response.status === 413 ? { error: words.too_large } : await response.json().catch(() => null);
  if (!reply) return { error: words.odd_reply };
  unanswered.delete(sender);
  if (!reply.confirm) return reply;
  return confirm(reply.confirm) ? post(sender, url, { ...fields, ask_first: undefined }) : { declined: true };
}
