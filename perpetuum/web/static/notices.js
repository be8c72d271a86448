// Short messages about what an action did.

let timer;

// Backticks in our messages mark a command.
export function write(element, message) {
  const parts = message.split(/`([^`\n]+)`/).map((part, index) => {
    return index % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part;
  });
  element.replaceChildren(...parts);
}

export function toast({ message, error }) {
  const element = document.getElementById("toast");
  write(element, error ?? message ?? "");
  element.classList.toggle("bad", Boolean(error));
  clearTimeout(timer);
  timer = setTimeout(() => element.replaceChildren(), error ? 12000 : 5000);
}

// Carries a message across a change of page.
export function toastOnArrival(message) {
  sessionStorage.setItem("toast", message);
}

export function showCarriedToast() {
  toast({ message: sessionStorage.getItem("toast") });
  sessionStorage.removeItem("toast");
}
