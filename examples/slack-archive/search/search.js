// Searches the index "messages". What it shows is only ever added as text, never parsed as HTML.
"use strict";

const pageSize = 30;
// Meilisearch does not escape the text around its highlights, so they are marked with a character that means nothing.
const marker = "\uFDD0";

const $ = (selector, within = document) => within.querySelector(selector);
// The browser's history holds each view, so that Back returns to it and to the same place in it.
const view = { query: "", channel: null, thread: null, limit: pageSize, scroll: 0, ...history.state };
let server = JSON.parse(localStorage.getItem("slack-archive"));
let pending;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function highlighted(text) {
  return text.split(marker).map((part, i) => (i % 2 ? element("mark", part) : part));
}

function equals(field, value) {
  return `${field} = ${JSON.stringify(value)}`;
}

function plural(count, one, many) {
  return `${count.toLocaleString()} ${count === 1 ? one : many}`;
}

function renderHit(hit) {
  const item = $("#hit").content.cloneNode(true);
  const author = hit.user_name ?? (hit.user === "USLACKBOT" ? "Slackbot" : hit.user) ?? "Unknown"; // no export lists Slackbot among its users
  $(".avatar", item).textContent = author.split(/\s+/, 2).map((word) => [...word][0]).join("").toUpperCase();
  $(".avatar", item).style.setProperty("--hue", [...author].reduce((hue, c) => (hue * 31 + c.codePointAt(0)) % 360, 0));
  $(".author", item).append(...highlighted(hit._formatted.user_name ?? author));
  $(".channel", item).textContent = hit.channel_name ? `#${hit.channel_name}` : "direct message";
  $("time", item).dateTime = hit.posted_at;
  $("time", item).textContent = new Date(hit.posted_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  $(".edited", item).hidden = !hit.edited;
  const text = (hit._formatted.plain_text ?? "").replaceAll("@USLACKBOT", "@Slackbot"), files = hit.files ?? [];
  $(".text", item).append(...highlighted(text || (files.length ? "" : "(no text)")));
  $(".files", item).append(...files.map((file) => element("li", `File: ${file.name ?? "no longer available"}`)));
  Object.assign($(".thread", item), {
    hidden: !hit.thread_ts || view.thread !== null,
    textContent: hit.reply_count ? plural(hit.reply_count, "reply", "replies") : "View thread",
    onclick: () => go({ thread: { channel_id: hit.channel_id, thread_ts: hit.thread_ts } }),
  });
  return item;
}

function renderChannels(counts) {
  const names = new Set([null, ...Object.keys(counts).sort(), view.channel]);
  $("#channels").replaceChildren(...[...names].map((channel) => {
    const button = element("button", "");
    button.append(element("span", channel === null ? "All channels" : `#${channel}`));
    button.append(element("small", channel === null ? "" : (counts[channel] ?? 0).toLocaleString()));
    button.setAttribute("aria-pressed", channel === view.channel);
    button.onclick = () => go({ channel, thread: null });
    return button;
  }));
}

function queries() {
  const q = view.query.trim();
  const hits = {
    q, hitsPerPage: view.limit, sort: ["posted_at:desc"], filter: view.channel === null ? [] : [equals("channel_name", view.channel)],
    attributesToHighlight: ["plain_text", "user_name"], highlightPreTag: marker, highlightPostTag: marker,
  };
  if (view.thread) {
    Object.assign(hits, { q: "", sort: ["posted_at:asc"], filter: ["channel_id", "thread_ts"].map((field) => equals(field, view.thread[field])) });
  }
  return [hits, { q, limit: 0, facets: ["channel_name"] }].map((query) => ({ indexUid: "messages", ...query }));
}

async function search() {
  pending?.abort(); // a slow answer must not replace a newer one
  const { signal } = (pending = new AbortController());
  try {
    const response = await fetch(`${server.host.replace(/\/+$/, "")}/multi-search`, {
      method: "POST", signal, body: JSON.stringify({ queries: queries() }),
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${server.key}` },
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.message);
    const [{ hits, totalHits }, { facetDistribution }] = answer.results;
    $("#hits").replaceChildren(...hits.map(renderHit));
    renderChannels(facetDistribution.channel_name ?? {});
    // Meilisearch stops counting at 1,000.
    const count = totalHits >= 1000 ? "1,000 or more messages" : plural(totalHits, "message", "messages");
    $("#status").textContent = totalHits === 0 ? "No messages match." : view.thread ? `Thread of ${count}` : count;
    $("#more").hidden = hits.length >= totalHits;
    $("#back").hidden = !view.thread;
    $("#error").textContent = "";
    $("main").hidden = false;
    scrollTo(0, view.scroll);
  } catch (error) {
    if (signal.aborted) return;
    $("main").hidden = true;
    $("#error").textContent = `The search failed: ${error.message}`;
    $("#connect").hidden = false;
  }
}

// Changes the present view.
function show(change) {
  history.replaceState(Object.assign(view, change), "");
  if (server) search();
}

// Goes to another view, from its top.
function go(change) {
  history.replaceState({ ...view, scroll: scrollY }, "");
  history.pushState(null, "");
  show({ limit: pageSize, scroll: 0, ...change });
}

function connect(fields) {
  server = { host: fields.get("host"), key: fields.get("key") ?? "" };
  localStorage.setItem("slack-archive", JSON.stringify(server));
  $("#connect").hidden = true;
}

history.scrollRestoration = "manual"; // the messages are not there yet when the browser would scroll
addEventListener("popstate", ({ state }) => {
  $("#query").value = state?.query ?? "";
  show(state);
});
$("#query").value = view.query;
$("#query").oninput = ({ target }) => {
  const change = { query: target.value, thread: null, limit: pageSize, scroll: 0 };
  view.thread || view.query === "" ? go(change) : show(change); // a search is one step, however many keys it takes
};
$("#back").onclick = () => history.back();
$("#more").onclick = () => show({ limit: view.limit + pageSize, scroll: scrollY });
$("#settings").onclick = () => ($("#connect").hidden = !$("#connect").hidden);
$("#connect").onsubmit = (event) => {
  event.preventDefault();
  connect(new FormData(event.target));
  show({});
  $("#query").focus();
};

// A link replaces the host and the key together, so it cannot send a saved key elsewhere.
const link = new URLSearchParams(location.hash.slice(1));
if (link.has("host")) {
  connect(link);
  history.replaceState(null, "", location.pathname);
}
$("#connect").hidden = server !== null;
if (server) $("#connect [name=host]").value = server.host;
show({});
