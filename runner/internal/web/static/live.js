// Live parts are fetched again, and changed in place, so that they keep their focus and their scroll.
"use strict";

function morph(node, fresh) {
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const children = [...node.childNodes], freshChildren = [...fresh.childNodes];
  freshChildren.forEach((child, i) => i < children.length ? morph(children[i], child) : node.append(child));
  children.slice(freshChildren.length).forEach(child => child.remove());
}

function updatePart(fresh) {
  const part = document.getElementById(fresh.id), selection = getSelection();
  if (!part || part.matches(":active") || !selection.isCollapsed && part.contains(selection.anchorNode)) return;
  const link = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  morph(part, fresh);
  // Rows may have changed places, and Enter must still lead where it did.
  if (link && document.activeElement.getAttribute("href") !== link) {
    document.activeElement.blur();
    all("a", part).find(a => a.getAttribute("href") === link)?.focus({preventScroll: true});
  }
}

const banner = document.getElementById("banner");
let nextUpdate, latestUpdate = 0;

function scheduleUpdate() {
  clearTimeout(nextUpdate);
  const seconds = Number(banner?.dataset.poll);
  if (seconds > 0) nextUpdate = setTimeout(() => document.hidden ? scheduleUpdate() : updateLiveParts(), seconds * 1000);
}

async function updateLiveParts() {
  if (!Number(banner?.dataset.poll)) return;
  const update = ++latestUpdate;
  const response = await fetch(banner.dataset.url || location.href).catch(() => null);
  const text = response?.ok && await response.text().catch(() => "");
  if (update !== latestUpdate) return;
  const hasEnded = response?.status === 401, isGone = response?.status === 404;
  const isLeaving = all("form").some(form => form.id !== "controls" && sending.has(form));
  if ((hasEnded || isGone) && !hasUnsavedEdits && !isLeaving) return location.reload();
  document.getElementById("ended").hidden = !hasEnded;
  document.getElementById("offline").hidden = Boolean(text) || hasEnded || isGone;
  if (text) {
    const page = new DOMParser().parseFromString(text, "text/html");
    localizeTimes(page);
    all("[data-live]", page).forEach(updatePart);
  }
  scheduleUpdate();
}

scheduleUpdate();
