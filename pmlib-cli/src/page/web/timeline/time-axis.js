// The time axis that all of the timeline's charts share, with its zoom.
"use strict";

const timeAxis = new Zoom(0, 1);
/** The room left of each chart. It is the same for all, so that their times line up. */
let leftMargin = 96;
/** A press of an arrow key moves the cursor by this share of what is shown. */
const KEY_STEP = 0.01;

/** With enough decimals to tell apart times that differ by `precision`. */
function timeText(time, precision) {
  const decimals = Math.max(0, Math.min(9, Math.ceil(-Math.log10(precision) - 1e-6)));
  return time.toFixed(decimals);
}

/** A `step` such as 0.25 needs one more decimal than its size suggests. */
function tickText(time, step) {
  return `${timeText(time, step.toExponential(1).startsWith("2.5") ? step / 10 : step)} s`;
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

/** Joins neighbours that have the same `keyOf`. Each run is its start, its length and an item. */
function runsOf(items, keyOf = (item) => item) {
  const runs = [];
  let lastKey;
  items.forEach((item, index) => {
    const key = keyOf(item);
    if (index > 0 && key === lastKey) runs.at(-1)[1]++;
    else runs.push([index, 1, item]);
    lastKey = key;
  });
  return runs;
}

/** The height of a row's middle, after a move `down` from the height `y`. */
const stepRows = (y, down, count) => -clamp(rowAt(y ?? -0.5) + down, 0, count - 1) - 0.5;

/**
 * A chart against time. `hover(from, to, y)` gives the tooltip for a pixel's time. `yAxis` and
 * `yRange` are as uPlot takes them, and the rest as `chart` does.
 */
function timeChart(place, { height, yAxis, yRange, rowCount, hover, ...behaviour }) {
  const ticks = (_, times, _axis, _space, step) => times.map((time) => tickText(time, step));
  const step = (cursor, right, down) => {
    const { from, to, end } = timeAxis;
    const x = (cursor?.x ?? (from + to) / 2) + right * KEY_STEP * (to - from);
    // The last moment has no pixel of its own.
    const last = end - (to - from) / 500;
    return { x: clamp(x, 0, last), y: rowCount ? stepRows(cursor?.y, down, rowCount) : 0 };
  };
  return chart(
    place,
    {
      height: height + 34,
      padding: [8, 24, 0, 0],
      cursor: {
        x: true,
        sync: { key: "time", filters: { pub: (type) => type.match(/^mouse(move|leave)$/) } },
      },
      scales: { y: { range: yRange } },
      axes: [axis({ size: 26, space: 90, values: ticks }), axis({ size: leftMargin, ...yAxis })],
    },
    {
      ...behaviour,
      zoom: timeAxis,
      step,
      hover: (plot, left, top) => {
        const time = (pixels) => plot.posToVal(Math.floor(left) + pixels, "x");
        return hover(time(0), time(1), plot.posToVal(top, "y"));
      },
    },
  );
}

/** An axis for rows that count down from the top, each 1 high. Names that would touch are left out. */
function rowAxis(names, rowHeight) {
  const every = Math.ceil(14 / rowHeight);
  const shown = [...names.keys()].filter((row) => row % every === 0);
  return {
    rowCount: names.length,
    yRange: () => [-names.length, 0],
    yAxis: {
      size: leftMargin,
      grid: { show: false },
      ticks: { show: false },
      splits: () => shown.map((row) => -row - 0.5),
      values: () => shown.map((row) => names[row]),
    },
  };
}

/** The row at a height on such an axis. */
const rowAt = (y) => Math.floor(-y);
