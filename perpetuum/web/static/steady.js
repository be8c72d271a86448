// Keeps the person's place while the page changes: what is under their finger, the focus, and the scrolling.

const SETTLING = 1000;
const A_LOOK = 3000;
const buttons = () => [...document.querySelectorAll("#page form[method=post] button")];
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export function steadily(change) {
  const before = new Map(buttons().map((button) => [button, button.getBoundingClientRect()]));
  const refocus = rememberFocus();
  change();
  for (const button of buttons()) {
    const now = button.getBoundingClientRect();
    if ([...before].some(([other, then]) => other !== button && meet(then, now))) holdOff(button);
  }
  refocus();
}

// A second tap is meant for the button that was there a moment ago.
const timers = new WeakMap();
function holdOff(button, time = SETTLING) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), time));
}

// A reply leads to the next Story, whose Approve is where the last one was. Each press that is too early starts the wait again.
export function holdOffApproval() {
  const button = document.querySelector("#approve button");
  if (!button) return;
  holdOff(button, A_LOOK);
  window.addEventListener("click", ({ target }) => target === button && button.ariaDisabled && holdOff(button, A_LOOK), { capture: true });
}

// The same thing if it is still to be seen, as a card in its new column is, or else what has taken its place.
function rememberFocus() {
  const focused = document.activeElement;
  const trail = [];
  for (let node = focused; node.closest("#page *"); node = node.parentElement) {
    trail.push([node.parentElement, [...node.parentElement.children].indexOf(node)]);
  }
  return () => {
    if (!trail.length || document.activeElement !== document.body) return;
    const same = document.getElementById(focused.getAttribute("id"));
    const [parent, index] = trail.find(([ancestor]) => ancestor.isConnected);
    const heir = parent.children[index] ?? parent.lastElementChild ?? parent;
    const target = same?.checkVisibility() ? same : (heir.querySelector("a.title, .switches button") ?? heir);
    if (target.tabIndex < 0) target.tabIndex = -1;
    target.focus({ preventScroll: true });
  };
}

// Coming back from one of its Stories, the board is as it was left: filter, unfolded columns, scrolling, focus.
export async function keepPlaceOnBoard(refresh) {
  if (!document.getElementById("columns")) return;
  const key = `place ${location.pathname}`;
  const unfolded = () => [...document.querySelectorAll("[data-column]:has(.unfold :checked), details[data-column][open]")];
  window.addEventListener("pagehide", () => {
    const place = { search: location.search, top: scrollY, focus: document.activeElement.getAttribute("id") };
    sessionStorage.setItem(key, JSON.stringify({ ...place, open: unfolded().map(({ id }) => id) }));
  });
  const returned = document.referrer.startsWith(`${location.origin}${location.pathname}stories/`);
  const place = JSON.parse(sessionStorage.getItem(key));
  if (!returned || !place || location.search || location.hash) return;
  if (place.search) {
    history.replaceState(null, "", place.search);
    await refresh();
  }
  for (const column of place.open.map((id) => document.getElementById(id)).filter(Boolean)) {
    Object.assign(column.querySelector(".unfold input") ?? column, { checked: true, open: true });
  }
  scrollTo(0, place.top);
  document.getElementById(place.focus)?.focus({ preventScroll: true });
}

// A page that shows the newest of several takes that one's own address, so that no other slides under its buttons.
export function pinAddress() {
  const address = document.querySelector("[data-address]")?.dataset.address;
  if (address && address !== location.pathname) history.replaceState(null, "", address);
}

export function ignoreUnsettled() {
  const onClick = (event) => {
    if (!event.target.closest("[aria-disabled=true]")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", onClick, { capture: true });
}
