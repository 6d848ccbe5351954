// Keeps a page current, and adds the keyboard's shortcuts. The pages work without it.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

// morph makes a node like another in place, so that focus, scrolling and what the reader has opened stay.
function morph(node, next) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wanted = [...next.childNodes];
  const ids = new Set(wanted.map((child) => child.id));
  const known = new Map();
  for (const child of [...node.children]) {
    if (child.id && ids.has(child.id)) known.set(child.id, child);
    else if (child.id) child.remove();
  }
  let at = node.firstChild;
  for (const child of wanted) {
    const twin = child.id ? known.get(child.id) : at && !at.id && at.nodeName === child.nodeName && at;
    if (!twin) {
      node.insertBefore(child, at);
      continue;
    }
    while (at && at !== twin && !at.id) at = discard(at);
    if (at === twin) at = at.nextSibling;
    else node.insertBefore(twin, at);
    morph(twin, child);
  }
  while (at) at = discard(at);
}

function discard(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh() {
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // The banner says so.
  }
  const served = Boolean(page?.getElementById("banners"));
  document.getElementById("gone").hidden = served;
  if (!served) return;
  document.title = page.title;
  // Without the broker, an object's last known outcome is better than none.
  const keep = page.getElementById("lost") && !page.getElementById("outcomes") && document.getElementById("outcomes");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = page.getElementById(part.id);
    if (next && !(keep && part.id === "content")) morph(part, next);
  }
}

async function keepCurrent() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, document.querySelector("[data-slow]") ? 10000 : 2000));
    if (!document.hidden && document.getElementById("pause").ariaPressed !== "true") await refresh();
  }
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const search = document.querySelector("input[type=search]");
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  if (control) control.click();
  else if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else if (event.key === "/" && search) search.select();
  else if (event.key === "/") location.assign("objects#search");
  else return;
  event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (target.id === "pause") {
    target.ariaPressed = String(target.ariaPressed !== "true");
    target.textContent = target.ariaPressed === "true" ? "Paused" : "Pause";
  } else if (target.id === "theme") {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  } else if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  }
});

// An address has only the fields that were filled in.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("DOMContentLoaded", keepCurrent);
