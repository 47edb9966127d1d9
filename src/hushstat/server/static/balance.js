// What a budget or an allowance has left.

import { atMost, shown } from "./numbers.js";
import { element, note } from "./page.js";

/** Delta is so small that only its share means anything to a reader. */
export function deltaLeft({ delta_left: left, delta_total, selection_delta }) {
  const total = selection_delta ?? delta_total;
  if (!(left > 0)) return "none";
  const percent = Math.floor((100 * left) / total + 1e-9);
  return percent ? `${percent}%` : "under 1%";
}

/** Of a balance that renews: that of the named period, or else of the one that has least left. */
export function inPeriod(balance, period) {
  if (!balance.per) return balance;
  if (period) return { ...balance, ...balance.periods[period], during: `for ${period}` };
  const [tightest] = Object.entries(balance.periods).toSorted(
    ([, a], [, b]) => a.epsilon_left - b.epsilon_left,
  );
  if (!tightest) return { ...balance, during: `for each ${balance.per}` };
  return { ...balance, ...tightest[1], during: `for ${tightest[0]}, the most used ${balance.per}` };
}

export function meter(label, balance) {
  const { epsilon_left: left, epsilon_total: total, epsilon_spent: spent } = balance;
  const words =
    balance.accounting === "sum"
      ? `epsilon ${atMost(left)} left of ${shown(total)}`
      : `epsilon ${shown(spent)} spent of ${shown(total)}; one more query may cost ${atMost(left)}`;
  return element(
    "div",
    { className: "meter" },
    element("p", {}, element("strong", {}, label), `: ${words}`, balance.during && ` ${balance.during}`),
    element("progress", { max: total, value: total - spent, ariaLabel: label }),
    note(`Delta, which pays for choosing groups: ${deltaLeft(balance)} left`),
  );
}
