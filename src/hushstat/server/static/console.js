import { chart } from "./chart.js";
import { action, api, byId, download, element, meter, note, shown, signIn, table, when } from "./page.js";

let token;
let choices = {}; // bounds and the like, from a query in the history that was asked with them

function fill({ sql, epsilon = 1, ...others }) {
  byId("sql").value = sql;
  byId("epsilon").value = epsilon;
  choose(others);
}

function choose(others) {
  choices = others;
  const names = Object.keys(others).join(", ");
  byId("choices").textContent = names && `With the same ${names} as before, until you edit the SQL.`;
}

async function refresh() {
  const [allowance, { history }] = await Promise.all([api("allowance", token), api("history", token)]);
  byId("balances").replaceChildren(
    meter(`You (${allowance.name})`, allowance),
    meter(`Everyone (${allowance.budget.name})`, allowance.budget),
  );
  byId("room").textContent = `${shown(Math.min(allowance.epsilon_left, allowance.budget.epsilon_left))} left`;
  const entries = history.map(({ request, asked, replayed, epsilon }) => {
    const onclick = () => {
      fill(request);
      byId("sql").focus();
    };
    const cost = replayed ? "free repeat" : `epsilon ${shown(epsilon)}`;
    const words = [
      element("code", {}, request?.sql.slice(0, 200) ?? "(not answered)"),
      element("span", { className: "soft" }, `${when(asked)}, ${cost}`),
    ];
    return element("li", {}, element("button", { onclick, disabled: !request }, ...words));
  });
  byId("history").replaceChildren(...(entries.length ? entries : [element("li", {}, note("Nothing asked yet."))]));
  return allowance;
}

function described(offered) {
  const rows = offered.columns.map(({ name, type, bounds, groups }) => ({
    column: name,
    type,
    declared: [name === offered.person && "person", bounds?.join(" to "), groups && `${groups} groups`]
      .filter(Boolean)
      .join(", "),
  }));
  const summary = element("summary", {}, offered.name + (offered.public ? " (public)" : ""));
  return element("details", { open: !offered.public }, summary, note(offered.description), table(rows));
}

function show(answer) {
  const { rows, summary, receipt } = answer;
  const names = answer.columns.map((column) => column.name);
  const figures = names.filter((name) => names.includes(`${name}_low`) && names.includes(`${name}_high`));
  const measured = figures.flatMap((name) => [name, `${name}_low`, `${name}_high`]);
  const keys = names.slice(0, -1).filter((name) => !measured.includes(name)); // the last marks noisy figures
  const plot = element("div");
  const picker = element("select", {}, ...figures.map((name) => new Option(name, name)));
  picker.onchange = () => plot.replaceChildren(chart(rows, keys, picker.value));
  picker.onchange();
  const save = () => download(`release-${receipt.id}.json`, new Blob([JSON.stringify({ receipt, rows })]));
  byId("answer").replaceChildren(
    element("h2", {}, receipt.replayed ? "Stored answer, at no cost" : "Answer"),
    element("label", { hidden: figures.length < 2 || !rows.length }, "Chart", picker),
    plot,
    rows.length ? table(rows, names) : note("The answer has no rows."),
    element("h3", {}, "Receipt"),
    element("dl", {}, ...summary.flatMap(([head, text]) => [element("dt", {}, head), element("dd", {}, text)])),
    element("button", { className: "quiet", onclick: save }, "Download as JSON"),
  );
}

byId("ask").onsubmit = action(async () => {
  byId("answer").replaceChildren(note("Working…"));
  try {
    show(await api("query", token, { ...choices, sql: byId("sql").value, epsilon: byId("epsilon").valueAsNumber }));
  } catch (error) {
    byId("answer").replaceChildren();
    throw error;
  } finally {
    await refresh();
  }
});
byId("sql").oninput = () => choose({});
byId("sql").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("run").click();
};

signIn("analyst", async (given) => {
  token = given;
  const [allowance, { tables }] = await Promise.all([refresh(), api("tables", token)]);
  byId("tables").replaceChildren(...tables.map(described));
  const name = tables.find((offered) => !offered.public)?.name ?? "";
  fill({
    sql: name && `SELECT COUNT(*) FROM ${/^[a-z_]\w*$/i.test(name) ? name : `"${name}"`}`,
    epsilon: Math.min(1, Math.max(0.001, Number((allowance.epsilon_total / 10).toPrecision(1)))),
  });
});
