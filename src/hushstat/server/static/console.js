import { inPeriod, meter } from "./balance.js";
import { fillLimits, typedLimits } from "./limits.js";
import { atMost, counted, shown, typedNumber } from "./numbers.js";
import { action, button, buttons, byId, copyButton, download, element, facts, note } from "./page.js";
import { warning, when, whenBack } from "./page.js";
import { api, file, rendered, signIn } from "./session.js";
import { table } from "./table.js";

const HISTORY_STEP = 50;
const RETRY_MILLISECONDS = 5000;
let choices = {}; // options that have no field, from a query in the history that was asked with them
let allowance; // undefined while it is not known
let periods; // the first and last that a query may name
let retry;
let latestShown = 0; // so that a slow answer cannot replace one that was asked for after it

function edit({ sql, epsilon = 1, period, ...others }) {
  byId("period").value = period ?? "";
  byId("sql").value = sql;
  byId("epsilon").value = epsilon;
  choose(fillLimits(others));
  showBalances();
}

function choose(others) {
  choices = others;
  const names = Object.keys(others).join(", ").replaceAll("_", " ");
  byId("choices").textContent = names && `With the same ${names} as before, until you edit the SQL.`;
}

/** What is left is shown only while it is known: a query that was cut off may still have been charged. */
async function refresh() {
  clearTimeout(retry);
  try {
    [allowance] = await Promise.all([api("allowance"), showHistory(0)]);
    showBalances();
  } catch (error) {
    allowance = undefined;
    byId("room").textContent = "What is left is not known.";
    byId("balances").replaceChildren(
      note(error.refused ? error.message : "Not known until the server answers."),
    );
    if (!error.refused) retry = setTimeout(() => refresh().catch(() => {}), RETRY_MILLISECONDS);
    throw error;
  }
}

function showBalances() {
  if (!allowance) return;
  const typed = byId("period").value.trim();
  const isOnePeriod = typed.length === periods?.[0].length;
  const both = [allowance, allowance.budget].map((balance) => inPeriod(balance, isOnePeriod && typed));
  byId("balances").replaceChildren(meter(`You (${allowance.name})`, both[0]), meter("All analysts", both[1]));
  const left = Math.min(...both.map((balance) => balance.epsilon_left));
  const canChoose = both.every((balance) => balance.delta_left > 0);
  const grouping = canChoose || !left ? "" : " No delta is left, so groups must be listed.";
  byId("room").textContent = `${atMost(left)} left.${grouping}`;
}

async function showHistory(offset) {
  const { answers, more } = await api(`answers?limit=${HISTORY_STEP}&offset=${offset}`);
  if (!offset) byId("history").replaceChildren();
  byId("history").append(...answers.map(historyEntry));
  byId("no-history").hidden = offset + answers.length > 0;
  byId("older").hidden = !more;
  byId("older").onclick = action(() => showHistory(offset + answers.length));
}

function historyEntry({ id, request, asked, release, epsilon }) {
  const open = () => show(() => api(`answers/${id}`), request);
  const cost = epsilon ? `you paid epsilon ${shown(epsilon)}` : "free for you";
  return element(
    "li",
    {},
    element(
      "button",
      { onclick: action(id ? open : () => edit(request)), disabled: !id && !request },
      element("code", {}, request?.sql.slice(0, 200) ?? "(the SQL was not kept)"),
      element("span", { className: "aside" }, `Release ${release}, ${when(asked)}, ${cost}`),
      !id && element("span", { className: "aside" }, "No answer is stored."),
    ),
  );
}

async function show(fetchAnswer, request) {
  const turn = ++latestShown;
  const place = (...parts) =>
    turn === latestShown && byId("answer").replaceChildren(...parts.filter(Boolean));
  place(note("Working…"));
  try {
    const { id, receipt, summary } = await fetchAnswer();
    const cost = receipt.replayed
      ? "Stored answer, at no cost"
      : `Answer, at epsilon ${shown(receipt.epsilon)}`;
    place(
      element("h2", {}, cost),
      request && element("pre", {}, request.sql),
      request?.period && note(`For the period ${request.period}.`),
      exports(id, receipt.id, request),
      await rendered(`answers/${id}?form=figures`),
      element("h3", {}, "How this was made"),
      facts(summary.filter(([heading]) => heading !== "Note")),
    );
    byId("answer").scrollIntoView({ block: "nearest" });
  } catch (error) {
    place(!error.refused && warning("No answer arrived. If it was charged, it will appear in the history."));
    throw error;
  }
}

function exports(id, release, request) {
  const title = element("input", { id: "title", maxLength: 300, placeholder: "Its title (optional)" });
  title.ariaLabel = "The report's title";
  const as = (form) => file(`answers/${id}?${new URLSearchParams({ form, title: title.value })}`);
  const save = (form) => async () => download(`release-${release}.${form}`, await as(form));
  const change = () => {
    edit(request);
    byId("sql").focus();
  };
  return buttons(
    request && button("Edit", change),
    copyButton("Copy rows", async () => (await as("tsv")).text()),
    button("CSV", save("csv")),
    button("JSON", save("json")),
    element("div", { className: "pair" }, button("Report", save("html")), title),
  );
}

function described(offered) {
  const declared = ({ name, bounds, groups }) => [
    name === offered.person && "the person",
    bounds?.map(shown).join(" to "),
    groups && `${counted(groups, "value")} listed`,
  ];
  const columns = [
    { title: "Column", value: (column) => column.name },
    { title: "Holds", value: (column) => [column.type, ...declared(column)].filter(Boolean).join(", ") },
  ];
  const summary = element("summary", {}, offered.name + (offered.public ? " (public)" : ""));
  const list = table(offered.columns, columns, { sortable: false });
  return element("details", { open: !offered.public }, summary, note(offered.description), list);
}

byId("ask").onsubmit = action(async () => {
  const request = {
    ...choices,
    ...typedLimits(),
    sql: byId("sql").value,
    epsilon: typedNumber(byId("epsilon").value, "Epsilon"),
  };
  if (byId("period").value.trim()) request.period = byId("period").value.trim();
  if (request.epsilon <= 0) throw new Error("Epsilon must be above 0.");
  try {
    await show(() => api("query", request), request);
  } finally {
    await refresh().catch(() => {});
  }
});
byId("period").oninput = showBalances;
byId("sql").oninput = () => choose({});
byId("sql").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("run").click();
};

signIn("analyst", async () => {
  const { tables } = await api("tables");
  periods = tables.find((offered) => offered.periods)?.periods;
  await refresh();
  byId("period").parentElement.hidden = !periods;
  byId("periods").textContent = periods
    ? `Periods run from ${periods.join(" to ")}. Type one, such as ${periods[1]}.`
    : "";
  if (periods && allowance.per) byId("periods").append(` Without one, every ${allowance.per} is charged.`);
  byId("tables").replaceChildren(...tables.map(described));
  const name = tables.find((offered) => !offered.public)?.name ?? "";
  edit({
    sql: name && `SELECT COUNT(*) FROM ${/^[a-z_]\w*$/i.test(name) ? name : `"${name}"`}`,
    period: allowance.per && periods?.[1],
    epsilon: Math.min(1, Math.max(0.001, Number((allowance.epsilon_total / 10).toPrecision(1)))),
  });
  whenBack(refresh);
});
