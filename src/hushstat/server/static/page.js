// What the three pages share. Text from anywhere else enters a page only as text nodes.

const MOST_ROWS = 1000;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

export const note = (text) => element("p", { className: "soft" }, text);

/** A path under the server's root, which a proxy may have moved. */
export const address = (path) => new URL(`../${path}`, import.meta.url);

export async function request(path, token, body) {
  let reply;
  try {
    reply = await fetch(address(`v1/${path}`), {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw new Error("The server cannot be reached. Check the connection and try again.");
  }
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  const message = problem.error ?? `The server answered with status ${reply.status}. Try again later.`;
  throw Object.assign(new Error(message), { status: reply.status });
}

export const api = async (...call) => (await request(...call)).json();

/** An event handler that shows its failure, and whose button cannot be pressed twice meanwhile. */
export function action(work) {
  return async (event) => {
    event?.preventDefault();
    const button = event?.submitter ?? event?.currentTarget ?? {};
    button.disabled = true;
    byId("problem").textContent = "";
    try {
      await work();
    } catch (error) {
      byId("problem").textContent = error.message;
    } finally {
      button.disabled = false;
    }
  };
}

/** Asks for a token, and keeps it until the tab closes. `load` fails if the token is no good. */
export function signIn(role, load) {
  const enter = async (token) => {
    if (!/^[!-~]+$/.test(token)) throw new Error("That is not a token. Paste it again, with nothing else.");
    await load(token);
    sessionStorage.setItem(role, token);
    byId("token").value = "";
    byId("sign-in").hidden = true;
    byId("signed-in").hidden = byId("sign-out").hidden = false;
  };
  byId("sign-in").onsubmit = action(() => enter(byId("token").value.trim()));
  byId("sign-out").onclick = () => {
    sessionStorage.removeItem(role);
    location.reload();
  };
  if (sessionStorage.getItem(role)) action(() => enter(sessionStorage.getItem(role)))();
}

/** Whole numbers stay as they are, since they may be years or ids. */
export function shown(value) {
  if (typeof value !== "number" || Number.isInteger(value)) return String(value ?? "");
  const size = Math.abs(value);
  if (size < 1e-4) return Number(value.toPrecision(3)).toExponential();
  return size < 100 ? String(Number(value.toPrecision(4))) : String(Number(value.toFixed(2)));
}

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** One number of decimals for a whole column, so that its digits line up. */
function writer(values) {
  const numbers = values.filter((value) => typeof value === "number" && value !== 0);
  if (numbers.some((value) => Math.abs(value) < 1e-4)) return shown;
  const decimals = Math.max(0, ...numbers.map((value) => shown(value).split(".")[1]?.length ?? 0));
  return (value) => (typeof value === "number" ? value.toFixed(decimals) : shown(value));
}

export function table(rows, names = Object.keys(rows[0] ?? {})) {
  const first = rows.slice(0, MOST_ROWS);
  const styles = names.map((name) => ({
    className: first.some((row) => typeof row[name] === "number") ? "number" : "",
  }));
  const writers = names.map((name) => writer(first.map((row) => row[name])));
  const line = (tag, text) => element("tr", {}, ...names.map((name, i) => element(tag, styles[i], text(name, i))));
  const head = element("thead", {}, line("th", (name) => name));
  const body = element("tbody", {}, ...first.map((row) => line("td", (name, i) => writers[i](row[name]))));
  return element(
    "div",
    {},
    element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, body)),
    rows.length > MOST_ROWS ? note(`${rows.length - MOST_ROWS} more rows are not shown.`) : null,
  );
}

export function meter(label, balance) {
  const { epsilon_left: left, epsilon_total: total, epsilon_spent: spent } = balance;
  const words =
    balance.accounting === "sum"
      ? `epsilon ${shown(left)} left of ${shown(total)}`
      : `epsilon ${shown(spent)} spent of ${shown(total)}; one more query may cost ${shown(left)}`;
  return element(
    "div",
    { className: "meter" },
    element("p", {}, element("strong", {}, label), `: ${words}`),
    element("progress", { max: total, value: total - spent, ariaLabel: label }),
    note(`delta ${shown(balance.delta_left)} left of ${shown(balance.delta_total)}`),
  );
}

export function download(name, blob) {
  const link = element("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
