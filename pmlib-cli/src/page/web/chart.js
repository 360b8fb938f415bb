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
const FONT = getComputedStyle(document.body).fontFamily;

const colourOf = (index) => COLOURS[index % COLOURS.length];

/** For drawing on a chart's canvas, whose pixels are the device's. */
const canvasFont = (size) => `${Math.round(size * uPlot.pxRatio)}px ${FONT}`;

function axis(options) {
  return {
    stroke: "#52606d",
    font: `12px ${FONT}`,
    labelFont: `13px ${FONT}`,
    labelSize: 20,
    grid: { stroke: "#e9edf1", width: 1 },
    ticks: { stroke: "#cbd2d9", width: 1, size: 4 },
    ...options,
  };
}

/** Each entry has a name and a colour. One with `toggle` can be switched off and on. */
function legend(entries) {
  const item = ({ name, colour, shape, toggle, off }) => {
    const made = element(toggle ? "button" : "span", {}, swatch(colour, shape), name);
    if (toggle) {
      made.ariaPressed = !off;
      made.onclick = () => {
        made.ariaPressed = made.ariaPressed !== "true";
        toggle(made.ariaPressed === "true");
      };
    }
    return made;
  };
  return element("div", { className: "legend" }, ...entries.map(item));
}

/** `hover(plot, left, top)` gives the tooltip's title and rows for the cursor's place, or nothing. */
function chart(place, options, data, hover) {
  const plot = new uPlot(
    { width: place.clientWidth, legend: { show: false }, ...options },
    data,
    place,
  );
  plot.over.addEventListener("mousemove", (event) => {
    const box = plot.over.getBoundingClientRect();
    const shown = hover(plot, event.clientX - box.left, event.clientY - box.top);
    if (shown) tooltip.show(event.clientX, event.clientY, shown.title, shown.rows);
    else tooltip.hide();
  });
  plot.over.addEventListener("mouseleave", () => tooltip.hide());
  const resizes = new ResizeObserver(() => {
    const width = place.clientWidth;
    if (width > 0 && width !== plot.width) plot.setSize({ width, height: plot.height });
  });
  resizes.observe(place);
  (plot.hooks.destroy ??= []).push(() => resizes.disconnect());
  place.plot = plot;
  return plot;
}

/** Runs `draw` on the chart's canvas, inside its axes. */
function insideAxes(plot, draw) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx, bbox);
  ctx.restore();
}
