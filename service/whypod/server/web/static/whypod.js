// Copy buttons, and keeping and sharing a pasted text. All else works without this file.
"use strict";

async function copy(source) {
  const text = source.href ?? source.textContent;
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Over plain HTTP, browsers offer only the older way.
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    getSelection().selectAllChildren(source);
    document.addEventListener("copy", supply);
    const done = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return done;
  }
}

const announcer = document.getElementById("announcer");

for (const button of document.querySelectorAll("button[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const done = await copy(document.getElementById(button.dataset.copy));
    button.textContent = announcer.textContent = done ? "Copied" : "Not copied";
    setTimeout(() => {
      button.textContent = "Copy";
      announcer.textContent = "";
    }, 2000);
  });
}

const UNANSWERED = "whypod.unanswered";

async function openSharedText(form) {
  const packed = new URLSearchParams(location.hash.slice(1)).get("text");
  if (!packed) return;
  // Otherwise going back would send the form again.
  history.replaceState(null, "", location.pathname + location.search);
  try {
    const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    form.elements.text.value = await new Response(stream).text();
    form.requestSubmit();
  } catch {
    document.getElementById("broken-link").hidden = false;
  }
}

// The fields are kept in the tab's history, for Back. Until they are answered they are in the tab's storage too, since
// an error page or the page for signing in may come in between.
function keepPastedText(form) {
  const fields = (button) => Object.fromEntries(new FormData(form, button));
  const remember = (state) => history.replaceState(state, "", location.href);
  const unanswered = JSON.parse(sessionStorage.getItem(UNANSWERED));
  sessionStorage.removeItem(UNANSWERED);
  form.addEventListener("change", () => remember({ fields: fields() }));
  form.addEventListener("submit", (event) => {
    if (!history.state?.isAnswered) remember({ fields: fields() });
    sessionStorage.setItem(UNANSWERED, JSON.stringify(fields(event.submitter)));
  });
  // This also makes the entry a GET, so that Back does not ask whether to post the form again.
  if ("answered" in form.dataset) return remember({ fields: unanswered ?? fields(), isAnswered: true });
  if (location.hash.startsWith("#text=")) return;
  const { show, ...kept } = history.state?.fields ?? unanswered ?? {};
  for (const [name, value] of Object.entries(kept)) form.elements[name].value = value;
  // A moment that is restored may have milliseconds.
  if (kept.at) form.elements.at.step = "any";
  if (history.state?.isAnswered) {
    if (show) form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "show", value: show }));
    // The answer may get a new entry in place of replacing this one, and Back must not then send the form again.
    remember({ fields: kept });
    form.requestSubmit();
  }
}

const paste = document.getElementById("paste");
if (paste) {
  addEventListener("hashchange", () => openSharedText(paste));
  keepPastedText(paste);
  openSharedText(paste);
}

// A browser carries what follows # through redirects, but not through a form.
const signIn = document.getElementById("sign-in");
if (signIn) signIn.action += location.hash;
document.querySelector("form[action$='/signout']")?.addEventListener("submit", () => sessionStorage.clear());
