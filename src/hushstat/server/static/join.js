import { Campaign, MICRO } from "./channel.js";
import { remember } from "./memory.js";
import { action, api, byId, element, note } from "./page.js";

const MOST_LISTED_TASKS = 5000;
const MAX_NAME = 1000;
const NO_ROUND = "(none)";
const name = location.pathname.split("/").pop();
const path = `campaigns/${name}`;
const canonical = (text) => text.trim().normalize("NFC");
const round = canonical(new URLSearchParams(location.search).get("round") ?? "") || undefined;
let campaign, about;

const mine = (record) => record.campaigns[campaign.id];
const spentBy = (record) =>
  Object.values(record.campaigns).reduce((sum, { entries }) => entries.reduce((a, e) => a + e.micro, sum), 0);
const bodyOf = (entries) => ({ reports: entries.map(({ task, round, report }) => ({ task, round, report })) });
const find = (record, sought) => mine(record).entries.find((e) => e.task === sought.task && e.round === sought.round);
const mark = (entries, state) => remember((record) => entries.forEach((e) => (find(record, e).state = state)));

function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The server's rules, from crowd/names.py. A report that broke them would cost epsilon and never arrive. */
function checkName(text, what) {
  if (/[\p{Cc}\p{Cs}]/u.test(text)) throw new Error(`A ${what} cannot hold a control character, such as a tab.`);
  if ([...text].length > MAX_NAME) throw new Error(`A ${what} can have at most ${MAX_NAME} characters.`);
  if (what === "round" && text === NO_ROUND) throw new Error(`${NO_ROUND} stands for no round. Ask for another link.`);
}

async function randomise() {
  const task = canonical(byId("task").value);
  const value = Number(byId("value").value);
  if (!task || Number.isNaN(value)) throw new Error("Give a task and an answer.");
  checkName(task, "task");
  if (round) checkName(round, "round");
  if (campaign.tasks && !campaign.tasks.includes(task)) throw new Error("The campaign does not list that task.");
  // Enrolling comes first, so that a refusal costs nothing. Opening the link alone uses no invitation.
  const { key } = mine(await remember(() => {}));
  await api(`${path}/enrol`, null, { key, invitation: location.hash.slice(1) || null });
  const stored = await remember((record) => {
    const { entries } = mine(record);
    const cap = Math.round(byId("cap").valueAsNumber * MICRO);
    if (find(record, { task, round })) throw new Error("You have answered this task. Its report cannot change.");
    if (entries.length >= campaign.maxReports) throw new Error("You have made all the reports that it allows.");
    if (!(Math.max(spentBy(record) + campaign.micro, campaign.micro * campaign.maxReports) <= cap)) {
      byId("limit").open = true;
      throw new Error("This would pass this browser's limit on epsilon. Nothing was sent. Raise it to go on.");
    }
    entries.push({ task, round, report: campaign.randomise(value), micro: campaign.micro, state: "drawn" });
  });
  byId("reading").reset();
  show(stored);
}

async function deliver(record, entries) {
  await api(`${path}/reports`, mine(record).key, bodyOf(entries));
  show(await mark(entries, "delivered"));
}

/** A post is stored whole or not at all, so after a refusal each report goes alone. Gives the refusals. */
async function resend(record, entries) {
  try {
    await deliver(record, entries);
    return [];
  } catch (error) {
    const refused = error.status >= 400 && error.status < 500 && error.status !== 429; // 429 asks for fewer posts
    if (!refused) throw error;
    if (entries.length === 1) return [error];
    const refusals = [];
    for (const entry of entries) refusals.push(...(await resend(record, [entry])));
    return refusals;
  }
}

function reportCard(entry) {
  const send = action(async () => {
    const record = await mark([entry], "approved");
    show(record);
    await deliver(record, [entry]);
  });
  const delivered = entry.state === "delivered";
  const headings = { drawn: "Ready to send", approved: "Not delivered yet", delivered: "Delivered" };
  return element(
    "section",
    { className: `card ${entry.state}` },
    element("h2", { className: delivered ? "good" : "" }, `${headings[entry.state]}: ${entry.task}`),
    note(`This ${delivered ? "was" : "will be"} sent, with this browser's random key:`),
    element("pre", {}, JSON.stringify(bodyOf([entry]))),
    delivered ? null : note("Send it whatever it says: choosing by the report would give your answer away."),
    delivered ? null : element("button", { onclick: send }, entry.state === "drawn" ? "Send" : "Send again"),
  );
}

function choose(id, options) {
  const list = [new Option("Choose…", ""), ...options];
  byId(id).replaceWith(element("select", { id, required: true }, ...list));
}

function show(record) {
  const { entries } = mine(record);
  const open = campaign.tasks?.filter((task) => !find(record, { task, round }));
  if (open && campaign.tasks.length <= MOST_LISTED_TASKS) {
    const chosen = byId("task").value;
    choose("task", open.map((task) => new Option(task, task, false, task === chosen)));
  }
  const finished = about.closed || entries.length >= campaign.maxReports || open?.length === 0;
  byId("reading").hidden = finished || entries.some((entry) => entry.state === "drawn");
  byId("finished").hidden = !finished;
  byId("finished").textContent = about.closed ? "This campaign has closed." : "There is nothing more to answer.";
  byId("spent").textContent = `This browser has spent epsilon ${spentBy(record) / MICRO}`;
  byId("reports").replaceChildren(...entries.map(reportCard).reverse());
}

async function start() {
  const [file, told] = await Promise.all([api(path), api(`${path}/about`)]);
  [campaign, about] = [new Campaign(file), told];
  document.title = byId("title").textContent = decodeURIComponent(name) + (round ? `, round ${round}` : "");
  byId("description").textContent = about.description;
  byId("terms").textContent =
    `Checked by this page: at most ${campaign.maxReports} report(s) at epsilon ${campaign.micro / MICRO} each, ` +
    `${(campaign.micro * campaign.maxReports) / MICRO} in all. The organiser sees which tasks you answer, and when.`;
  if (campaign.labels) choose("value", campaign.labels.map((label, position) => new Option(label, position)));
  else byId("prompt").textContent = `Your reading, from ${campaign.range.join(" to ")}`;
  const record = await remember((all) => (all.campaigns[campaign.id] ??= { key: newKey(), entries: [] }));
  show(record);
  byId("checked").hidden = false;
  // The server keeps one copy of a report however often it comes, so all that was approved goes again.
  const approved = mine(record).entries.filter((entry) => entry.state !== "drawn");
  const refusals = [];
  for (let at = 0; at < approved.length; at += 100) {
    refusals.push(...(await resend(record, approved.slice(at, at + 100))));
  }
  if (refusals.length) throw refusals[0];
}

byId("reading").onsubmit = action(randomise);
action(start)();
