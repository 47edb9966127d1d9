// The owner's links to one campaign. The server keeps only a hash of an invitation, so this tab keeps them.

import { checkedName } from "./hushstat-device.mjs";
import { action, address, button, buttons, copyButton, download, element, note } from "./page.js";
import { api } from "./session.js";
import { table } from "./table.js";

export function invitations(campaign, path, refresh) {
  const key = `invitations ${campaign.id}`;
  const kept = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  const count = element("input", {
    name: "count",
    type: "number",
    min: 1,
    max: 10_000,
    value: 1,
    required: true,
  });
  const round = element("input", { name: "round", maxLength: 1000 });
  const links = element("div", { className: "links" });

  function link(invitation) {
    const url = address(`join/${encodeURIComponent(campaign.name)}`);
    if (round.value.trim()) url.search = `round=${encodeURIComponent(checkedName(round.value, "round"))}`;
    url.hash = invitation;
    return url.href;
  }

  function show() {
    const rows = kept.map(({ worker, invitation }) => ({ worker, link: link(invitation) }));
    const lines = (separator) => rows.map((row) => `${row.worker}${separator}${row.link}\n`).join("");
    const columns = [
      { title: "Worker", value: (row) => row.worker },
      { title: "Link", show: (row) => element("code", {}, row.link) },
    ];
    const save = () => download(`${campaign.name}-links.csv`, new Blob([`worker,link\n${lines(",")}`]));
    const open = element("p", {}, "Anyone can join at ", element("code", {}, link("")));
    const made = [
      table(rows, columns, { sortable: false }),
      note(
        "Each link is for one person. Save them before you sign out or close this tab: they cannot be shown again.",
      ),
      buttons(
        button("Save links", save),
        copyButton("Copy links", () => lines("\t")),
      ),
    ];
    links.replaceChildren(...(campaign.enrolment === "open" ? [open] : []), ...(rows.length ? made : []));
  }

  const onsubmit = action(async () => {
    link(""); // a bad round is refused before anything is made
    kept.push(...(await api(`${path}/invitations`, { count: count.valueAsNumber })).invitations);
    show();
    sessionStorage.setItem(key, JSON.stringify(kept));
    await refresh();
  });
  round.oninput = () => action(show)();
  show();
  const fields = [
    element("label", { className: "short" }, "Workers", count),
    element("label", { hidden: campaign.has_clock }, "Round that the links are for (optional)", round),
  ];
  return element(
    "div",
    {},
    element("form", { onsubmit }, buttons(...fields, element("button", {}, "Invite"))),
    links,
  );
}
