// Heat maps: nodes against time, and ranks against efficiency.
"use strict";

// From light to dark, so that it also reads in grey. A gap is grey, which is none of these.
const HEAT = [
  [255, 243, 191],
  [253, 187, 99],
  [236, 101, 62],
  [170, 39, 92],
  [62, 17, 92],
];
const GAP = "#cdd2d8";
const BLANK = "#ffffff";

const SHADES = Array.from({ length: 64 }, (_, shade) => {
  const position = Math.min(0.9999, shade / 63) * (HEAT.length - 1);
  const [below, above] = [HEAT[Math.floor(position)], HEAT[Math.floor(position) + 1]];
  const mix = (value, channel) => Math.round(value + (above[channel] - value) * (position % 1));
  return `rgb(${below.map(mix).join()})`;
});

const heatColour = (share) => SHADES[Math.round(63 * clamp(share, 0, 1))];

/** Stretches rows of colours over the chart, one colour at a time. */
function drawCells(ctx, box, rows) {
  const across = (column) => Math.round(box.left + (column * box.width) / rows[0].length);
  const down = (row) => Math.round(box.top + (row * box.height) / rows.length);
  // Where there is room, a white line parts the rows.
  const parting = box.height / rows.length >= 10 * uPlot.pxRatio ? 1 : 0;
  const cells = new Map();
  rows.forEach((colours, row) => {
    for (const [first, count, colour] of runsOf(colours)) {
      if (!cells.has(colour)) cells.set(colour, []);
      const size = [across(first + count) - across(first), down(row + 1) - down(row) - parting];
      cells.get(colour).push([across(first), down(row), ...size]);
    }
  });
  for (const [colour, rectangles] of cells) {
    ctx.fillStyle = colour;
    rectangles.forEach((rectangle) => ctx.fillRect(...rectangle));
  }
}

/** Three pixels are the least that a mouse can hit. */
const heatRowHeight = (rows) => clamp(Math.floor(420 / rows), 3, 22);

/**
 * Each row has a name, a label, a track, marks and a node. `onPick` gets the number of a row that is
 * clicked, and returns a function that takes that back.
 */
function nodeHeatMap(place, rows, onPick) {
  const wholes = rows.map(({ track }) => track?.over(0, timeAxis.end)).filter(Boolean);
  const low = Math.min(...wholes.map((it) => it.low));
  const high = Math.max(...wholes.map((it) => it.high));
  const statistics = { mean: "mean", high: "maximum", low: "minimum" };
  const choice = element(
    "select",
    { onchange: () => plot.redraw() },
    ...Object.entries(statistics).map(([value, name]) => element("option", { value }, name)),
  );
  const isIdle = (marks, from, to) => marksOver(marks, from, to).some((mark) => !isGap(mark));
  const colours = ({ track, marks }, columns, statistic) =>
    columns.map(([from, to]) => {
      const values = track?.over(from, to);
      if (values) return heatColour((values[statistic] - low) / (high - low || 1));
      return isIdle(marks, from, to) ? BLANK : GAP;
    });
  const entries = [
    { ramp: SHADES, low: quantity(low, "W"), name: quantity(high, "W") },
    { name: "no data", colour: GAP, shape: "block" },
  ];
  if (rows.some(({ marks }) => isIdle(marks, 0, timeAxis.end))) {
    entries.push({ name: "blank: the job is not running there", colour: BLANK, shape: "block" });
  }
  const cellsOf = ({ name, track }) =>
    shownBins([track]).map((time) => [name, ...time, ...tableCells(track.over(...time))]);

  const rowHeight = heatRowHeight(rows.length);
  const plot = timeChart(place, {
    height: rows.length * rowHeight,
    ...rowAxis(
      rows.map(({ label }) => label),
      rowHeight,
    ),
    entries,
    controls: [element("label", {}, "Each pixel's ", choice)],
    caption: () => `each pixel's ${statistics[choice.value]}`,
    draw: (plot, ctx, box) => {
      const columns = pixelColumns(plot);
      const cells = rows.map((row) => colours(row, columns, choice.value));
      // A gap shorter than a bin would otherwise not show.
      rows.forEach(({ marks }, row) => {
        for (const mark of marksOver(marks, timeAxis.from, timeAxis.to)) {
          const edges = markEdges(plot, mark).map((edge) => Math.round(edge - box.left));
          if (mark.kind === "gap" && !rows[row].is_shared) cells[row].fill(GAP, ...edges);
        }
      });
      drawCells(ctx, box, cells);
    },
    hover: (from, to, y) => {
      const row = rows[rowAt(y)];
      if (!row) return undefined;
      const values = row.track?.over(from, to);
      const time = spanText(values?.from ?? from, values?.to ?? to);
      const figures = [
        [time, "min", "mean", "max"],
        ["", ...rangeCells(values, "W")],
      ];
      const isBlank = !values && isIdle(row.marks, from, to);
      const hint = row.is_shared ? [[`A click shows ${row.node.host}.`]] : [];
      return {
        title: row.name,
        rows: [...(isBlank ? [] : figures), ...markRows(row.marks, from, to), ...hint],
      };
    },
    pick: (plot, top) => onPick(clamp(rowAt(plot.posToVal(top, "y")), 0, rows.length - 1)),
    table: () => [
      ["node", "start_seconds", "end_seconds", ...tableHeadings("W")],
      ...rows.filter(({ track }) => track).flatMap(cellsOf),
    ],
  });
}

/** The histogram of histogram.rs. */
function efficiencyHeatMap(place, { unit, bin, rows }) {
  const bins = rows[0].shares.length - 1;
  const scale = scaleOf(bin * bins);
  const [edge, per] = [
    (index) => significant((index * bin) / scale.factor),
    `${scale.prefix}${unit}/J`,
  ];
  const columns = Array.from({ length: bins }, (_, index) => ({
    name: `${edge(index)} to ${edge(index + 1)} ${per}`,
    share: (row) => row.shares[index],
  }));
  const extras = [
    { name: `${edge(bins)} ${per} or more`, tick: "more", share: (row) => row.shares[bins] },
    { name: "power unknown", tick: "unknown", share: (row) => row.unknown },
  ];
  columns.push(...extras.filter(({ share }) => rows.some(share)));
  const most = Math.max(...rows.flatMap((row) => columns.map(({ share }) => share(row))));
  const percent = (share) => `${significant(100 * share, 3)}%`;

  const rowHeight = heatRowHeight(rows.length);
  const { yAxis, yRange } = rowAxis(
    rows.map(({ label }) => label),
    rowHeight,
  );
  const splits = () => [
    ...Array(bins + 1).keys(),
    ...columns.slice(bins).map((_, index) => bins + index + 0.5),
  ];
  // On a narrow chart, only every other edge has room for its number.
  const values = (plot, ticks) => {
    const every = (plot.width - leftMargin) / columns.length < 40 ? 2 : 1;
    const isNamed = (at) => at % every === 0 && at < (columns.length > bins ? bins : Infinity);
    return ticks.map((at) => (at % 1 ? columns[Math.floor(at)].tick : isNamed(at) ? edge(at) : ""));
  };
  const colour = (share) => (share > 0 ? heatColour(share / most) : "#fafafa");
  const cells = rows.map((row) => columns.map(({ share }) => colour(share(row))));
  chart(
    place,
    {
      height: rows.length * rowHeight + 54,
      padding: [8, 24, 0, 0],
      scales: { y: { range: yRange } },
      axes: [axis({ label: per, size: 26, space: 1, splits, values }), axis(yAxis)],
    },
    {
      extent: [0, columns.length],
      entries: [{ ramp: SHADES, low: "0%", name: `${percent(most)} of the time` }],
      draw: (_, ctx, box) => drawCells(ctx, box, cells),
      hover: (plot, left, top) => {
        const row = rows[rowAt(plot.posToVal(top, "y"))];
        const column = columns[Math.floor(plot.posToVal(left, "x"))];
        if (!row || !column) return undefined;
        return {
          title: row.name,
          rows: [[column.name, `${percent(column.share(row))} of the time`]],
        };
      },
      step: (cursor, right, down) => ({
        x: clamp((cursor?.x ?? 0.5) + right, 0.5, columns.length - 0.5),
        y: stepRows(cursor?.y, down, rows.length),
      }),
      table: () => [
        ["process", ...columns.map(({ name }) => name)],
        ...rows.map((row) => [row.name, ...columns.map(({ share }) => share(row))]),
      ],
    },
  );
}
