// Keys for lists, and pages that keep themselves up to date.

const byId = (id) => document.getElementById(id);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  const target = { "/": document.querySelector("input[type=search]"), j: rows[at + 1], k: rows[at - 1] }[event.key];
  if (target) {
    event.preventDefault();
    target.focus();
  }
});

// A second click would be refused, and its error would hide that the first went through.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.submitter?.formMethod === "dialog") return;
  // The button may have come under the pointer after someone took aim at another.
  if (form.closest("[data-poll]")?.changedAt > Date.now() - 1000) return event.preventDefault();
  if (form.method === "post" && form.dataset.sent > Date.now() - 3000) event.preventDefault();
  form.dataset.sent = Date.now();
});

document.querySelector(".node.chosen")?.scrollIntoView({ block: "nearest", inline: "center" });

const log = byId("log");
const mostCharacters = 500_000;

function extendLog(news) {
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  if (news.replaces) log.replaceChildren();
  if (news.text) log.append(news.text);
  let cut = Boolean(news.earlier);
  while (log.childNodes.length > 1 && log.textContent.length > mostCharacters) {
    log.firstChild.remove();
    cut = true;
  }
  if (cut) {
    byId("skipped").hidden = false;
    byId("skipped").querySelector("a").search = "";
  }
  log.dataset.cursor = news.cursor;
  if (following) log.scrollTop = log.scrollHeight;
}

async function read(address) {
  const answer = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(30_000) });
  if (!answer.ok) throw new Error(answer.statusText);
  return answer;
}

const parts = (page) => [...page.querySelectorAll("[data-part]")];
const sent = new Map(parts(document).map((part) => [part.id, part.innerHTML]));

// A part in which someone is filling in a form is left as it is.
const inUse = (part) => part.querySelector(".menu[open]") || [...part.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);

// Parts are compared with what the server sent last, not with the page, where someone
// may have unfolded things. All change at once, so that a button stays with its diff.
async function refresh(keep = () => false, source = "") {
  const page = new DOMParser().parseFromString(await (await read(source || location.href)).text(), "text/html");
  for (const part of parts(page)) {
    const old = byId(part.id);
    Object.assign(old.dataset, part.dataset);
    if (sent.get(part.id) === part.innerHTML || keep(old)) continue;
    sent.set(part.id, part.innerHTML);
    old.changedAt = Date.now();
    const focused = old.contains(document.activeElement) && document.activeElement;
    for (const open of old.querySelectorAll("details[id][open]")) page.getElementById(open.id)?.setAttribute("open", "");
    old.replaceChildren(...part.childNodes);
    // Approve is never focused for someone: it may be another plan's by now.
    if (focused.href) [...old.querySelectorAll("a")].find((link) => link.href === focused.href)?.focus();
    else if (focused.id && focused.id !== "approve") byId(focused.id)?.focus();
  }
  document.title = page.title;
  return page;
}

const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const shown = () => document.hidden && new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));

// Each question is an invocation that someone pays for, so a page that is hidden asks
// nothing, and one on which nothing happens asks less and less.
async function follow(run) {
  for (let wait = 500; ; ) {
    await pause(wait);
    await shown();
    try {
      const news = await (await read(`${run.dataset.live}?cursor=${log.dataset.cursor}`)).json();
      const changed = news.stamp !== run.dataset.stamp;
      extendLog(news);
      if (changed) {
        const page = await refresh();
        log.dataset.empty = page.getElementById("log").dataset.empty;
        run.dataset.stamp = page.getElementById("run").dataset.stamp;
      }
      byId("offline").hidden = true;
      if (news.ended) return;
      wait = changed || news.text ? 1000 : Math.min(wait * 1.25, news.done ? 15_000 : 3000);
    } catch {
      byId("offline").hidden = false;
      wait = Math.min(wait * 2, 30_000);
    }
  }
}

// The server says how many seconds to wait, which are few while a run is at work,
// and may name a page that has only the parts for which news is due.
async function poll(part) {
  for (let failed = false; ; ) {
    await pause(1000 * (failed ? 30 : part.dataset.poll));
    await shown();
    failed = await refresh(inUse, part.dataset.source).then(() => false, () => true);
    byId("offline").hidden = !failed;
  }
}

for (const end of document.querySelectorAll("#log, [data-end]")) end.scrollTop = end.scrollHeight;
document.querySelector("[data-end]")?.scrollIntoView({ block: "nearest" });
for (const part of document.querySelectorAll("[data-poll]")) poll(part);
if (byId("run")?.dataset.live) follow(byId("run"));
