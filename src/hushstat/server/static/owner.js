import { chart } from "./chart.js";
import { action, address, api, byId, download, element, meter, note, request, signIn, table, when } from "./page.js";

let token;

const card = (title, ...parts) => element("section", { className: "card" }, element("h2", {}, title), ...parts);
const heading = (text) => element("h3", {}, text);
const button = (text, work) => element("button", { className: "quiet", onclick: action(work) }, text);

function budgetCard(budget) {
  const analysts = budget.analysts.map((analyst) => ({
    analyst: analyst.name,
    spent: analyst.epsilon_spent,
    allowance: analyst.epsilon_total,
    token: analyst.revoked ? "revoked" : "active",
  }));
  const latest = budget.latest.map((charge) => ({
    release: charge.release,
    by: charge.analyst ?? "(owner)",
    epsilon: charge.epsilon,
    question: charge.question + (charge.finished ? "" : " (not finished)"),
    when: when(charge.created),
  }));
  return card(
    `Budget ${budget.name}`,
    note(`Tables: ${budget.tables.join(", ")}. Releases: ${budget.releases}.`),
    meter("Shared", budget),
    heading("Analysts"),
    analysts.length ? table(analysts) : note("None yet. Make a token with: hushstat token create"),
    heading("Latest releases"),
    latest.length ? table(latest) : note("None yet."),
  );
}

function campaignCard(campaign) {
  const name = encodeURIComponent(campaign.name);
  const path = `owner/campaigns/${name}`;
  const [links, results] = [element("pre", { hidden: true }), element("div")];
  const invite = async () => {
    const [{ worker, invitation }] = (await api(`${path}/invitations`, token, { count: 1 })).invitations;
    links.append(`${worker}  ${address(`join/${name}`)}#${invitation}\n`);
    links.hidden = false;
  };
  const infer = async () => {
    const { truths, workers, notes } = await api(`${path}/truths`, token);
    const keys = ["task", "round"].filter((key) => key in (truths[0] ?? {}));
    const plot = truths.some((row) => "truth_low" in row) ? chart(truths, keys, "truth") : null;
    const sides = [
      element("div", {}, heading("Truths"), plot, table(truths)),
      element("div", {}, heading("Workers"), table(workers)),
    ];
    results.replaceChildren(
      ...notes.map(note),
      element("div", { className: "columns even", hidden: !truths.length }, ...sides),
    );
  };
  const save = async () => download(`${campaign.name}.csv`, await (await request(`${path}/reports`, token)).blob());
  const open = campaign.enrolment === "open" ? `Anyone can join at ${address(`join/${name}`)}` : "By invitation.";
  return card(
    `Campaign ${campaign.name}`,
    element("p", {}, `Reports: ${campaign.reports}. Enrolled: ${campaign.enrolled}. Invited: ${campaign.invited}.`),
    note(`${campaign.notice} ${campaign.closed ? "Closed." : open}`),
    element(
      "div",
      { className: "row" },
      button("Show truths", infer),
      button("Export reports", save),
      campaign.closed ? null : button("Invite a worker", invite),
    ),
    links,
    results,
  );
}

async function refresh() {
  const { budgets, campaigns } = await api("owner/overview", token);
  byId("budgets").replaceChildren(...budgets.map(budgetCard));
  byId("campaigns").replaceChildren(...campaigns.map(campaignCard));
}

byId("refresh").onclick = action(refresh);
signIn("owner", (given) => {
  token = given;
  return refresh();
});
