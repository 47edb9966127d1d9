// The console's optional limits and groups, between a query's fields and the text that is typed for them.

import { typedNumber } from "./numbers.js";
import { byId } from "./page.js";

const lines = (text) => text.split("\n").filter((line) => line.trim());

function bounds(line) {
  const [, name, ...ends] = line.match(/^(.+)=([^=:]+):([^=:]+)$/) ?? [];
  if (!name) throw new Error("Bounds: write one column on each line, as in amount=0:500.");
  return [name.trim(), ends.map((end) => typedNumber(end, "Bounds"))];
}

function whole(text) {
  if (!/^\d+$/.test(text.trim()))
    throw new Error("The most rows or groups for one person must be a whole number.");
  return Number(text);
}

const FIELDS = {
  bounds: {
    read: (text) => Object.fromEntries(lines(text).map(bounds)),
    write: (given) =>
      Object.entries(given)
        .map(([name, ends]) => `${name}=${ends.join(":")}`)
        .join("\n"),
  },
  groups: {
    read: (text) => lines(text).map((line) => line.split(/[|\t]/).map((key) => key.trim() || null)),
    write: (given) => given.map((group) => group.join(" | ")).join("\n"),
  },
  max_rows: { read: whole, write: String },
  max_groups: { read: whole, write: String },
};

let filled = {}; // what `fillLimits` was given. A field that is left as it is sends exactly that again.

const input = (name) => byId(name.replace("_", "-"));
const written = (name) => (filled[name] == null ? "" : FIELDS[name].write(filled[name]));

/** Gives those of the options that have no field. */
export function fillLimits(options) {
  filled = options;
  for (const name in FIELDS) input(name).value = written(name);
  byId("limits").open = Object.keys(FIELDS).some(written);
  return Object.fromEntries(Object.entries(options).filter(([name]) => !(name in FIELDS)));
}

export function typedLimits() {
  const given = Object.keys(FIELDS).filter((name) => input(name).value.trim());
  const read = (name) =>
    input(name).value === written(name) ? filled[name] : FIELDS[name].read(input(name).value);
  return Object.fromEntries(given.map((name) => [name, read(name)]));
}
