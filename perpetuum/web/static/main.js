import { enhanceAttachments } from "./attachments.js";
import { enhanceCards } from "./cards.js";
import { enhanceLists } from "./fields.js";
import { enhanceForms } from "./forms.js";
import { refresh, watch } from "./live.js";
import { enhanceLog } from "./log.js";
import { showCarriedToast } from "./notices.js";
import { enhanceReview } from "./review.js";
import { signIn } from "./session.js";
import { holdOffApproval, ignoreUnsettled, keepPlaceOnBoard, pinAddress } from "./steady.js";

// An element with data-key is reached by that key, unless the person is typing.
function onShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.repeat) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const target = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
}

if (signIn()) {
  enhanceForms();
  enhanceLists();
  enhanceAttachments();
  enhanceCards();
  enhanceReview();
  enhanceLog();
  ignoreUnsettled();
  document.addEventListener("keydown", onShortcut);
  for (const bar of document.querySelectorAll(".top nav, .tabs")) {
    const current = bar.querySelector("[aria-current]")?.getBoundingClientRect();
    if (current) bar.scrollLeft += current.left + current.width / 2 - innerWidth / 2;
  }
  if (showCarriedToast()) holdOffApproval();
  pinAddress();
  watch();
  keepPlaceOnBoard(refresh);
}
