
const main = document.querySelector("main");
const PAUSE_MS = 1000;

// The cookie has taken the token's place, so keep it out of bookmarks and screenshots.
if (location.search) history.replaceState(null, "", location.pathname + location.hash);

function showLink(trouble) {
  const link = document.getElementById("link");
  const text = trouble || "Live";
  if (link.textContent !== text) link.textContent = text;
  link.classList.toggle("lost", Boolean(trouble));
}

// Swap a part of the page, and keep the reader's place: open folds, focus and scroll.
function swap(id, fresh) {
  const old = document.getElementById(id);
  const next = fresh.getElementById(id);
  for (const fold of old.querySelectorAll("details[id]")) {
    fresh.getElementById(fold.id)?.toggleAttribute("open", fold.open);
  }
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const name = (it) => `${it.closest("[id]").id} ${it.getAttribute("href")} ${it.ariaLabel}`;
  const wanted = focused && name(focused);
  const scrolled = scrollY;
  old.replaceWith(next);
  const stops = [...next.querySelectorAll("a, summary, [tabindex]")];
  if (focused) stops.find((it) => name(it) === wanted)?.focus({ preventScroll: true });
  scrollTo(scrollX, scrolled);
}

// A question that is still open keeps its form, and so whatever has been typed into it.
function mergeInbox(fresh) {
  const inbox = document.getElementById("inbox");
  const forms = [...fresh.getElementById("inbox").children];
  const open = new Set(forms.map((form) => form.id));
  for (const form of [...inbox.children]) if (!open.has(form.id)) form.remove();
  for (const form of forms) if (!document.getElementById(form.id)) inbox.append(form);
}

async function refresh() {
  const response = await fetch(`${location.pathname}?since=${main.dataset.version}`);
  const text = await response.text();
  showLink(response.ok ? "" : text);
  if (response.status !== 200) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  main.dataset.version = fresh.querySelector("main").dataset.version;
  mergeInbox(fresh);
  swap("top", fresh);
  swap("view", fresh);
}

async function follow() {
  const began = performance.now();
  if (!document.hidden) await refresh().catch(() => showLink("Not connected"));
  // Drawing shares the machine with the run, so a slow page is asked for less often.
  setTimeout(follow, Math.max(PAUSE_MS, performance.now() - began));
}
setTimeout(follow, PAUSE_MS);

function tell(form, text, refused = false) {
  const output = form.querySelector("output");
  output.textContent = text;
  output.classList.toggle("refused", refused);
}

// Approving passes the original on, so it is not offered over an edit.
function showEdited(form, edited) {
  if (!form.elements.approve) return;
  form.elements.approve.disabled = edited;
  form.elements.send.disabled = form.querySelector("[type=reset]").disabled = !edited;
}
main.addEventListener("input", ({ target }) => showEdited(target.form, target.value !== target.defaultValue));
main.addEventListener("reset", ({ target }) => showEdited(target, false));

main.addEventListener("click", async ({ target }) => {
  if (target.name !== "copy") return;
  const source = target.form.querySelector(".source");
  try {
    await navigator.clipboard.writeText(source.value);
    tell(target.form, "Copied.");
  } catch {
    source.select();
    tell(target.form, "The browser would not copy it. It is selected: copy it yourself.", true);
  }
});

main.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.dataset.sending) return;
  const answer = event.submitter?.name === "approve" ? { approve: true } : { text: form.elements.text?.value };
  form.dataset.sending = "yes";
  tell(form, "Sending…");
  try {
    const response = await fetch(form.dataset.path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ to: form.dataset.to, ...answer }),
    });
    tell(form, response.ok ? "Sent. The run is going on." : await response.text(), !response.ok);
  } catch {
    tell(form, "The console cannot be reached. Your text is still here.", true);
  }
  delete form.dataset.sending;
});
