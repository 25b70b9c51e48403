// The form of a connector's config.
"use strict";

// Only the chosen branch of a choice is shown and sent.
function showBranch(select) {
  all(":scope > .branch", select.parentElement).forEach((branch, i) => branch.hidden = branch.disabled = i !== select.selectedIndex);
}
const showBranches = root => all("[data-choice]", root).forEach(showBranch);
on("change", "[data-choice]", showBranch);

let added = 0;
on("click", "[data-add]", button => {
  const template = button.previousElementSibling;
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(template.dataset.token, `n${added++}`));
  showBranches(template.previousElementSibling);
  template.previousElementSibling.querySelector("input:not([type=hidden]), select, textarea")?.focus();
});
on("click", "[data-remove]", button => {
  noteEdit(button.closest(".item").querySelector("input"));
  button.closest("fieldset").lastElementChild.focus();
  button.closest(".item").remove();
});

// An image whose version the index does not know waits for one.
on("click", "[data-image]", button => Object.assign(document.getElementById("image"), {value: button.dataset.image}).focus());

showBranches(document);
