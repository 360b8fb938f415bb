// Draws the plots of plot.rs: a few lines or sets of points.
"use strict";

function pointsOf(line) {
  return line.points
    .map(([x, y], index) => ({ x, y, label: line.labels[index], range: line.ranges[index] }))
    .filter(({ x }) => x !== null)
    .sort((a, b) => a.x - b.x)
    .map((point, index, all) => ({ ...point, followsGap: all[index - 1]?.y === null }))
    .filter(({ y }) => y !== null);
}

function paddedRange(values, share) {
  if (values.length === 0) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low || Math.abs(high) || 1) * share;
  return [low - margin, high + margin];
}

function drawLine(plot, { points, style, colour }) {
  const { ctx } = plot;
  const pixel = uPlot.pxRatio;
  const across = (x) => plot.valToPos(x, "x", true);
  const up = (y) => plot.valToPos(y, "y", true);
  Object.assign(ctx, { strokeStyle: colour, lineWidth: 1.5 * pixel, font: canvasFont(12) });
  Object.assign(ctx, { textAlign: "left", textBaseline: "bottom" });
  ctx.beginPath();
  for (const { x, y, followsGap } of style === "joined" ? points : []) {
    if (followsGap) ctx.moveTo(across(x), up(y));
    else ctx.lineTo(across(x), up(y));
  }
  for (const { x, range } of points.filter(({ range }) => range?.every(Number.isFinite))) {
    ctx.moveTo(across(x), up(range[0]));
    ctx.lineTo(across(x), up(range[1]));
    range.forEach((end) => ctx.rect(across(x) - 4 * pixel, up(end), 8 * pixel, 0));
  }
  ctx.stroke();
  // The dots of a dense line would only thicken it.
  if (style === "joined" && points.length > 200) return;
  for (const { x, y, label } of points) {
    ctx.beginPath();
    ctx.arc(across(x), up(y), (style === "rings" ? 8 : 3.5) * pixel, 0, 2 * Math.PI);
    ctx.fillStyle = colour;
    if (style === "rings") ctx.stroke();
    else ctx.fill();
    ctx.fillStyle = INK;
    if (label) ctx.fillText(label, across(x) + 7 * pixel, up(y) - 5 * pixel);
  }
}

function drawPlot({ place, data }) {
  const lines = data.lines.map((line, index) => ({
    ...line,
    points: pointsOf(line),
    colour: colourOf(index),
  }));
  const all = lines.flatMap((line) => line.points.map((point) => ({ ...point, line })));
  const heights = all.flatMap(({ y, range }) => [y, ...(range ?? [])]).filter(Number.isFinite);
  const [bottom, top] = paddedRange(heights, 0.12);
  const named = data.categories.length > 0;
  const xText = (x) => (named ? (data.categories[x] ?? "") : significant(x, 6));
  const xTicks = named ? { incrs: [1, 2, 5, 10, 20, 50, 100, 1000] } : {};

  const hover = (plot, left, top) => {
    const distance = ({ x, y }) =>
      Math.hypot(plot.valToPos(x, "x") - left, plot.valToPos(y, "y") - top);
    const [nearest] = all
      .filter((it) => distance(it) < 30)
      .sort((a, b) => distance(a) - distance(b));
    return (
      nearest && {
        title: [nearest.line.name, nearest.label].filter(Boolean).join(": "),
        rows: [
          [data.x_label, xText(nearest.x)],
          [data.y_label, significant(nearest.y)],
        ],
      }
    );
  };

  place.append(element("h3", {}, data.title));
  if (lines.length > 1) {
    place.append(legend(lines.map(({ name, colour, style }) => ({ name, colour, shape: style }))));
  }
  chart(
    place,
    {
      height: 320,
      cursor: { x: false, y: false, points: { show: false } },
      scales: { x: { time: false }, y: { range: [data.from_zero ? 0 : bottom, top] } },
      axes: [
        axis({ label: data.x_label, size: 30, values: (_, ticks) => ticks.map(xText), ...xTicks }),
        axis({
          label: data.y_label,
          size: 64,
          values: (_, ticks) => ticks.map((y) => significant(y, 6)),
        }),
      ],
      series: [{}, {}],
      hooks: {
        draw: [(plot) => insideAxes(plot, () => lines.forEach((it) => drawLine(plot, it)))],
      },
    },
    [
      paddedRange(
        all.map(({ x }) => x),
        0.08,
      ),
      [null, null],
    ],
    hover,
  );
}

figures("plot").forEach(drawPlot);
