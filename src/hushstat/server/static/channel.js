// The check and the sampler of crowd/channel.py, where the argument is written. No float decides a report.

export const MICRO = 1_000_000;
const ONE = 1n << 80n;

/** At most e^epsilon * ONE: the series has only positive terms, and each is rounded down. */
export function expFloor(microEpsilon) {
  const epsilon = BigInt(Math.min(microEpsilon, 40 * MICRO));
  let total = 0n;
  for (let term = ONE, k = 1n; term; k++) {
    total += term;
    term = (term * epsilon) / (BigInt(MICRO) * k);
  }
  return total;
}

/** Uniform on 0 .. bound - 1, by rejection, from the browser's cryptographic generator. */
export function uniformBelow(bound) {
  const fair = (1n << 64n) - ((1n << 64n) % bound);
  for (;;) {
    const [word] = crypto.getRandomValues(new BigUint64Array(1));
    if (word < fair) return word % bound;
  }
}

function demand(holds, fault) {
  if (!holds) throw new Error(`This campaign failed the privacy check: ${fault}. Nothing was sent.`);
}

const isWhole = (value, most) => Number.isSafeInteger(value) && value >= 1 && value <= most;
const isList = (value, least, most) => Array.isArray(value) && value.length >= least && value.length <= most;
const isNames = (value, least, most) => isList(value, least, most) && value.every((x) => typeof x === "string");

/** A campaign that passed the check. There is no other way to make one, so nothing unchecked is sampled. */
export class Campaign {
  #rows;
  #total;

  constructor(file) {
    const { id, weights, range, log, labels, tasks, max_reports, micro_epsilon_per_report } = file;
    demand(file.format === "hushstat-campaign" && file.version === 1, "its format is unknown");
    demand(typeof id === "string" && /^c[0-9a-f]{9}$/.test(id), "its id is malformed");
    demand(isWhole(max_reports, MICRO) && isWhole(micro_epsilon_per_report, 1000 * MICRO), "its cost is malformed");
    demand(tasks === null || isNames(tasks, 1, MICRO), "its tasks are malformed");
    demand(
      isList(weights, 2, 1024) &&
        weights.every((row) => isList(row, 1, 4096) && row.length === weights[0].length) &&
        weights.every((row) => row.every((weight) => isWhole(weight, Infinity))),
      "its channel is not a table of positive whole numbers",
    );
    this.#rows = weights.map((row) => row.map(BigInt));
    const totals = new Set(this.#rows.map((row) => row.reduce((a, b) => a + b)));
    [this.#total] = totals;
    demand(totals.size === 1 && this.#total < 1n << 53n, "the rows of its channel do not have one sum below 2^53");
    const bound = expFloor(micro_epsilon_per_report);
    weights[0].forEach((_, j) => {
      const column = weights.map((row) => row[j]);
      const isPrivate = BigInt(Math.max(...column)) * ONE <= BigInt(Math.min(...column)) * bound;
      demand(isPrivate, "its channel gives away more than the stated epsilon");
    });
    if (labels === null) {
      const rises = isList(range, 2, 2) && range.every(Number.isFinite) && range[0] < range[1];
      demand(rises && Number.isFinite(range[1] - range[0]) && (!log || range[0] >= 1e-100), "its range is malformed");
    } else {
      demand(isNames(labels, weights.length, weights.length), "its channel lacks a row for each label");
    }
    Object.assign(this, { id, range, log, labels, tasks, maxReports: max_reports, micro: micro_epsilon_per_report });
  }

  /** The channel's row for a number, which is clamped, or for a label's position. */
  level(value) {
    if (this.labels) return value;
    const [low, high] = this.range;
    const clamped = Math.min(Math.max(value, low), high);
    const unit = this.log ? Math.log10(clamped / low) / Math.log10(high / low) : (clamped - low) / (high - low);
    return Math.floor(unit * (this.#rows.length - 1) + 0.5);
  }

  /** Of the draws 0 .. total - 1, exactly weights[level][j] give column j. */
  columnAt(level, draw) {
    let end = 0n;
    return this.#rows[level].findIndex((weight) => draw < (end += weight));
  }

  randomise(value) {
    const column = this.columnAt(this.level(value), uniformBelow(this.#total));
    return `${this.id}:${String(column).padStart(4, "0")}`;
  }
}
