// A hushstat device for browsers and Node. It is one file with no dependencies, so that an app can copy it.
//
//   const device = await connect("https://example.org/join/street-noise#INVITATION", { store });
//   await device.report({ task: "high street", value: 61.5 });
//
// It checks the campaign's channels, keeps the budget, and stores each report before it sends it. No raw value
// or position is stored or sent. docs/crowd-devices.md is its manual, and gives the format.

const MICRO = 1_000_000;
const DAY = 86_400_000;
const FIRST_MONDAY = 4 * DAY;
const LONGEST_PERIODS = { day: DAY, week: 7 * DAY, month: 31 * DAY };
const DEFAULT_MAX_EPSILON = 10;
const MAX_NAME = 1000;
const BATCH = 100;
const TIMEOUT = 30_000;

/** `code` is one of: input, outside, unsafe, limit, closed, refused, unreachable, storage. */
export class DeviceError extends Error {
  constructor(code, message) {
    super(message);
    Object.assign(this, { name: "DeviceError", code });
  }
}

function need(holds, code, message) {
  if (!holds) throw new DeviceError(code, message);
}

// ---- Channels. The privacy argument is in crowd/channel.py and crowd/cyclic.py. No float decides a report.

const ONE = 1n << 80n;
const isWhole = (value, most = Infinity) => Number.isSafeInteger(value) && value >= 1 && value <= most;
const isWithin = (value, most) => Number.isFinite(value) && Math.abs(value) <= most;
const isList = (value, least, most) => Array.isArray(value) && value.length >= least && value.length <= most;
const isNames = (value, least, most) =>
  isList(value, least, most) && value.every((x) => typeof x === "string");
const check = (holds, fault) => need(holds, "unsafe", `This campaign failed the privacy check: ${fault}.`);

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

function checkRatio(largest, smallest, bound) {
  check(
    BigInt(largest) * ONE <= BigInt(smallest) * bound,
    "its channel gives away more than the stated epsilon",
  );
}

/** Uniform on 0 .. bound - 1, by rejection, from the platform's cryptographic generator. */
function uniformBelow(bound) {
  const fair = (1n << 64n) - ((1n << 64n) % bound);
  for (;;) {
    const [word] = crypto.getRandomValues(new BigUint64Array(1));
    if (word < fair) return word % bound;
  }
}

/** A copy in a uniformly random order. */
export function shuffled(items) {
  const copy = [...items];
  for (let last = copy.length - 1; last > 0; last--) {
    const other = Number(uniformBelow(BigInt(last + 1)));
    [copy[last], copy[other]] = [copy[other], copy[last]];
  }
  return copy;
}

/** Of the draws 0 .. total - 1, exactly weights[level][j] give column j. */
function tableChannel(weights, microEpsilon) {
  const isRow = (row) =>
    isList(row, 1, 4096) && row.length === weights[0].length && row.every((w) => isWhole(w));
  check(
    isList(weights, 2, 1024) && weights.every(isRow),
    "its channel is not a table of positive whole numbers",
  );
  const rows = weights.map((row) => row.map(BigInt));
  const [total, ...others] = new Set(rows.map((row) => row.reduce((a, b) => a + b)));
  check(!others.length && total < 1n << 53n, "the rows of its channel do not have one sum below 2^53");
  const bound = expFloor(microEpsilon);
  weights[0].forEach((_, j) => {
    const column = weights.map((row) => row[j]);
    checkRatio(Math.max(...column), Math.min(...column), bound);
  });
  const columnAt = (level, draw) => rows[level].findIndex((weight) => (draw -= weight) < 0n);
  return Object.freeze({ levels: rows.length, columns: rows[0].length, total, columnAt });
}

/** Every column owns `low` of the draws, and the columns level + offset own `high - low` more. */
function cyclicChannel(terms, levels, microEpsilon) {
  const { size, offsets: given, high, low } = terms ?? {};
  check(isWhole(size, 2 ** 21) && levels >= 2 && levels <= size, "its channel lacks a column for each level");
  const rises = (offset, i) => Number.isInteger(offset) && offset > (given[i - 1] ?? -1) && offset < size;
  check(
    isList(given, 1, size) && given.every(rises),
    "the offsets of its channel do not rise within its size",
  );
  check(isWhole(high) && isWhole(low, high), "the weights of its channel are malformed");
  checkRatio(high, low, expFloor(microEpsilon));
  const [offsets, even, extra] = [[...given], BigInt(size) * BigInt(low), BigInt(high - low)];
  const total = even + BigInt(offsets.length) * extra;
  check(total < 1n << 53n, "the sum of its channel is not below 2^53");
  const columnAt = (level, draw) =>
    draw < even ? Number(draw / BigInt(low)) : (level + offsets[Number((draw - even) / extra)]) % size;
  return Object.freeze({ levels, columns: size, total, columnAt });
}

const widthOf = (channel) => Math.max(4, String(channel.columns - 1).length);
const sampled = (channel, level) =>
  String(channel.columnAt(level, uniformBelow(channel.total))).padStart(widthOf(channel), "0");

// ---- The campaign

/** A task or a round as the server will take it. A report that it refused would cost epsilon for nothing. */
export function checkedName(given, what) {
  const text =
    typeof given === "string" || Number.isFinite(given) ? String(given).trim().normalize("NFC") : "";
  need(text, "input", `Give a ${what}, as text.`);
  need(!/[\p{Cc}\p{Cs}]/u.test(text), "input", `A ${what} cannot hold a control character, such as a tab.`);
  need([...text].length <= MAX_NAME, "input", `A ${what} can have at most ${MAX_NAME} characters.`);
  need(
    what !== "round" || text !== "(none)",
    "input",
    "(none) stands for no round. Give the round another name.",
  );
  return text;
}

function checkedMeasure({ name, range, log }) {
  check(isList(range, 2, 2) && range.every((end) => isWithin(end, 1e100)), "its range is malformed");
  const [low, high] = range;
  const isWide = high - low >= Math.max(1e-9 * Math.abs(high), 1e-100);
  check(isWide && (!log || low >= 1e-100), "its range is malformed");
  return { name, low, high, log: Boolean(log) };
}

function checkedGrid({ south, north, west, east, rows, columns }) {
  const onEarth = isWithin(south, 90) && isWithin(north, 90) && isWithin(west, 180) && isWithin(east, 180);
  const isArea = onEarth && south <= north - 1e-6 && Math.abs(east - west) >= 1e-6;
  check(isArea && isWhole(rows) && isWhole(columns) && rows * columns <= MICRO, "its grid is malformed");
  return { south, north, west, east, rows, columns, width: remainder(east - west, 360) || 360 };
}

const remainder = (value, of) => (value % of < 0 ? (value % of) + of : value % of);

/** A campaign that passed the check. There is no other way to make one, so nothing unchecked is sampled. */
export class Campaign {
  constructor(file) {
    check(file?.format === "hushstat-campaign", "it is not a campaign");
    need(
      [1, 2].includes(file.version),
      "unsafe",
      "This campaign has a newer format. Upgrade hushstat-device.mjs.",
    );
    const { id, labels, tasks, max_reports: maxReports, micro_epsilon_per_report: micro } = file;
    const added = file.version > 1 ? file : {};
    const { cyclic, measures, grid, every_seconds: every, per, location } = added;
    check(typeof id === "string" && /^c[0-9a-f]{9}$/.test(id), "its id is malformed");
    check(isWhole(maxReports, MICRO) && isWhole(micro, 1000 * MICRO), "its cost is malformed");
    check(tasks === null || (isNames(tasks, 1, MICRO) && !grid), "its tasks are malformed");
    check(
      every == null || (isWhole(every, (366 * DAY) / 1000) && every % 60 === 0),
      "its clock is malformed",
    );
    check(per == null || Object.keys(LONGEST_PERIODS).includes(per), "its period is unknown");
    check(!(every * 1000 > LONGEST_PERIODS[per]), "its rounds are longer than its period");
    check(labels === null || (isNames(labels, 2, MICRO) && !measures), "its labels are malformed");
    check(
      !measures || (isList(measures, 2, 32) && measures.every((m) => typeof m?.name === "string")),
      "its measures are malformed",
    );
    Object.assign(this, {
      id,
      labels,
      tasks,
      maxReports,
      micro,
      per: per ?? null,
      everySeconds: every ?? null,
    });
    this.grid = grid ? checkedGrid(grid) : null;
    this.measures = labels ? [] : (measures ?? [{ range: file.range, log: file.log }]).map(checkedMeasure);
    this.measuresPerReport = measures ? added.measures_per_report : 1;
    this.locationMicro = location ? location.micro_epsilon : 0;
    check(isWhole(this.measuresPerReport, measures?.length), "its measures are malformed");
    check(!location || isWhole(this.locationMicro), "its location's cost is malformed");

    const valueMicro = Math.floor((micro - this.locationMicro) / this.measuresPerReport);
    check(valueMicro >= 1, "its location costs all of a report's epsilon");
    this.channel = cyclic
      ? cyclicChannel(cyclic, labels?.length, valueMicro)
      : tableChannel(file.weights, valueMicro);
    check(!labels || labels.length === this.channel.levels, "its channel lacks a row for each label");
    const places = grid ? grid.rows * grid.columns : tasks?.length;
    this.location = location ? cyclicChannel(location.cyclic, places, this.locationMicro) : null;
    // The server's word is all that ties an id to its terms. So a device also tells campaigns apart by these.
    const hidden = location ? [this.locationMicro, tasks] : null;
    this.terms = JSON.stringify([maxReports, micro, this.per, this.everySeconds, this.grid, hidden]);
    Object.freeze(this);
  }

  /** The channel's row for a label, or for each measure's number, which is clamped to its range. */
  levels(value) {
    if (this.labels) {
      const label = checkedName(value, "label");
      const exact = this.labels.indexOf(label);
      const level =
        exact < 0 ? this.labels.findIndex((one) => one.toLowerCase() === label.toLowerCase()) : exact;
      need(level >= 0, "input", "That is not one of the campaign's labels.");
      return [level];
    }
    return this.measures.map(({ name, low, high, log }) => {
      const number = name === undefined ? value : value?.[name];
      need(
        Number.isFinite(number),
        "input",
        `The reading${name ? ` of ${name}` : ""} is missing or is not a number.`,
      );
      const clamped = Math.min(Math.max(number, low), high);
      const unit = log ? Math.log10(clamped / low) / Math.log10(high / low) : (clamped - low) / (high - low);
      return Math.floor(unit * (this.channel.levels - 1) + 0.5);
    });
  }

  /** A reading's task, and its level in the location's channel. */
  place({ task, lat, lon }) {
    if (!this.grid) {
      const name = checkedName(task, "task");
      const level = this.tasks?.indexOf(name);
      need(level !== -1, "input", "The campaign does not list that task.");
      return { task: name, level };
    }
    const isPosition = isWithin(lat, 90) && isWithin(lon, 360);
    need(isPosition, "input", "Give a latitude and a longitude, as numbers of degrees.");
    const { south, north, west, width, rows, columns } = this.grid;
    const [up, across] = [(lat - south) / (north - south), remainder(lon - west, 360) / width];
    need(up >= 0 && up <= 1 && across <= 1, "outside", "That position is outside the campaign's area.");
    const [row, column] = [
      Math.min(Math.floor(up * rows), rows - 1),
      Math.min(Math.floor(across * columns), columns - 1),
    ];
    return { task: `r${row}c${column}`, level: row * columns + column };
  }

  /** A fresh report. It keeps no budget, so apps go through a device instead. */
  randomise(levels, placeLevel) {
    const carried = shuffled(levels.keys()).slice(0, this.measuresPerReport);
    const blank = "-".repeat(widthOf(this.channel));
    const parts = levels.map((level, i) => (carried.includes(i) ? sampled(this.channel, level) : blank));
    return [this.id, ...parts, ...(this.location ? [sampled(this.location, placeLevel)] : [])].join(":");
  }

  /** The clock's round at a time, or without a clock the day. Times are in milliseconds. */
  stepAt(time) {
    const step = 1000 * this.everySeconds || DAY;
    const start = time - remainder(time - FIRST_MONDAY, step);
    const text = new Date(start).toISOString();
    return {
      start,
      end: start + step,
      name: this.everySeconds ? `${text.slice(0, 16)}Z` : text.slice(0, 10),
    };
  }

  /** The period in which a report made at this time counts. Without a `per` it has no end. */
  periodAt(time) {
    if (!this.per) return { start: 0, end: null };
    const moment = new Date(this.stepAt(time).start);
    const [year, month] = [moment.getUTCFullYear(), moment.getUTCMonth()];
    if (this.per === "month") return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
    const length = this.per === "week" ? 7 * DAY : DAY;
    const start = moment - remainder(moment - FIRST_MONDAY, length);
    return { start, end: start + length };
  }
}

// ---- Stores. A store has one method: `update(change)` gives `change` the record, or undefined at first, and keeps
// what it returns. Others are held off meanwhile, and the record is on disk before the promise settles.
//
// Format 2 is {format, workers: [{name, cap, accounts: [{host, id, terms, key, joined, turn, entries}]}]}. An entry
// is {task, hiddenTask, round, report, micro, time, periodEnd, state}, and its state is "approved" or "delivered".
// Format 1 had one worker, {format, campaigns: {id: {key, entries}}}, and entries that were only "drawn".

const FORMAT = 2;

function upToDate(record = { format: FORMAT, workers: [] }) {
  if (record?.format === 1) {
    const accounts = Object.entries(record.campaigns).map(([id, { key, entries }]) => {
      return { host: location.hostname, id, key, entries, joined: entries.length > 0 };
    });
    return { format: FORMAT, workers: [{ name: "me", cap: null, accounts }] };
  }
  need(
    record?.format === FORMAT,
    "storage",
    "The stored reports are in a newer format, or are not a device's.",
  );
  return record;
}

/** In IndexedDB. Clearing the site's data clears the budget with it. */
export function browserStore() {
  const message =
    "This browser cannot store what it sends, so it sends nothing. Allow this site to store data.";
  let opened;
  return {
    async update(change) {
      const database = await (opened ??= new Promise((resolve, reject) => {
        const opening = indexedDB.open("hushstat", 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore("device");
        opening.onsuccess = () => resolve(opening.result);
        opening.onerror = () => reject(new DeviceError("storage", message));
      }));
      const transaction = database.transaction("device", "readwrite", { durability: "strict" });
      const records = transaction.objectStore("device");
      return new Promise((resolve, reject) => {
        records.get("record").onsuccess = ({ target }) => {
          try {
            records.put(change(target.result), "record");
          } catch (error) {
            reject(error);
            transaction.abort();
          }
        };
        transaction.oncomplete = () => resolve();
        transaction.onabort = () => reject(new DeviceError("storage", message));
      });
    },
  };
}

/** In a JSON file, for Node 20.16 or later. Processes that share it take turns through a lock file. */
export function fileStore(path) {
  const fs = process.getBuiltinModule("node:fs");
  const [lock, scratch] = [`${path}.lock`, `${path}.new`];

  function onDisk(work) {
    try {
      return work();
    } catch (error) {
      throw new DeviceError("storage", `Cannot use the device's file ${path}: ${error.message}`);
    }
  }

  function tryLock() {
    try {
      fs.writeFileSync(lock, "", { flag: "wx" });
      return true;
    } catch (error) {
      if (error.code === "EEXIST") return false;
      throw error;
    }
  }

  function save(record) {
    fs.writeFileSync(scratch, JSON.stringify(record), { mode: 0o600, flush: true });
    fs.renameSync(scratch, path);
    if (process.platform === "win32") return; // it cannot flush a folder
    const folder = fs.openSync(process.getBuiltinModule("node:path").dirname(path), "r");
    fs.fsyncSync(folder);
    fs.closeSync(folder);
  }

  return {
    async update(change) {
      for (const deadline = performance.now() + TIMEOUT; !onDisk(tryLock);) {
        need(
          performance.now() < deadline,
          "storage",
          `If no other program is using ${path}, remove ${lock}.`,
        );
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
      try {
        const stored = onDisk(() =>
          fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, "utf8")) : undefined,
        );
        const changed = change(stored);
        onDisk(() => save(changed));
      } finally {
        fs.rmSync(lock);
      }
    },
  };
}

// ---- The device

async function call(url, body, key) {
  const headers = {
    ...(body && { "Content-Type": "application/json" }),
    ...(key && { Authorization: `Bearer ${key}` }),
  };
  const options = {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    redirect: "error",
  };
  const reply = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT) }).catch(() => null);
  need(reply, "unreachable", "The server cannot be reached. Check the connection and try again.");
  const answer = await reply.json().catch(() => null);
  const isFinal = reply.status >= 400 && reply.status < 500 && ![408, 429].includes(reply.status);
  const message = answer?.error ?? `The server answered with status ${reply.status}. Try again later.`;
  need(reply.ok && answer, isFinal ? "refused" : "unreachable", message);
  return answer;
}

/** Fetches and checks the campaign behind a link. It uses no invitation and spends nothing. */
export async function connect(link, options = {}) {
  const url = URL.canParse(link) ? new URL(link) : null;
  const path = url?.pathname.match(/^(.*)\/(?:join|v1\/campaigns)\/([^/]+)\/?$/);
  need(path, "input", "A campaign's link looks like https://example.org/join/NAME#INVITATION.");
  need(options.store || globalThis.indexedDB, "input", "Give a store, such as { store: fileStore(path) }.");
  const api = `${url.origin}${path[1]}/v1/campaigns/${path[2]}`;
  const [file, about] = await Promise.all([call(api), call(`${api}/about`)]);
  const fromLink = {
    round: url.searchParams.get("round") || undefined,
    invitation: url.hash.slice(1) || undefined,
  };
  return new Device(api, new Campaign(file), about, { ...fromLink, ...options });
}

const toMicro = (epsilon) => {
  need(Number.isFinite(epsilon) && epsilon >= 0, "input", "A limit on epsilon must be a number, 0 or more.");
  return Math.round(epsilon * MICRO);
};
const total = (entries) => entries.reduce((sum, entry) => sum + entry.micro, 0);
const hex = (byte) => byte.toString(16).padStart(2, "0");

class Device {
  #api;
  #options;

  constructor(
    api,
    campaign,
    about,
    { store = browserStore(), worker = "me", pace = true, now = Date.now, ...rest },
  ) {
    Object.assign(this, { campaign, about });
    this.#api = api;
    this.#options = { ...rest, store, worker: checkedName(worker, "worker"), pace, now };
  }

  /** Enrols, which uses the invitation. Later calls only ask whether the campaign is still open. */
  async join() {
    const { key } = await this.#change((account) => account);
    const { closed } = await call(`${this.#api}/enrol`, {
      key,
      invitation: this.#options.invitation ?? null,
    });
    await this.#change((account) => (account.joined = true));
    this.about.closed = Boolean(closed);
  }

  /** The most epsilon that this worker may spend over all campaigns, counting each one's current period. */
  async setMaxEpsilon(epsilon) {
    await this.#change((_, worker) => (worker.cap = toMicro(epsilon)));
  }

  status() {
    return this.#change((account, worker) => this.#status(account, worker, this.#options.now()));
  }

  /** Randomises one reading, stores the report and sends it. Null if no report is due or left. */
  async report(reading) {
    return (await this.reportAll([reading]))[0] ?? null;
  }

  /** The same for several: a random choice of them if fewer are due, in a random order. */
  async reportAll(readings) {
    const time = this.#options.now();
    const checked = shuffled(readings.map((reading) => this.#checked(reading, time)));
    // The server is called only when a report is due, since each call shows that the device has a reading.
    const due = await this.#change((account, worker) => this.#due(checked, account, worker, time));
    if (due.length) {
      await this.join().catch(async (error) => {
        if (error.code !== "unreachable" || !(await this.status()).joined) throw error;
      });
      need(!this.about.closed, "closed", "This campaign has closed. Nothing was sent.");
      await this.#change((account, worker) => this.#draw(checked, account, worker, time));
    }
    const failures = await this.deliver();
    const { reports } = await this.status();
    const told = reports.map((entry, i) => ({ ...entry, error: failures.get(i) }));
    return told.filter((entry) => checked.some((reading) => this.#answers(entry, reading)));
  }

  /** Sends whatever is stored and not yet delivered. Gives the errors, by each report's position. */
  async deliver({ alsoDrawn = false } = {}) {
    const { key, entries } = await this.#change((account) => {
      for (const entry of account.entries) if (alsoDrawn && entry.state === "drawn") entry.state = "approved";
      return account;
    });
    const waiting = [...entries.keys()].filter((i) => entries[i].state === "approved");
    const failures = new Map();
    const post = async (positions) => {
      const reports = positions
        .map((i) => entries[i])
        .map(({ task, round, report }) => ({ task, round, report }));
      try {
        await call(`${this.#api}/reports`, { reports }, key);
        await this.#change((account) => positions.forEach((i) => (account.entries[i].state = "delivered")));
      } catch (error) {
        // A post is stored whole or not at all, so after a refusal each report goes alone.
        if (error.code === "refused" && positions.length > 1) for (const i of positions) await post([i]);
        else for (const i of positions) failures.set(i, error);
      }
    };
    for (let at = 0; at < waiting.length; at += BATCH) await post(waiting.slice(at, at + BATCH));
    return failures;
  }

  #round(time, given = this.#options.round) {
    const { everySeconds, per } = this.campaign;
    if (everySeconds || (per && given == null)) return this.campaign.stepAt(time).name;
    if (given == null) return undefined;
    const name = checkedName(given, "round");
    const day = /^\d{4}-\d\d-\d\d(?!\d)/.test(name) ? Date.parse(name.slice(0, 10)) : NaN;
    need(
      !(per && day > time + DAY),
      "input",
      "That round lies in the future. Check the link and this device's clock.",
    );
    return name;
  }

  #checked(reading, time) {
    const [levels, place] = [this.campaign.levels(reading?.value), this.campaign.place(reading)];
    // With the cell hidden there is one report a round. Their number would show whether the worker moved.
    const task = this.campaign.location && this.campaign.grid ? undefined : place.task;
    return { levels, placeLevel: place.level, task, round: this.#round(time, reading.round) };
  }

  #answers(entry, { task, round }) {
    return entry.round === round && (this.campaign.location ? entry.hiddenTask : entry.task) === task;
  }

  #status(account, worker, time) {
    const { campaign } = this;
    const { end } = campaign.periodAt(time);
    // A round that straddles two periods belongs to the first.
    const stillCounts = (entry) =>
      !entry.periodEnd || entry.periodEnd > Math.min(time, campaign.stepAt(time).start);
    const mine = account.entries.filter(stillCounts);
    const others = worker.accounts.filter((other) => other !== account).flatMap((other) => other.entries);
    const elsewhere = total(others.filter((entry) => !entry.periodEnd || entry.periodEnd > time));
    const reportsLeft = Math.max(campaign.maxReports - mine.length, 0);
    const { maxEpsilon } = this.#options;
    return {
      joined: account.joined,
      round: this.#round(time),
      reports: account.entries,
      reportsLeft,
      renews: end && new Date(end),
      spent: (elsewhere + total(mine)) / MICRO,
      spentEver: (total(others) + total(account.entries)) / MICRO,
      neededEpsilon: (elsewhere + total(mine) + reportsLeft * campaign.micro) / MICRO,
      maxEpsilon:
        (maxEpsilon === undefined ? (worker.cap ?? DEFAULT_MAX_EPSILON * MICRO) : toMicro(maxEpsilon)) /
        MICRO,
    };
  }

  /** The first of the readings that have no report yet, as many as may be drawn now. */
  #due(readings, account, worker, time) {
    const { campaign } = this;
    let { reportsLeft: most } = this.#status(account, worker, time);
    if (campaign.per && this.#options.pace) {
      const { start, end } = campaign.periodAt(time);
      if (account.turn?.start !== start)
        account.turn = { start, share: Number(uniformBelow(1n << 32n)) / 2 ** 32 };
      const gone = Math.min((campaign.stepAt(time).end - start) / (end - start), 1);
      most -= campaign.maxReports - Math.floor(campaign.maxReports * gone + account.turn.share);
    }
    const due = [];
    for (const reading of readings) {
      if (due.length >= most) break;
      const isDue = due.some(({ task, round }) => task === reading.task && round === reading.round);
      if (!isDue && !account.entries.some((entry) => this.#answers(entry, reading))) due.push(reading);
    }
    return due;
  }

  /** The one place where epsilon is spent. It runs while the record is held, so nothing is drawn twice. */
  #draw(readings, account, worker, time) {
    const { campaign } = this;
    const due = this.#due(readings, account, worker, time);
    const { spent, maxEpsilon } = this.#status(account, worker, time);
    const after = Math.max(
      toMicro(spent) + due.length * campaign.micro,
      campaign.maxReports * campaign.micro,
    );
    const over = `This campaign would pass the limit of epsilon ${maxEpsilon}. Raise the limit to go on.`;
    need(!due.length || after <= toMicro(maxEpsilon), "limit", over);
    const { end } = campaign.periodAt(time);
    for (const { levels, placeLevel, task, round } of due) {
      account.entries.push({
        ...(campaign.location ? { task: `#${account.entries.length + 1}`, hiddenTask: task } : { task }),
        round,
        report: campaign.randomise(levels, placeLevel),
        micro: campaign.micro,
        time,
        periodEnd: end && Math.max(end, campaign.stepAt(time).end), // a round may outlast its period
        state: "approved",
      });
    }
  }

  /** Runs `work(account, worker)` on the stored record. If it throws, the record stays as it was. */
  async #change(work) {
    const { store, worker: name } = this.#options;
    const [host, { id, terms }] = [new URL(this.#api).hostname, this.campaign];
    const found = (list, isIt, made) => list.find(isIt) ?? list[list.push(made()) - 1];
    const newAccount = () => {
      const key = Array.from(crypto.getRandomValues(new Uint8Array(32)), hex).join("");
      return { host, id, key, joined: false, entries: [] };
    };
    let result;
    await store.update((stored) => {
      const record = upToDate(stored);
      const worker = found(
        record.workers,
        (one) => one.name === name,
        () => ({ name, cap: null, accounts: [] }),
      );
      const isOurs = (one) => one.host === host && one.id === id && (one.terms ?? terms) === terms;
      result = work(Object.assign(found(worker.accounts, isOurs, newAccount), { terms }), worker);
      return record;
    });
    return result;
  }
}
