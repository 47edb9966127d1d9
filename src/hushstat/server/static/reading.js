// The participant's form: its fields for a campaign, and the reading that was typed into them.

import { shuffled } from "./hushstat-device.mjs";
import { shown, typedNumber } from "./numbers.js";
import { button, buttons, byId, element } from "./page.js";

const MOST_LISTED = 5000;

const field = (words, input) => element("label", {}, words, input);
const typed = (id, more) => element("input", { id, required: true, maxLength: 1000, ...more });
const options = (names) => [new Option("Choose…", ""), ...names.map((name) => new Option(name, name))];
const chosen = (id, names) =>
  names && names.length <= MOST_LISTED
    ? element("select", { id, required: true }, ...options(names))
    : typed(id);
const valueId = (i) => (i ? `value-${i}` : "value");

function locate() {
  return new Promise((resolve, reject) => {
    const found = ({ coords }) => {
      [byId("lat").value, byId("lon").value] = [coords.latitude, coords.longitude];
      resolve();
    };
    const failed = () =>
      reject(new Error("The browser gave no position. Allow it to, or type the position."));
    navigator.geolocation.getCurrentPosition(found, failed, { timeout: 30_000 });
  });
}

export class ReadingForm {
  constructor(campaign) {
    this.campaign = campaign;
    // Hidden tasks that were answered in the list's order could be told from their reports' order.
    this.tasks = campaign.location && campaign.tasks ? shuffled(campaign.tasks) : campaign.tasks;
    const place = campaign.grid
      ? [field("Latitude", typed("lat")), field("Longitude", typed("lon")), button("Use my position", locate)]
      : [field("Task", chosen("task", this.tasks))];
    const numbers = campaign.measures.map(({ name = "Your reading", low, high }, i) => {
      const inputMode = low < 0 ? "text" : "decimal"; // a phone's keypad for decimals may have no minus
      return field(`${name}, from ${shown(low)} to ${shown(high)}`, typed(valueId(i), { inputMode }));
    });
    const values = campaign.labels ? [field("Your answer", chosen("value", campaign.labels))] : numbers;
    byId("fields").replaceChildren(buttons(...place), buttons(...values));
  }

  /** Leaves only the tasks that are still to be answered. Gives false if there are none. */
  offerAllBut(answered) {
    const open = this.tasks?.filter((task) => !answered.has(task));
    const list = byId("task");
    if (list?.options && list.options.length !== open.length + 1) {
      const { value } = list;
      list.replaceChildren(...options(open));
      list.value = open.includes(value) ? value : "";
    }
    return open?.length !== 0;
  }

  /** Null if a number is out of range and the participant would rather correct it. */
  read() {
    const { grid, labels, measures } = this.campaign;
    const degrees = (id, what) => typedNumber(byId(id).value.replace(",", "."), what);
    const place = grid
      ? { lat: degrees("lat", "Latitude"), lon: degrees("lon", "Longitude") }
      : { task: byId("task").value };
    if (labels) return { ...place, value: byId("value").value };
    const numbers = measures.map(({ name = "Your reading" }, i) => typedNumber(byId(valueId(i)).value, name));
    if (!measures.every((measure, i) => isMeant(numbers[i], measure))) return null;
    const named = Object.fromEntries(measures.map(({ name }, i) => [name, numbers[i]]));
    return { ...place, value: measures.length > 1 ? named : numbers[0] };
  }
}

function isMeant(number, { low, high }) {
  if (number >= low && number <= high) return true;
  const range = `${shown(number)} is outside ${shown(low)} to ${shown(high)}`;
  return confirm(
    `${range}. It would count as ${shown(number < low ? low : high)}, and cannot be changed later. Send it?`,
  );
}
