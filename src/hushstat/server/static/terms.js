// What a participant is told. It is worked out from the checked terms, and never read from the campaign's file.

import { counted, shown } from "./numbers.js";

const PERIODS_IN_A_YEAR = { day: 365, week: 52, month: 12 };
const UNITS = { week: 604_800, day: 86_400, hour: 3600, minute: 60 };
const METRES_PER_DEGREE = 111_195;

/** Rounded up, so that a cost is never understated, and to few digits: 6.999999 is 7. */
export const cost = (epsilon) => shown(Math.ceil(epsilon * 1000 - 1e-6) / 1000 || 0);

export function costs({ maxReports, micro, per }) {
  const [each, all] = [micro / 1e6, (micro * maxReports) / 1e6];
  const sends = `You send at most ${counted(maxReports, "report")}${per ? ` a ${per}` : ""}`;
  return [
    `${sends}, at epsilon ${cost(each)} each: ${cost(all)} ${per ? `a ${per}` : "in all"}.`,
    per && `That adds up to ${cost(all * PERIODS_IN_A_YEAR[per])} in a year.`,
    per && `So whatever stays the same from ${per} to ${per} is protected less and less.`,
    "Epsilon measures how much your reports can give away, and less is safer.",
    `Someone who sees one report, and thought two answers equally likely, can become up to ${sureness(each)} sure.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function sureness(epsilon) {
  const percent = Math.ceil(1000 / (1 + Math.exp(-epsilon))) / 10;
  return percent > 99.9 ? "almost 100%" : `${percent}%`;
}

export function whatIsHidden({ grid, location, measures, measuresPerReport }) {
  const place = grid ? "your position" : "which task it is for";
  const what = location ? `Your answer and ${place} stay` : "Your answer stays";
  const some = ` A report carries ${measuresPerReport} of your ${measures.length} numbers, picked at random.`;
  return `${what} on this device. Only a randomised report is sent.${measuresPerReport < measures.length ? some : ""}`;
}

export function whatShows({ grid, tasks, location, everySeconds }) {
  const step = everySeconds ? ` in that ${inWords(everySeconds)}` : "";
  const place = grid
    ? location
      ? `That you were somewhere in the campaign's area${step}. ${area(grid)}`
      : `Where you were${step}, to within a square about ${shown(cellMetres(grid))} m across.`
    : location
      ? `How many tasks you answered in each round, of the ${tasks.length} listed. ` +
        "The order or the time of your answers may hint at which."
      : "Which tasks you answered, and in which round.";
  return [
    "That you take part, and which reports are yours. An invitation tells the organiser who you are.",
    place,
    "When each report arrives, and your network address, which can hint at where you are.",
  ];
}

function inWords(seconds) {
  const [unit, size] = Object.entries(UNITS).find(([, length]) => seconds % length === 0);
  return seconds === size ? unit : `span of ${counted(seconds / size, unit)}`;
}

/** The organiser chose it, and a small one gives the position away whatever the epsilon. */
function area(grid) {
  const [high, wide] = areaMetres(grid).map((side) => shown(Math.round(side)));
  const edges = `latitudes ${grid.south} to ${grid.north} and longitudes ${grid.west} to ${grid.east}`;
  return `The area is ${high} m by ${wide} m, at ${edges}.`;
}

/** The longer side of a cell. */
function cellMetres(grid) {
  const [high, wide] = areaMetres(grid);
  return Math.round(Math.max(high / grid.rows, wide / grid.columns));
}

function areaMetres({ south, north, width }) {
  const shrinking = Math.cos(((south + north) / 2) * (Math.PI / 180));
  return [METRES_PER_DEGREE * (north - south), METRES_PER_DEGREE * width * shrinking];
}
