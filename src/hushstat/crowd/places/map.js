// <hush-map data-map="JSON">: estimates and their uncertainty side by side, with a slider for time.
// map_view.py writes the data. Each column is 16-bit numbers by frame and place, in base 64.

const MISSING = 65535;
const TOP = MISSING - 1;
const KM_PER_DEGREE = 111.195;
const ESTIMATE_COLOURS = ["#fcf6c8", "#fbc968", "#f08a3c", "#cf4440", "#8a2160", "#38124f"];
const DOUBT_COLOURS = ["#f2f7fa", "#a5c3d8", "#5785ad", "#1f3c63"];
const LABEL_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777"];

function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function unpack(text) {
  const bytes = new DataView(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  return Uint16Array.from({ length: bytes.byteLength / 2 }, (_, i) => bytes.getUint16(2 * i, true));
}

/** The colour at a share from 0 to 1 of the way through the stops. */
function blend(stops, share) {
  const place = Math.min(Math.max(share || 0, 0), 1) * (stops.length - 1);
  const first = Math.min(Math.floor(place), stops.length - 2);
  const part = (stop, i) => parseInt(stop.slice(i, i + 2), 16);
  const mixed = [1, 3, 5].map((i) => {
    const from = part(stops[first], i);
    return Math.round(from + (place - first) * (part(stops[first + 1], i) - from));
  });
  return `rgb(${mixed.join(" ")})`;
}

/** Where all but the most extreme of the values lie. One scale serves every frame, so they can be compared. */
function usualRange(values, known) {
  const sorted = values.filter((_, i) => known[i] !== MISSING).sort();
  const [least, most] = [0.002, 0.998].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  return [least, Math.max(most, least + 1)];
}

/** Rounded to `step`'s first digit. */
function written(value, step) {
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(step || 1)), 0), 12);
  return value.toLocaleString("en", { maximumFractionDigits: decimals });
}

function gradient(stops, ticks) {
  const bar = make("div", "ramp");
  bar.style.background = `linear-gradient(to right, ${stops.join(", ")})`;
  return [bar, make("div", "ticks", ...ticks.map((tick) => make("span", "", tick)))];
}

/** A layer has `panels` to draw, words for one slot, and the curve of a slot between 0 and 1. */
function numberLayer({ least, most, log, ...packed }) {
  const [truth, low, high] = [packed.truth, packed.low, packed.high].map(unpack);
  const widths = high.map((end, i) => end - low[i]);
  const span = (steps) => (steps / TOP) * (most - least);
  const value = (steps) => (log ? 10 ** (least + span(steps)) : least + span(steps));
  const [[from, to], [, widest]] = [usualRange(truth, truth), usualRange(widths, truth)];
  const tick = (steps) => written(value(steps), (value(steps + (to - from) / 30) - value(steps)) || 1);
  const doubt = (steps) =>
    log ? `×${written(10 ** span(steps / 2), 0.01)}` : `±${written(span(steps / 2), span(widest) / 20)}`;
  return {
    truth,
    panels: [
      {
        title: "Estimate",
        colour: (i) => blend(ESTIMATE_COLOURS, (truth[i] - from) / (to - from)),
        legend: gradient(ESTIMATE_COLOURS, [from, (from + to) / 2, to].map(tick)),
      },
      {
        title: "How far off it may be",
        colour: (i) => blend(DOUBT_COLOURS, widths[i] / widest),
        legend: gradient(DOUBT_COLOURS, [0, widest / 2, widest].map(doubt)),
      },
    ],
    words(i) {
      const [middle, start, end] = [truth, low, high].map((column) => value(column[i]));
      const text = (figure) => written(figure, (end - start) / 10 || Math.abs(figure) / 1000);
      return [text(middle), `95% interval ${text(start)} to ${text(end)}`];
    },
    curve: (i) => [low[i], truth[i], high[i]].map((steps) => steps / TOP),
  };
}

function labelLayer({ labels, ...packed }) {
  const [truth, chance] = [packed.truth, packed.chance].map(unpack);
  const present = [...new Set(truth)].filter((label) => label !== MISSING).sort((a, b) => a - b);
  const colours = new Map(
    present.map((label, rank) => [label, LABEL_COLOURS[rank] ?? `hsl(${rank * 137.5} 55% ${40 + (rank % 3) * 15}%)`]),
  );
  const keys = present.map((label) => {
    const swatch = make("span", "swatch");
    swatch.style.background = colours.get(label);
    return make("li", "", swatch, labels[label]);
  });
  return {
    truth,
    panels: [
      { title: "Likeliest label", colour: (i) => colours.get(truth[i]), legend: [make("ul", "legend", ...keys)] },
      {
        title: "Chance that it is wrong",
        colour: (i) => blend(DOUBT_COLOURS, 1 - chance[i] / TOP),
        legend: gradient(DOUBT_COLOURS, ["0%", "50%", "100%"]),
      },
    ],
    words: (i) => [labels[truth[i]], `${Math.floor((100 * chance[i]) / TOP)}% likely`],
  };
}

/** Places in kilometres from the north-west corner, each with a box: its cell, or room for a dot. */
function project({ lat, lon, cell }) {
  const extent = (values) => values.reduce(([a, b], x) => [Math.min(a, x), Math.max(b, x)], [Infinity, -Infinity]);
  const [south, north] = extent(lat);
  const across = KM_PER_DEGREE * Math.cos(((south + north) / 2) * (Math.PI / 180));
  const start = cell ? lon[0] - cell[1] / 2 : lon[0] - 180;
  const east = lon.map((degrees) => ((degrees - start + 720) % 360) * across);
  const [left, right] = extent(east);
  const longest = Math.max(right - left, (north - south) * KM_PER_DEGREE) || 1;
  const dot = longest * Math.max(Math.min(0.35 / Math.sqrt(lat.length), 0.045), 0.012);
  const box = cell ? [cell[1] * across, cell[0] * KM_PER_DEGREE] : [dot, dot];
  const inner = [right - left + box[0], (north - south) * KM_PER_DEGREE + box[1]];
  const margin = cell ? 0 : dot / 2;
  const [width, height] = [0, 1].map((axis) => Math.max(inner[axis], inner[1 - axis] / 8) + 2 * margin);
  const x = east.map((km) => km - left + (width - inner[0] + box[0]) / 2);
  const y = lat.map((degrees) => (north - degrees) * KM_PER_DEGREE + (height - inner[1] + box[1]) / 2);
  return { x, y, box, width, height };
}

/** A context that draws in the page's pixels, at the screen's resolution. */
function cleared(canvas) {
  const ratio = window.devicePixelRatio;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, canvas.clientHeight * ratio];
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  return pen;
}

class HushMap extends HTMLElement {
  #data;
  #plane;
  #layer;
  #frame;
  #place;
  #canvases = [];
  #playing;
  #panels = make("div", "maps");
  #when = make("output", "when");
  #readout = make("p", "readout");
  #history = make("canvas", "history");
  #slider = Object.assign(make("input", ""), { type: "range", ariaLabel: "Time" });
  #play = make("button", "", "Play");

  connectedCallback() {
    if (this.#data) return;
    const { frames, layers } = (this.#data = JSON.parse(this.dataset.map));
    this.#plane = project(this.#data);
    this.#slider.max = this.#frame = frames.length - 1;
    this.#slider.oninput = () => this.#show(Number(this.#slider.value));
    this.#play.onclick = () => this.#togglePlay();
    this.#history.onclick = ({ offsetX }) =>
      this.#show(Math.round((offsetX / this.#history.clientWidth) * (frames.length - 1)));
    const measures = make("select", "", ...layers.map(({ name }) => new Option(name)));
    measures.onchange = () => this.#choose(layers[measures.selectedIndex]);
    this.replaceChildren(
      layers.length > 1 ? make("label", "measure", "Measure ", measures) : "",
      frames.length > 1 ? make("div", "time", this.#play, this.#slider, this.#when) : this.#when,
      this.#panels,
      this.#readout,
      frames.length > 1 && !layers[0].labels ? this.#history : "",
    );
    this.#choose(layers[0]);
    new ResizeObserver(() => this.#show(this.#frame)).observe(this);
  }

  disconnectedCallback() {
    if (this.#playing) this.#togglePlay();
  }

  #togglePlay() {
    const count = this.#data.frames.length;
    const step = () => this.#show((this.#frame + 1) % count);
    this.#playing = this.#playing ? clearInterval(this.#playing) : setInterval(step, count > 60 ? 120 : 400);
    this.#play.textContent = this.#playing ? "Pause" : "Play";
  }

  #choose(packed) {
    this.#layer = { ...(packed.labels ? labelLayer : numberLayer)(packed), reports: unpack(packed.reports) };
    const { x, width, height } = this.#plane;
    const busiest = x.map(() => 0);
    this.#layer.reports.forEach((count, i) => (busiest[i % x.length] += count % MISSING));
    this.#place ??= busiest.reduce((best, count, place) => (count > busiest[best] ? place : best), 0);
    this.#canvases = this.#layer.panels.map(({ title }) => {
      const canvas = Object.assign(make("canvas", ""), { tabIndex: 0, role: "img", ariaLabel: title });
      canvas.style.aspectRatio = width / height;
      canvas.style.maxWidth = `${(34 * width) / height}rem`;
      canvas.onpointerdown = canvas.onpointermove = (event) => {
        if (event.buttons || event.type === "pointerdown") this.#pick(canvas, event);
      };
      canvas.onkeydown = (event) => this.#step(event);
      return canvas;
    });
    const figure = ({ title, legend }, i) => make("div", "", make("h3", "", title), this.#canvases[i], ...legend);
    this.#panels.replaceChildren(...this.#layer.panels.map(figure));
    this.#show(this.#frame);
  }

  #pick(canvas, { offsetX, offsetY }) {
    const { x, y, width } = this.#plane;
    const km = width / canvas.clientWidth;
    this.#select((place) => Math.hypot(x[place] - offsetX * km, y[place] - offsetY * km));
  }

  /** An arrow key moves to the nearest place in that direction. */
  #step(event) {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!way) return;
    event.preventDefault();
    const { x, y } = this.#plane;
    this.#select((place) => {
      const [dx, dy] = [x[place] - x[this.#place], y[place] - y[this.#place]];
      const ahead = dx * way[0] + dy * way[1];
      return ahead > 1e-6 ? (dx * dx + dy * dy) / ahead : Infinity;
    });
  }

  #select(distance) {
    const nearer = (best, _, place) => (distance(place) < distance(best) ? place : best);
    this.#place = this.#plane.x.reduce(nearer, this.#place);
    this.#show(this.#frame);
  }

  #show(frame) {
    const { frames, names, lat, lon } = this.#data;
    const { truth, reports, panels, words } = this.#layer;
    this.#slider.value = this.#frame = frame;
    this.#when.textContent = this.#slider.ariaValueText = frames[frame];
    panels.forEach(({ colour }, i) => this.#drawMap(this.#canvases[i], colour));
    const [place, slot] = [this.#place, frame * lat.length + this.#place];
    const where = `${names ? `${names[place]} at` : "At"} ${lat[place].toFixed(4)}, ${lon[place].toFixed(4)}: `;
    const [figure, doubt] = truth[slot] === MISSING ? ["no task at this time"] : words(slot);
    const more = doubt ? ` (${doubt}), with ${reports[slot]} ${reports[slot] === 1 ? "report" : "reports"}. ` : ". ";
    this.#readout.replaceChildren(where, make("strong", "", figure), more, make("span", "aside", "Pick any place."));
    if (this.#history.isConnected) this.#drawHistory();
  }

  #drawMap(canvas, colour) {
    const [pen, { x, y, box, width }] = [cleared(canvas), this.#plane];
    const zoom = canvas.clientWidth / width;
    const [wide, high] = box.map((km) => km * zoom);
    const outline = (place, spare) => {
      const [left, top] = [x[place] * zoom - wide / 2, y[place] * zoom - high / 2];
      pen.beginPath();
      if (this.#data.cell) pen.rect(left, top, wide + spare, high + spare);
      else pen.arc(x[place] * zoom, y[place] * zoom, wide / 2, 0, 2 * Math.PI);
    };
    pen.strokeStyle = "#777";
    for (let place = 0, slot = this.#frame * x.length; place < x.length; place++, slot++) {
      if (this.#layer.truth[slot] === MISSING) continue;
      outline(place, 1); // cells overlap a little, or seams would show between them
      pen.fillStyle = colour(slot);
      pen.fill();
      if (!this.#data.cell && wide > 8) pen.stroke();
    }
    const marked = () => {
      for (const style of [{ strokeStyle: "#fff", lineWidth: 4 }, { strokeStyle: "#000", lineWidth: 1.5 }]) {
        Object.assign(pen, style).stroke();
      }
    };
    outline(this.#place, 0);
    marked();
    const decade = 10 ** Math.floor(Math.log10(width / 4));
    const km = decade * [5, 2, 1].find((times) => times * decade <= width / 4);
    const [text, bottom] = [km < 1 ? `${written(km * 1000, 1)} m` : `${written(km, 1)} km`, canvas.clientHeight - 8];
    pen.beginPath();
    pen.rect(8, bottom, km * zoom, 0.5);
    marked();
    Object.assign(pen, { font: "12px system-ui", strokeStyle: "#fff", lineWidth: 3, lineJoin: "round" });
    pen.strokeText(text, 8, bottom - 6);
    Object.assign(pen, { fillStyle: "#000" }).fillText(text, 8, bottom - 6);
  }

  /** The chosen place over time, with its interval as a band. */
  #drawHistory() {
    const [pen, { clientWidth: width, clientHeight: height }] = [cleared(this.#history), this.#history];
    const [count, places] = [this.#data.frames.length, this.#plane.x.length];
    const across = (frame) => 1 + (frame / (count - 1)) * (width - 2);
    const points = this.#data.frames
      .map((_, frame) => [frame, frame * places + this.#place])
      .filter(([, slot]) => this.#layer.truth[slot] !== MISSING)
      .map(([frame, slot]) => [across(frame), ...this.#layer.curve(slot).map((y) => height - 2 - y * (height - 22))]);
    const trace = (rows, column) => rows.forEach((row) => pen.lineTo(row[0], row[column]));
    pen.strokeStyle = pen.fillStyle = getComputedStyle(this.#history).color;
    pen.font = "12px system-ui";
    pen.fillText("This place over time, with its 95% interval", 6, 14);
    pen.fillRect(across(this.#frame) - 1, 20, 2, height);
    trace(points, 2);
    pen.stroke();
    pen.beginPath();
    trace(points, 1);
    trace(points.reverse(), 3);
    pen.globalAlpha = 0.2;
    pen.fill();
  }
}

customElements.define("hush-map", HushMap);
