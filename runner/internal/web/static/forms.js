// Forms with data-stay are answered in place, so that nothing typed is lost and no secret is sent back.
"use strict";

const sending = new WeakSet();

// Neither the second click of a double click nor a button that is off does anything.
on("click", "button", (button, event) => {
  if (button.ariaDisabled === "true" || event.detail > 1 && button.type === "submit") event.preventDefault();
});

// A form with data-edits is unsaved from its first change until it is saved.
let hasUnsavedEdits = false;
function noteEdit(input) {
  const form = input.closest("form");
  if (!form || !input.name && !("all" in input.dataset)) return;
  hasUnsavedEdits ||= "edits" in form.dataset;
  all(".verdict > .success", form).forEach(notice => notice.remove());
  all("[data-anyway]", form).forEach(button => button.hidden = true);
}
on("input", "input, select, textarea", noteEdit);
on("change", "select", noteEdit);
addEventListener("beforeunload", event => hasUnsavedEdits && event.preventDefault());

// Returns what undoes it.
function showBusy(button, stop) {
  if (!("busy" in (button?.dataset ?? {}))) return () => {};
  const label = button.textContent, text = button.dataset.busy;
  const stopper = Object.assign(element("button", "quiet", "Stop"), {type: "button", onclick: stop});
  button.ariaBusy = true;
  if (text) button.textContent = text;
  if ("stoppable" in button.dataset) button.after(stopper);
  const undo = () => {
    button.ariaBusy = null;
    if (text) button.textContent = label;
    if (document.activeElement === stopper) button.focus();
    stopper.remove();
  };
  addEventListener("pageshow", undo, {once: true});
  return undo;
}
on("click", "a[data-busy]", link => showBusy(link));

function clearVerdict(form) {
  all(".mistake, .verdict > *", form).forEach(e => e.remove());
  all("[aria-invalid]", form).forEach(e => e.ariaInvalid = null);
}

function showVerdict(form, {success, problem, fields = {}, anyway}) {
  all("[data-anyway]", form).forEach(button => button.hidden = !anyway);
  const verdict = form.querySelector(".verdict"), notice = element("div", `notice ${success ? "success" : "danger"}`);
  const wrong = all("[data-field]", form).filter(field => field.dataset.field in fields);
  const allMarked = wrong.length > 0 && wrong.length === Object.keys(fields).length;
  notice.append(element("p", "message", success ?? (allMarked ? "Some settings need another look." : problem.message)));
  if (problem?.hint) notice.append(element("p", "hint", problem.hint));
  if (problem === sessionEnded) notice.append(Object.assign(element("a", "button", "Sign in"), {href: "/login", target: "_blank"}));
  verdict.append(notice);
  for (const field of wrong) {
    const input = field.querySelector("input:not([type=hidden]), select, textarea, button"), mistake = element("p", "mistake", fields[field.dataset.field]);
    field.hidden = false;
    field.closest("details")?.setAttribute("open", "");
    input.parentElement === field ? input.after(mistake) : field.append(mistake);
    input.ariaInvalid = true;
  }
  (form.querySelector("[aria-invalid]") ?? verdict).focus();
}

const sessionEnded = {message: "Your session has ended.", hint: "Sign in again in a new tab. Then come back and try again: what you typed is still here."};
const noAnswer = {message: "The server does not answer.", hint: "Check that it is running, and try again."};

// After a new sign-in, the page's forms still have the old session's token.
async function renewToken() {
  const response = await fetch("/session");
  if (!response.ok) return null;
  const {csrf} = await response.json();
  all("[name=csrf]").forEach(input => input.value = csrf);
  return csrf;
}

async function verdictOf(url, request) {
  try {
    const ask = () => fetch(url, {...request, headers: {Accept: "application/json"}});
    let response = await ask();
    if (response.status === 403 && request.body) {
      request.body.set("csrf", await renewToken());
      response = await ask();
    }
    if (response.ok) return await response.json();
    return {problem: response.status === 401 ? sessionEnded : {message: `The server answered with status ${response.status}.`, hint: "Try again."}};
  } catch {
    return request.signal?.aborted ? {} : {problem: noAnswer};
  }
}

function leave(form, url) {
  hasUnsavedEdits &&= !("edits" in form.dataset);
  // Back should not lead to a form that has done its work, but it should to a step of choosing.
  "step" in form.dataset ? location.assign(url) : location.replace(url);
}

async function send(form, button) {
  if (sending.has(form)) return;
  clearVerdict(form);
  if (hasUnsavedEdits && button?.matches("[data-uses-saved]")) {
    return showVerdict(form, {problem: {message: "Your changes are not saved yet, so a run would not use them.", hint: "Save them first, or reload the page to drop them."}});
  }
  sending.add(form);
  const stop = new AbortController(), undo = showBusy(button, () => stop.abort());
  const body = new URLSearchParams(new FormData(form, button?.type === "submit" ? button : null));
  const verdict = await verdictOf(button?.getAttribute("formaction") ?? form.getAttribute("action"), {method: "POST", body, signal: stop.signal});
  if (verdict.redirect) {
    addEventListener("pageshow", () => sending.delete(form), {once: true});
    return leave(form, verdict.redirect);
  }
  undo();
  closeDialog(form.querySelector("dialog"));
  if (verdict.more) form.querySelector("[data-more]").insertAdjacentHTML("beforeend", verdict.more);
  if (verdict.dialog) showDialog(form, verdict.dialog);
  else if (verdict.success || verdict.problem) showVerdict(form, verdict);
  else await updateLiveParts();
  sending.delete(form);
}

on("submit", "form[data-stay]", (form, event) => {
  event.preventDefault();
  send(form, event.submitter);
});
// Such a button is no submit button, so that Enter does not choose it.
on("click", "[data-post]", button => send(button.form, button));
