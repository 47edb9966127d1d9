import { deltaLeft, inPeriod, meter } from "./balance.js";
import { invitations } from "./invitations.js";
import { atMost, counted, shown } from "./numbers.js";
import { action, button, buttons, byId, download, element, note, warning, when } from "./page.js";
import { api, file, rendered, signIn } from "./session.js";
import { table } from "./table.js";

const card = (title, ...parts) =>
  element("section", { className: "card" }, element("h2", {}, title), ...parts);
const heading = (text) => element("h3", {}, text);
const column = (title, name, show) => ({ title, value: (row) => row[name], show });
const campaignCards = new Map(); // by name. A refresh leaves what is typed and shown in them.

async function revoke({ name }) {
  if (!confirm(`Revoke the token of ${name}? It will never work again, and what it spent stays spent.`))
    return;
  await api("owner/revocations", { name });
  await refresh();
}

const OPTIONS_NOTE = "To use an option that starts with --, export the reports and run hushstat crowd infer.";
const ANALYSTS = [
  column("Analyst", "name"),
  column("Epsilon spent", "epsilon_spent"),
  column("Epsilon left", "epsilon_left", (analyst) => atMost(analyst.epsilon_left)),
  column("Delta left", "delta_left", deltaLeft),
  {
    title: "Token",
    show: (analyst) => (analyst.revoked ? "revoked" : button("Revoke", () => revoke(analyst))),
  },
];
const RELEASES = [
  column("Release", "release", (charge) => `${charge.release}${charge.finished ? "" : " (not finished)"}`),
  { title: "By", value: (charge) => charge.analyst ?? "the owner" },
  column("Epsilon", "epsilon"),
  column("When", "created", (charge) => when(charge.created)),
  { title: "Question", show: (charge) => (charge.sql ? element("code", {}, charge.sql) : charge.question) },
];
const WORKERS = [
  column("Worker", "worker"),
  column("Quality", "quality", (worker) => worker.quality?.toFixed(2) ?? "unknown"),
  column(
    "Likely range",
    "quality_low",
    ({ quality_low: low, quality_high: high }) => `${low?.toFixed(2) ?? 0} to ${high?.toFixed(2) ?? 1}`,
  ),
  column("Reports", "reports"),
];

function budgetCard(budget) {
  const command = `hushstat token create NAME --budget ${budget.name} --epsilon 1`;
  return card(
    `Budget ${budget.name}`,
    note(`It covers ${budget.tables.join(", ")}, and has paid for ${counted(budget.releases, "release")}.`),
    meter("All analysts", inPeriod(budget)),
    heading("Analysts"),
    budget.analysts.length > 0 &&
      table(
        budget.analysts.map((analyst) => inPeriod(analyst)),
        ANALYSTS,
      ),
    budget.per && note(`Each analyst's figures are those of their most used ${budget.per}.`),
    element(
      "p",
      { className: "aside" },
      "To add one, run this on the server: ",
      element("code", {}, command),
    ),
    heading("Latest releases"),
    budget.latest.length ? table(budget.latest, RELEASES) : note("None yet."),
  );
}

function campaignCard(campaign) {
  const path = `owner/campaigns/${encodeURIComponent(campaign.name)}`;
  const [counts, results] = [element("p"), element("div", { className: "results" })];
  const showResults = async () => {
    const [{ workers, notes }, figures] = await Promise.all([
      api(`${path}/workers`),
      rendered(`${path}/figures`),
    ]);
    const about = note("A worker without error has quality 1. A few randomised reports say little about it.");
    const found = [figures, heading("Workers"), about, table(workers, WORKERS)];
    if (notes.some((text) => text.includes("--"))) notes.push(OPTIONS_NOTE);
    results.replaceChildren(...notes.map(note), ...(workers.length ? found : []));
  };
  const save = async () => download(`${campaign.name}.csv`, await file(`${path}/reports`));
  const made = card(
    `Campaign ${campaign.name}`,
    counts,
    note(campaign.notice),
    campaign.closed ? warning("This campaign has closed.") : invitations(campaign, path, refresh),
    buttons(button("Show results", showResults), button("Export reports", save)),
    results,
  );
  const update = async ({ reports, enrolled, invited }) => {
    const before = counts.textContent;
    counts.textContent = `${counted(reports, "report")}. Workers: ${shown(enrolled)} joined, ${shown(invited)} invited.`;
    if (results.hasChildNodes() && counts.textContent !== before) await showResults();
  };
  return { made, update };
}

async function refresh() {
  const { budgets, campaigns } = await api("owner/overview");
  byId("budgets").replaceChildren(...budgets.map(budgetCard));
  for (const campaign of campaigns) {
    if (!campaignCards.has(campaign.name)) {
      campaignCards.set(campaign.name, campaignCard(campaign));
      byId("campaigns").append(campaignCards.get(campaign.name).made);
    }
    await campaignCards.get(campaign.name).update(campaign);
  }
}

byId("refresh").onclick = action(refresh);
signIn("owner", refresh);
