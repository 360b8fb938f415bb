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
const GAP = [205, 210, 216];

function heatColour(share) {
  const position = Math.max(0, Math.min(0.9999, share)) * (HEAT.length - 1);
  const [below, above] = [HEAT[Math.floor(position)], HEAT[Math.floor(position) + 1]];
  return below.map((value, channel) => value + (above[channel] - value) * (position % 1));
}

const cssColour = (channels) => `rgb(${channels.map(Math.round).join(" ")})`;

function colourBar(low, high) {
  const bar = element("span", { className: "colour-bar" });
  bar.style.background = `linear-gradient(to right, ${HEAT.map(cssColour).join(", ")})`;
  return element("span", {}, low, bar, high);
}

/** Stretches rows of colours over the chart. */
function drawCells(ctx, box, rows) {
  if (rows[0].length === 0) return;
  const image = new ImageData(rows[0].length, rows.length);
  rows.forEach((colours, row) =>
    colours.forEach((colour, column) => {
      const start = 4 * (row * image.width + column);
      image.data.set(colour, start);
      image.data[start + 3] = 255;
    }),
  );
  const canvas = element("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  ctx.imageSmoothingEnabled = false;
  ctx.drawImage(canvas, box.left, box.top, box.width, box.height);
  // Where there is room, a white line parts the rows.
  const height = box.height / rows.length;
  ctx.fillStyle = "#fff";
  for (let row = 1; row < rows.length && height >= 10 * uPlot.pxRatio; row++) {
    ctx.fillRect(box.left, Math.round(box.top + row * height), box.width, 1);
  }
}

const heatRowHeight = (rows) => Math.max(2, Math.min(22, Math.floor(330 / rows)));

/** Each row has a name and a track. `onPick` gets the number of a row that is clicked. */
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
  place.append(
    element(
      "div",
      { className: "legend" },
      element("label", {}, "Each pixel's ", choice),
      colourBar(quantity(low, "W"), quantity(high, "W")),
      element("span", {}, swatch(cssColour(GAP), "block"), "no data"),
    ),
  );

  const rowHeight = heatRowHeight(rows.length);
  const plot = timeChart(place, {
    height: rows.length * rowHeight,
    ...rowAxis(
      rows.map(({ name }) => name),
      rowHeight,
    ),
    draw: (plot, ctx, box) => {
      const [columns, statistic] = [pixelColumns(plot), choice.value];
      const colour = (values) =>
        values ? heatColour((values[statistic] - low) / (high - low || 1)) : GAP;
      drawCells(
        ctx,
        box,
        rows.map(({ track }) => columns.map(([from, to]) => colour(track?.over(from, to)))),
      );
    },
    hover: (from, to, y) => {
      const row = rows[rowAt(y)];
      const values = row?.track?.over(from, to);
      const time = spanText(values?.from ?? from, values?.to ?? to);
      return (
        row && {
          title: row.name,
          rows: [
            [time, "min", "mean", "max"],
            ["", ...rangeCells(values, "W")],
          ],
        }
      );
    },
  });
  plot.over.addEventListener("click", (event) => {
    onPick(rowAt(plot.posToVal(event.clientY - plot.over.getBoundingClientRect().top, "y")));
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
  place.append(
    element("div", { className: "legend" }, colourBar("0%", `${percent(most)} of the time`)),
  );

  const rowHeight = heatRowHeight(rows.length);
  const { yAxis, yRange } = rowAxis(
    rows.map(({ name }) => name),
    rowHeight,
  );
  const splits = () => [
    ...Array(bins + 1).keys(),
    ...columns.slice(bins).map((_, index) => bins + index + 0.5),
  ];
  const values = (_, ticks) =>
    ticks.map((at) => (at % 1 ? columns[Math.floor(at)].tick : edge(at)));
  const colour = (share) => (share > 0 ? heatColour(share / most) : [250, 250, 250]);
  const cells = rows.map((row) => columns.map(({ share }) => colour(share(row))));
  chart(
    place,
    {
      height: rows.length * rowHeight + 54,
      padding: [8, 24, 0, 0],
      cursor: { x: false, y: false, points: { show: false }, drag: { x: false } },
      scales: { x: { time: false }, y: { range: yRange } },
      axes: [axis({ label: per, size: 26, space: 1, splits, values }), axis(yAxis)],
      series: [{}, {}],
      hooks: { draw: [(plot) => insideAxes(plot, (ctx, box) => drawCells(ctx, box, cells))] },
    },
    [
      [0, columns.length],
      [null, null],
    ],
    (plot, left, top) => {
      const row = rows[rowAt(plot.posToVal(top, "y"))];
      const column = columns[Math.floor(plot.posToVal(left, "x"))];
      return (
        row &&
        column && {
          title: row.name,
          rows: [[column.name, `${percent(column.share(row))} of the time`]],
        }
      );
    },
  );
}
