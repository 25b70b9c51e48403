// The form of a connection's streams and schedule.
"use strict";

const tickOf = stream => stream.querySelector("[name^='on:']");

// A stream's columns join the form only once they have been looked at.
on("click", "[data-columns]", button => {
  const stream = button.closest(".stream"), open = button.ariaExpanded !== "true";
  stream.querySelector("template")?.replaceWith(stream.querySelector("template").content);
  stream.querySelector(".panel").hidden = !open;
  button.ariaExpanded = open;
});

// The count and the header's box are about all streams, also those that a filter hides.
function showSelected() {
  const ticks = all(".stream").map(tickOf), count = ticks.filter(tick => tick.checked).length;
  all("[data-selected]").forEach(e => e.textContent = `${count} of ${ticks.length} selected`);
  const shown = all(".stream:not([hidden])").map(tickOf), checked = count > 0 && shown.every(tick => tick.checked);
  all("[data-all]").forEach(box => Object.assign(box, {checked, indeterminate: count > 0 && !checked}));
}
on("change", "[data-all]", box => {
  all(box.checked ? ".stream:not([hidden])" : ".stream").forEach(stream => tickOf(stream).checked = box.checked);
  showSelected();
});
on("change", "[name^='on:']", showSelected);

function filterStreams() {
  const text = document.querySelector("[data-filter]").value.trim().toLowerCase();
  const selectedOnly = document.querySelector("[data-selected-only]").checked;
  for (const stream of all(".stream")) stream.hidden = !stream.dataset.name.toLowerCase().includes(text) || selectedOnly && !tickOf(stream).checked;
  showSelected();
}
on("input", "[data-filter], [data-selected-only]", filterStreams);
on("keydown", "[data-filter]", (_, event) => event.key === "Enter" && event.preventDefault());

on("change", "[name^='column:']", box => {
  const boxes = all("[name^='column:']", box.closest(".stream")), kept = boxes.filter(b => b.checked).length;
  box.closest(".stream").querySelector("[data-columns]").textContent = `${kept < boxes.length ? `${kept} of ` : ""}${boxes.length} column${boxes.length === 1 ? "" : "s"}`;
});
on("change", "[name^='cursor:'], [name^='key:']", input => input.closest(".stream").querySelector("option").textContent = "Automatic");

all("[data-zone]").forEach(input => input.value = Intl.DateTimeFormat().resolvedOptions().timeZone);
// After Back, the browser puts the ticks back only once the page has loaded.
addEventListener("pageshow", showSelected);
showSelected();
