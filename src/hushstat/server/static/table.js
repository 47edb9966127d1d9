// A list of things as a table that can be sorted, in the markup of pages/page.py.

import { shown } from "./numbers.js";
import { element, note } from "./page.js";

const MOST_ROWS = 1000;
const MOST_NARROW_COLUMNS = 3;
const collator = new Intl.Collator("en", { numeric: true });

function compare(a, b) {
  if (a == null || b == null) return (a == null) - (b == null);
  return typeof a === "number" ? a - b : collator.compare(a, b);
}

/** A column is `{title, value(row)}`, and may have a `show(row)` that gives text or an element. */
export function table(rows, columns, { sortable = true } = {}) {
  const kinds = columns.map(({ value }, i) =>
    i === 0 ? "key" : rows.some((row) => typeof value?.(row) === "number") ? "number" : "text",
  );

  function cell(row, { title, value, show }, i) {
    const content = show ? show(row) : typeof value(row) === "number" ? shown(value(row)) : value(row);
    const made = element(i ? "td" : "th", i ? { className: kinds[i] } : { scope: "row" }, content);
    made.dataset.title = title;
    return made;
  }

  const body = element("tbody");
  const line = (row) => element("tr", {}, ...columns.map((column, i) => cell(row, column, i)));
  const fill = (ordered) => body.replaceChildren(...ordered.slice(0, MOST_ROWS).map(line));
  const heads = columns.map(({ title, value }, i) => {
    const onclick = () => {
      const sign = heads[i].ariaSort === "ascending" ? -1 : 1;
      for (const head of heads) head.ariaSort = null;
      heads[i].ariaSort = sign > 0 ? "ascending" : "descending";
      fill(rows.toSorted((a, b) => sign * compare(value(a), value(b))));
    };
    const label = sortable && value ? element("button", { type: "button", onclick }, title) : title;
    return element("th", { scope: "col", className: kinds[i] }, label);
  });
  fill(rows);
  const className = columns.length > MOST_NARROW_COLUMNS ? "wide" : "";
  const whole = element("table", { className }, element("thead", {}, element("tr", {}, ...heads)), body);
  const more = `These are the first ${shown(MOST_ROWS)} of ${shown(rows.length)} rows, in the order chosen.`;
  const box = element("div", { className: "scroll", tabIndex: 0 }, whole);
  return element("div", {}, box, rows.length > MOST_ROWS && note(more));
}
