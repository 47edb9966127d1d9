// Signing in, and calls to the server with the token. It is kept until the tab closes.

import { action, address, byId, element } from "./page.js";

let token;

export async function request(path, body) {
  let reply;
  try {
    reply = await fetch(address(`v1/${path}`), {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
    });
  } catch {
    throw new Error("The server cannot be reached. Check the connection and try again.");
  }
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  const message = problem.error ?? `The server answered with status ${reply.status}. Try again later.`;
  throw Object.assign(new Error(message), { refused: reply.status < 500 });
}

export const api = async (path, body) => (await request(path, body)).json();
export const file = async (path) => (await request(path)).blob();

/** Charts and tables that the server drew, with all text escaped. The page's policy lets no script in. */
export const rendered = async (path) => element("div", { innerHTML: await (await request(path)).text() });

/** `load` fails if the token is no good. */
export function signIn(role, load) {
  const enter = async (given) => {
    if (!/^[!-~]+$/.test(given)) throw new Error("That is not a token. Paste it again, with nothing else.");
    token = given;
    await load();
    sessionStorage.setItem(role, token);
    byId("token").value = "";
    byId("sign-in").hidden = true;
    byId("signed-in").hidden = byId("sign-out").hidden = false;
  };
  byId("sign-in").onsubmit = action(() => enter(byId("token").value.trim()));
  byId("sign-out").onclick = () => {
    sessionStorage.clear();
    location.reload();
  };
  if (sessionStorage.getItem(role)) action(() => enter(sessionStorage.getItem(role)))();
}
