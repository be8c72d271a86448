// The token, kept in storage that only this host and port can read, and the writes that carry it.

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

// Resolves to the server's reply: { message, location } on success, and { error } otherwise.
export async function post(url, fields) {
  let response;
  try {
    response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${localStorage.getItem(KEY)}` },
      body: JSON.stringify(fields),
    });
  } catch {
    return { error: "The board is out of reach, so this may not have been saved. Try again." };
  }
  if (response.status === 413) return { error: "This is too large to save. Put the bulk in a file, and name its path." };
  return response.json().catch(() => ({ error: `The board answered ${response.status}. Try again.` }));
}
