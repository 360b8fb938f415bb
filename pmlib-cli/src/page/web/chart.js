// What all charts share: colours, axes, a legend, and a uPlot that follows the window's width.
"use strict";

// Okabe and Ito's colours come first, since colour-blind readers can tell them apart.
const COLOURS = [
  "#0072b2",
  "#d55e00",
  "#009e73",
  "#cc79a7",
  "#e69f00",
  "#56b4e9",
  "#7a5195",
  "#8c6d31",
  "#5b8e23",
  "#b2182b",
  "#00868b",
  "#6b7280",
];
const INK = "#1f2933";
const GRID = "#e9edf1";
/** In pixels: what fits between the margins of A4 and of Letter. */
const PRINT_WIDTH = 680;
const FONT = getComputedStyle(document.body).fontFamily;

const colourOf = (index) => COLOURS[index % COLOURS.length];

/** For drawing on a chart's canvas, whose pixels are the device's. */
const canvasFont = (size) => `${Math.round(size * uPlot.pxRatio)}px ${FONT}`;

const ruler = element("canvas").getContext("2d");

function textWidth(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

const widest = (texts) => texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);

function axis(options) {
  return {
    stroke: "#52606d",
    font: `12px ${FONT}`,
    labelFont: `13px ${FONT}`,
    labelSize: 20,
    grid: { stroke: GRID, width: 1 },
    ticks: { stroke: "#cbd2d9", width: 1, size: 4 },
    ...options,
  };
}

/**
 * An entry has a name and a colour, or else a `ramp` of colours from `low` up to its name. One with
 * `toggle` can be switched off and on.
 */
function legend(entries) {
  const item = (entry) => {
    const { name, colour, shape, toggle, ramp, low } = entry;
    if (ramp) {
      const bar = element("span", { className: "colour-bar" });
      bar.style.background = `linear-gradient(to right, ${ramp.join()})`;
      return element("span", {}, low, bar, name);
    }
    const made = element(toggle ? "button" : "span", {}, swatch(colour, shape), name);
    if (toggle) {
      made.ariaPressed = !entry.off;
      made.onclick = () => {
        entry.off = !entry.off;
        made.ariaPressed = !entry.off;
        toggle(!entry.off);
      };
    }
    return made;
  };
  return element("div", { className: "legend" }, ...entries.map(item));
}

/** Paper is narrower than a window, and a browser prints without waiting for a resize. */
function followWidth(plot, place) {
  const fit = (width) => {
    if (width > 0 && width !== plot.width) plot.setSize({ width, height: plot.height });
  };
  const [resizes, listening] = [
    new ResizeObserver(() => fit(place.clientWidth)),
    new AbortController(),
  ];
  resizes.observe(place);
  addEventListener("beforeprint", () => fit(PRINT_WIDTH), { signal: listening.signal });
  addEventListener("afterprint", () => fit(place.clientWidth), { signal: listening.signal });
  plot.hooks.destroy.push(() => {
    resizes.disconnect();
    listening.abort();
  });
}

/**
 * Adds a chart under the heading of `place`. `options` are uPlot's, and `behaviour` has:
 * - `extent`, the ends of the horizontal axis, or else a `zoom`;
 * - `draw(plot, ctx, box)`, which paints inside the axes;
 * - `hover(plot, left, top)`, which gives the tooltip's title and rows, or nothing;
 * - `step(cursor, right, down)`, which moves the keyboard's `{ x, y }`, or gives its first place;
 * - `table()`, which gives the rows of the CSV;
 * - perhaps the legend's `entries`, `controls` beside them, and `notes` for below the chart;
 * - perhaps `caption()`, and `savedEntries`, which a saved picture adds to its title and legend;
 * - perhaps `pick(plot, top)` for a click, which returns a function that takes it back.
 */
function chart(place, options, behaviour) {
  const { zoom, draw, table, entries = [], controls = [], notes = [] } = behaviour;
  const key = legend(entries);
  key.prepend(...controls);
  place.append(key);
  const ignore = () => null;
  const plot = new uPlot(
    {
      width: place.clientWidth,
      legend: { show: false },
      series: [{}, {}],
      hooks: { draw: [(plot) => drawInsideAxes(plot, draw)], destroy: [] },
      ...options,
      scales: { x: { time: false, min: zoom?.from, max: zoom?.to }, ...options.scales },
      cursor: {
        x: false,
        y: false,
        points: { show: false },
        bind: { mousedown: ignore, dblclick: ignore },
        drag: { click: ignore },
        ...options.cursor,
      },
    },
    [behaviour.extent ?? [zoom.start, zoom.end], [null, null]],
    place,
  );
  zoom?.plots.push(plot);
  place.append(...notes.map((text) => note(text)));

  const title = place.querySelector("h3").firstChild.textContent;
  const svg = () =>
    chartAsSvg(plot, {
      title: behaviour.caption ? `${title}, ${behaviour.caption()}` : title,
      entries: [...entries.filter((entry) => !entry.off), ...(behaviour.savedEntries ?? [])],
      notes: [...notes, ...pageWarnings()],
      draw,
    });
  place.prepend(saveButtons(title, svg, table));
  Object.assign(plot.over, {
    tabIndex: 0,
    role: "application",
    ariaLabel: `${title}. ${KEY_HINT}`,
  });
  followMouse(plot, behaviour);
  followKeys(plot, behaviour);
  followWidth(plot, place);
  place.plot = plot;
  return plot;
}

function drawInsideAxes(plot, draw) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(plot, ctx, bbox);
  ctx.restore();
}

/** Writes labels that don't cover each other. Those that find no room are left out. */
class Labels {
  constructor(ctx, box) {
    Object.assign(this, { ctx, box, taken: [] });
  }

  /** Keeps labels off a rectangle. */
  reserve(left, top, width, height) {
    this.taken.push({ left, top, width, height });
  }

  /** `places(width, height)` gives the top left corners to try, in order. */
  write(text, places) {
    const { ctx, box } = this;
    Object.assign(ctx, { font: canvasFont(12), textAlign: "left", textBaseline: "top" });
    const [width, height] = [ctx.measureText(text).width, 13 * uPlot.pxRatio];
    const isFree = ([left, top]) =>
      left >= box.left &&
      left + width <= box.left + box.width &&
      top >= box.top &&
      top + height <= box.top + box.height &&
      this.taken.every(
        (it) =>
          left >= it.left + it.width ||
          left + width <= it.left ||
          top >= it.top + it.height ||
          top + height <= it.top,
      );
    const place = places(width, height).find(isFree);
    if (!place) return false;
    ctx.fillStyle = INK;
    ctx.fillText(text, ...place);
    const margin = 3 * uPlot.pxRatio;
    this.reserve(place[0] - margin, place[1], width + 2 * margin, height);
    return true;
  }
}
