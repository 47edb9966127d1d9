import { connect } from "./hushstat-device.mjs";
import { counted, typedNumber } from "./numbers.js";
import { action, button, byId, element, facts, note, when, whenBack } from "./page.js";
import { ReadingForm } from "./reading.js";
import { cost, costs, whatIsHidden, whatShows } from "./terms.js";

const MOST_CARDS = 200;
const CLOCK_MILLISECONDS = 20_000;
const invitation = location.hash.slice(1);
const tabs = new BroadcastChannel("hushstat");
let device, form;
let failures = new Map(); // why a report is not delivered, by its position

// People who share this browser are told apart by their invitations, and each has their own budget.
const people = {
  of: (code) => localStorage.getItem(`worker with ${code}`),
  set: (code, worker) => localStorage.setItem(`worker with ${code}`, worker),
};
const connectAs = (worker) => connect(location.href, { worker, pace: false });

/** A new invitation alone must not give anyone a fresh budget, so the page asks. */
function askWho(before) {
  byId("who").hidden = false;
  return new Promise((resolve) => {
    byId("same-person").onclick = () => resolve(before);
    byId("other-person").onclick = () => resolve(`invited ${invitation}`);
  }).finally(() => (byId("who").hidden = true));
}

async function findWorker() {
  const [known, latest] = [people.of(invitation), people.of(location.pathname) ?? "me"];
  const first = await connectAs(known ?? latest);
  if (known || !invitation || !(await first.status()).joined) return [known ?? latest, first];
  const worker = await askWho(latest);
  return [worker, await connectAs(worker)];
}

function reportCard(entry, position) {
  const headings = { drawn: "Not sent", approved: "Not delivered yet", delivered: "Delivered" };
  const subject = device.campaign.grid ? "your reading" : (entry.hiddenTask ?? entry.task);
  const sent = [
    ["Task", entry.task],
    entry.round && ["Round", entry.round],
    ["Randomised code", entry.report],
  ];
  const isDelivered = entry.state === "delivered";
  const failure = failures.get(position);
  const send = () => deliver({ alsoDrawn: entry.state === "drawn" });
  return element(
    "section",
    { className: `card ${entry.state}` },
    element("h3", { className: isDelivered ? "good" : "" }, `${headings[entry.state]}: ${subject}`),
    note([entry.time && when(entry.time), !isDelivered && failure?.message].filter(Boolean).join(". ")),
    element("details", {}, element("summary", {}, "What the organiser gets"), facts(sent.filter(Boolean))),
    !isDelivered && button(entry.state === "drawn" ? "Send" : "Send again", send),
  );
}

/** Why there is nothing to answer now, if so. */
function whyFinished({ reportsLeft, renews }, ofThisRound) {
  const { grid, location: hidden, everySeconds, per } = device.campaign;
  const hasTasks = form.offerAllBut(new Set(ofThisRound.map((entry) => entry.hiddenTask ?? entry.task)));
  if (device.about.closed) return "This campaign has closed.";
  if (!reportsLeft)
    return `You have sent all your reports.${renews ? ` You can send more from ${when(renews)}.` : ""}`;
  if (hasTasks && !(grid && hidden && ofThisRound.length)) return "";
  const next =
    everySeconds || per ? ` The next round starts ${when(device.campaign.stepAt(Date.now()).end)}.` : "";
  return `There is nothing more to answer in this round.${next}`;
}

async function show() {
  const status = await device.status();
  const { joined, round, reports, reportsLeft, spent, spentEver, neededEpsilon, maxEpsilon } = status;
  const { per, maxReports } = device.campaign;
  const finished = whyFinished(
    status,
    reports.filter((entry) => entry.round === round),
  );
  const mustRaise = neededEpsilon > maxEpsilon;
  byId("finished").textContent = finished;
  byId("finished").hidden = !finished;
  byId("joining").hidden = Boolean(finished) || (joined && !mustRaise);
  byId("reading").hidden = Boolean(finished) || !byId("joining").hidden;
  byId("raising").hidden = !mustRaise;
  byId("raising").textContent =
    `Your limit in this browser is epsilon ${cost(maxEpsilon)}, over all campaigns here. ` +
    `To take part in full, it must be ${cost(neededEpsilon)}.`;
  byId("join").textContent = mustRaise
    ? `Raise my limit to ${cost(neededEpsilon)} and take part`
    : "Take part";
  byId("round").textContent = round === undefined ? "" : `Round: ${round}`;
  byId("left").textContent =
    `You have ${reportsLeft} of ${counted(maxReports, "report")} left${per ? ` this ${per}` : ""}.`;
  const ever = spentEver > spent ? `, and ${cost(spentEver)} since you began` : "";
  byId("spent").textContent =
    `You have spent epsilon ${cost(spent)} of your limit of ${cost(maxEpsilon)}${ever}`;
  showReports(reports, round);
}

/** Cards are made again only when they change, so that one that is open stays open. */
function showReports(reports, round) {
  const state = JSON.stringify([
    reports.map((entry) => entry.state),
    round,
    [...failures.values()].map(String),
  ]);
  if (byId("reports").dataset.state === state) return;
  byId("reports").dataset.state = state;
  const cards = (keeps) =>
    [...reports.entries()]
      .filter(([, entry]) => keeps(entry))
      .slice(-MOST_CARDS)
      .reverse();
  const fill = (id, keeps) =>
    byId(id).replaceChildren(...cards(keeps).map(([i, entry]) => reportCard(entry, i)));
  fill("reports", (entry) => entry.round === round);
  fill("earlier-reports", (entry) => entry.round !== round);
  const earlier = reports.filter((entry) => entry.round !== round);
  const waiting = earlier.filter((entry) => entry.state !== "delivered").length;
  byId("earlier").hidden = !earlier.length;
  byId("earlier-count").textContent =
    `${counted(earlier.length, "report")} of other rounds` + (waiting ? `, ${waiting} not delivered` : "");
}

async function changed() {
  tabs.postMessage("changed");
  await show();
}

async function deliver(options) {
  failures = await device.deliver(options);
  await changed();
  if (failures.size) throw [...failures.values()][0];
}

async function send() {
  const reading = form.read();
  if (!reading) return;
  const before = (await device.status()).reports;
  try {
    const sent = await device.report(reading);
    if (!sent) throw new Error("You have sent all your reports.");
    if (before.some((entry) => entry.task === sent.task && entry.round === sent.round)) {
      throw new Error("You have answered this already. Its report cannot change.");
    }
    byId("reading").reset();
    failures.set(before.length, sent.error);
    if (sent.error) throw new Error(`${sent.error.message} Your report is kept, and will be sent again.`);
  } finally {
    await changed();
  }
}

async function start() {
  let worker;
  [worker, device] = await findWorker();
  const { campaign, about } = device;
  const remember = () => [invitation, location.pathname].forEach((code) => code && people.set(code, worker));
  form = new ReadingForm(campaign);
  document.title = byId("title").textContent = decodeURIComponent(location.pathname.split("/").pop());
  byId("description").textContent = about.description;
  byId("hidden").textContent = whatIsHidden(campaign);
  byId("shows").replaceChildren(...whatShows(campaign).map((text) => element("li", {}, text)));
  byId("terms").textContent = `This page has checked the campaign's terms. ${costs(campaign)}`;
  byId("join").onclick = action(async () => {
    const { neededEpsilon, maxEpsilon } = await device.status();
    await device.join();
    remember();
    if (neededEpsilon > maxEpsilon) await device.setMaxEpsilon(neededEpsilon);
    await changed();
  });
  byId("reading").onsubmit = action(send);
  byId("limit").onsubmit = action(async () => {
    await device.setMaxEpsilon(typedNumber(byId("cap").value, "Your limit"));
    await changed();
  });
  await show();
  byId("checked").hidden = false;

  tabs.onmessage = show;
  whenBack(deliver);
  setInterval(show, CLOCK_MILLISECONDS);
  if ((await device.status()).joined) {
    remember();
    await deliver();
  }
}

addEventListener("hashchange", () => location.reload()); // another person's link, in the same tab
action(start)();
