// What every page needs, and what the other scripts share.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const on = (type, selector, handle) => document.addEventListener(type, event => {
  const target = event.target.closest?.(selector);
  if (target) handle(target, event);
});
const element = (tag, className, textContent = "") => Object.assign(document.createElement(tag), {className, textContent});

// The server writes times in UTC.
function localizeTimes(root) {
  for (const time of all("time", root)) {
    const date = new Date(time.dateTime);
    time.title = date.toLocaleString();
    if (time.dataset.clock === "day") {
      const day = date.toDateString() === new Date().toDateString() ? {} : {month: "short", day: "numeric"};
      time.textContent = date.toLocaleString([], {...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23"});
    } else if ("clock" in time.dataset) {
      time.textContent = date.toLocaleTimeString([], {hourCycle: "h23"});
    }
  }
}

// The HTML is the server's, which has escaped all text in it. A closed dialog is removed, so that its inputs are not sent.
function showDialog(parent, html) {
  const dialog = Object.assign(document.createElement("dialog"), {innerHTML: html});
  dialog.ariaLabel = dialog.querySelector("h2").textContent;
  dialog.addEventListener("close", () => dialog.remove());
  parent.append(dialog);
  localizeTimes(dialog);
  dialog.showModal();
  return dialog;
}

function closeDialog(dialog) {
  dialog?.close();
  dialog?.remove();
}
on("click", "[data-close]", button => closeDialog(button.closest("dialog")));

document.addEventListener("keydown", event => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  search.focus();
});

// The link that the server prints has the token after its #, which no browser sends or logs.
function signInByLink() {
  const login = document.getElementById("login");
  if (!login || location.pathname !== "/login" || location.hash.length <= 1) return;
  login.elements.token.value = decodeURIComponent(location.hash.slice(1));
  history.replaceState(null, "", "/login");
  login.submit();
}
addEventListener("hashchange", signInByLink);
signInByLink();

// A confirmation shows once, and not again after a reload.
if (document.getElementById("done")) {
  const url = new URL(location);
  url.searchParams.delete("done");
  history.replaceState(null, "", url);
}

localizeTimes(document);
