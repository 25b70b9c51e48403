// Uploads, and the picker of the data folder.
"use strict";

// The input that the picker fills in.
let pathInput;

async function showPicker(near) {
  const verdict = await verdictOf(`/picker?${new URLSearchParams({near})}`, {});
  closeDialog(document.querySelector("body > dialog"));
  if (verdict.dialog) return showDialog(document.body, verdict.dialog);
  clearVerdict(pathInput.form);
  showVerdict(pathInput.form, verdict);
}

function choosePath(path) {
  closeDialog(document.querySelector("body > dialog"));
  pathInput.value = path;
  noteEdit(pathInput);
  pathInput.focus();
}

on("click", "[data-pick]", button => {
  pathInput = button.previousElementSibling;
  showPicker(pathInput.value);
});
on("click", "[data-folder]", button => showPicker(button.dataset.folder));
on("click", "[data-choose]", button => choosePath(button.dataset.choose));

// fetch cannot report how far an upload has come. The browser streams the file from its disk.
function put(url, file, csrf, box) {
  const request = new XMLHttpRequest(), progress = box.querySelector("progress");
  request.open("PUT", url);
  request.responseType = "json";
  request.setRequestHeader("Accept", "application/json");
  request.setRequestHeader("X-CSRF-Token", csrf);
  request.upload.onprogress = event => Object.assign(progress, {max: event.total, value: event.loaded});
  progress.nextElementSibling.onclick = () => request.abort();
  return new Promise(resolve => {
    request.onabort = () => resolve({message: "The upload was stopped."});
    request.onerror = () => resolve(noAnswer);
    request.onload = () => resolve(request.response ? request.response.problem : {message: `The server answered with status ${request.status}.`});
    request.send(file);
  });
}

// Returns the problem, if there is one.
async function upload(input, file, path) {
  if (file.size > Number(input.dataset.limit)) {
    return {message: `${file.name} is over the limit of ${input.dataset.limitText}.`, hint: "Compress it, or start the server with a larger --max-upload."};
  }
  const url = `/files/${path.split("/").map(encodeURIComponent).join("/")}`, csrf = await renewToken();
  if (!csrf) return sessionEnded;
  const replace = (await fetch(url, {method: "HEAD"})).ok;
  if (replace && !confirm(`Replace ${path}? What it holds now cannot be brought back.`)) return {message: `${file.name} was not uploaded.`};
  return put(`${url}?replace=${replace}`, file, csrf, input.closest(".upload"));
}

on("change", "[data-upload]", async input => {
  const box = input.closest(".upload"), meter = box.querySelector(".inline"), folder = input.dataset.upload;
  const files = [...input.files], pathOf = file => folder ? `${folder}/${file.name}` : file.name;
  if (files.length === 0) return;
  let problem;
  input.disabled = true;
  meter.hidden = false;
  for (const file of files) problem ??= await upload(input, file, pathOf(file)).catch(() => noAnswer);
  Object.assign(input, {disabled: false, value: ""});
  meter.hidden = true;
  box.querySelector(".mistake").textContent = problem ? `${problem.message} ${problem.hint ?? ""}` : "";
  if (problem) return;
  if (!box.closest("dialog")) location.replace(`/files?${new URLSearchParams({folder, done: "uploaded"})}`);
  else if (files.length === 1) choosePath(pathOf(files[0]));
  else showPicker(folder);
});
