// The time axis that all of the timeline's charts share, with its zoom.
"use strict";

/** The room left of each chart. It is the same for all, so that their times line up. */
const LEFT_MARGIN = 96;

const timeAxis = {
  end: 1,
  from: 0,
  to: 1,
  plots: [],
  onChange() {},

  /** Shows this much time, moved to lie within the run. */
  zoom(from, to) {
    const length = Math.min(this.end, Math.max(to - from, this.end * 1e-8));
    this.from = Math.max(0, Math.min(from, this.end - length));
    this.to = this.from + length;
    for (const plot of this.plots) plot.setScale("x", { min: this.from, max: this.to });
    tooltip.hide();
    this.onChange();
  },

  reset() {
    this.zoom(0, this.end);
  },

  /** Ends the charts inside `place`, and empties it. */
  clear(place) {
    const inside = this.plots.filter((plot) => place.contains(plot.root));
    this.plots = this.plots.filter((plot) => !inside.includes(plot));
    inside.forEach((plot) => plot.destroy());
    place.replaceChildren();
  },
};

/** With enough decimals to tell apart times that differ by `precision`. */
function timeText(time, precision) {
  const decimals = Math.max(0, Math.min(9, Math.ceil(-Math.log10(precision) - 1e-6)));
  return time.toFixed(decimals);
}

function spanText(from, to) {
  const [start, end] = [from, to].map((time) => Number(timeText(time, (to - from) / 10)));
  return `${start} to ${end} s`;
}

/** The time that each column of the chart's pixels holds. */
function pixelColumns(plot) {
  const { min, max } = plot.scales.x;
  const count = Math.max(0, Math.round(plot.bbox.width));
  const edge = (index) => min + ((max - min) * index) / count;
  return Array.from({ length: count }, (_, index) => [edge(index), edge(index + 1)]);
}

function followWheel(plot, event) {
  const { from, to } = timeAxis;
  const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (event.ctrlKey || event.metaKey) {
    const pivot = plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x");
    const factor = Math.exp(Math.max(-0.5, Math.min(0.5, event.deltaY / 100)));
    timeAxis.zoom(pivot - (pivot - from) * factor, pivot + (to - pivot) * factor);
  } else if (isSideways) {
    const shift = ((to - from) * (event.deltaX || event.deltaY)) / plot.over.clientWidth;
    timeAxis.zoom(from + shift, to + shift);
  } else {
    return;
  }
  event.preventDefault();
}

/**
 * A chart against time. `draw(plot, ctx, box)` paints it, and `hover(from, to, y)` gives the
 * tooltip for a pixel's time. `yAxis` and `yRange` are as uPlot takes them.
 */
function timeChart(place, { height, yAxis, yRange, draw, hover, showsTime = true }) {
  const onSelect = (plot) => {
    const { left, width } = plot.select;
    if (width > 0) timeAxis.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  const ticks = (_, times, _axis, _space, step) => times.map((time) => `${timeText(time, step)} s`);
  const bottom = showsTime ? 26 : 0;
  const plot = chart(
    place,
    {
      height: height + bottom + 8,
      padding: [8, 24, 0, 0],
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 4, click: (_, event) => event.stopPropagation() },
        sync: { key: "time", filters: { pub: (type) => type.match(/^mouse(move|leave)$/) } },
        bind: { dblclick: () => () => timeAxis.reset() },
      },
      scales: { x: { time: false, min: timeAxis.from, max: timeAxis.to }, y: { range: yRange } },
      axes: [
        axis({ show: showsTime, size: bottom, space: 90, values: ticks }),
        axis({ size: LEFT_MARGIN, ...yAxis }),
      ],
      series: [{}, {}],
      hooks: {
        setSelect: [onSelect],
        draw: [(plot) => insideAxes(plot, (ctx, box) => draw(plot, ctx, box))],
      },
    },
    [
      [0, timeAxis.end],
      [null, null],
    ],
    (plot, left, top) => {
      const [from, to] = [Math.floor(left), Math.floor(left) + 1].map((x) => plot.posToVal(x, "x"));
      return hover(from, to, plot.posToVal(top, "y"));
    },
  );
  plot.over.addEventListener("wheel", (event) => followWheel(plot, event), { passive: false });
  timeAxis.plots.push(plot);
  return plot;
}

/** An axis for rows that count down from the top, each 1 high. Names that would touch are left out. */
function rowAxis(names, rowHeight) {
  const every = Math.ceil(14 / rowHeight);
  const shown = [...names.keys()].filter((row) => row % every === 0);
  const short = (name) => ([...name].length > 13 ? `${[...name].slice(0, 12).join("")}…` : name);
  return {
    yRange: () => [-names.length, 0],
    yAxis: {
      size: LEFT_MARGIN,
      grid: { show: false },
      ticks: { show: false },
      splits: () => shown.map((row) => -row - 0.5),
      values: () => shown.map((row) => short(names[row])),
    },
  };
}

/** The row at a height on such an axis. */
const rowAt = (y) => Math.floor(-y);
