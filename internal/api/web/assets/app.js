// Keys for lists, and a run's page that keeps itself up to date.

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
  const answer = await fetch(address, { redirect: "error", signal: AbortSignal.timeout(30_000) });
  if (!answer.ok) throw new Error(answer.statusText);
  return answer;
}

// Parts are compared with what the server sent last, not with the page, where someone
// may have unfolded things. All change at once, so that a button stays with its diff.
async function refresh(run, sent) {
  const page = new DOMParser().parseFromString(await (await read(location.href)).text(), "text/html");
  for (const part of page.querySelectorAll("[data-part]")) {
    if (sent.get(part.id) === part.innerHTML) continue;
    sent.set(part.id, part.innerHTML);
    const old = byId(part.id);
    const focused = old.contains(document.activeElement) && document.activeElement.id;
    for (const open of old.querySelectorAll("details[id][open]")) page.getElementById(open.id)?.setAttribute("open", "");
    old.replaceChildren(...part.childNodes);
    // Approve is never focused for someone: it may be another plan's by now.
    if (focused && focused !== "approve") byId(focused)?.focus();
  }
  document.title = page.title;
  log.dataset.empty = page.getElementById("log").dataset.empty;
  run.dataset.stamp = page.getElementById("run").dataset.stamp;
}

const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const shown = () => document.hidden && new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));

// Each question is an invocation that someone pays for, so a page that is hidden asks
// nothing, and one on which nothing happens asks less and less.
async function follow(run) {
  const sent = new Map([...run.querySelectorAll("[data-part]")].map((part) => [part.id, part.innerHTML]));
  for (let wait = 500; ; ) {
    await pause(wait);
    await shown();
    try {
      const news = await (await read(`${run.dataset.live}?cursor=${log.dataset.cursor}`)).json();
      const changed = news.stamp !== run.dataset.stamp;
      extendLog(news);
      if (changed) await refresh(run, sent);
      byId("offline").hidden = true;
      if (news.ended) return;
      wait = changed || news.text ? 1000 : Math.min(wait * 1.25, news.done ? 15_000 : 3000);
    } catch {
      byId("offline").hidden = false;
      wait = Math.min(wait * 2, 30_000);
    }
  }
}

if (log) log.scrollTop = log.scrollHeight;
if (byId("run")?.dataset.live) follow(byId("run"));
