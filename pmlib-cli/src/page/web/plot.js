// Draws the plots of plot.rs: a few lines or sets of points.
"use strict";

/** The dots of a line with more points would only thicken it. */
const MOST_DOTS = 200;

/** In the order of x. One with no y is a gap. */
function pointsAndGaps(line) {
  return line.points
    .map(([x, y], index) => ({ x, y, label: line.labels[index], range: line.ranges[index] }))
    .filter(({ x }) => x !== null)
    .sort((a, b) => a.x - b.x);
}

function pointsOf(line) {
  return pointsAndGaps(line)
    .map((point, index, all) => ({ ...point, followsGap: all[index - 1]?.y === null }))
    .filter(({ y }) => y !== null);
}

/** The points of all lines, with those that coincide together. One that has a label leads. */
function spotsOf(lines) {
  const spots = new Map();
  for (const line of lines) {
    for (const point of line.points) {
      const key = [point.x, point.y].map((it) => significant(it, 9)).join();
      if (!spots.has(key)) spots.set(key, { x: point.x, y: point.y, points: [] });
      spots.get(key).points.push({ ...point, line });
    }
  }
  const all = [...spots.values()].sort((a, b) => a.x - b.x || a.y - b.y);
  all.forEach(({ points }) => points.sort((a, b) => !a.label - !b.label));
  return all;
}

function paddedRange(values, share) {
  if (values.length === 0) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low || Math.abs(high) || 1) * share;
  return [low - margin, high + margin];
}

const onCanvas = (plot, x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];

function drawLine(plot, ctx, { points, style, colour }) {
  const pixel = uPlot.pxRatio;
  Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5 * pixel });
  ctx.beginPath();
  for (const { x, y, followsGap } of style === "joined" ? points : []) {
    ctx[followsGap ? "moveTo" : "lineTo"](...onCanvas(plot, x, y));
  }
  for (const { x, range } of points.filter(({ range }) => range?.every(Number.isFinite))) {
    const ends = range.map((y) => onCanvas(plot, x, y));
    ctx.moveTo(...ends[0]);
    ctx.lineTo(...ends[1]);
    for (const [left, top] of ends) {
      ctx.moveTo(left - 4 * pixel, top);
      ctx.lineTo(left + 4 * pixel, top);
    }
  }
  ctx.stroke();
  if (style === "joined" && points.length > MOST_DOTS) return;
  for (const { x, y } of points) {
    ctx.beginPath();
    ctx.arc(...onCanvas(plot, x, y), (style === "rings" ? 8 : 3.5) * pixel, 0, 2 * Math.PI);
    ctx[style === "rings" ? "stroke" : "fill"]();
  }
}

/** A point that other lines single out has the first claim on the room. */
function drawLabels(plot, ctx, box, spots, shortLabels) {
  const [labels, pixel] = [new Labels(ctx, box), uPlot.pxRatio];
  const named = spots
    .filter(({ points }) => points[0].label)
    .map(({ x, y, points }) => {
      const [left, top] = onCanvas(plot, x, y);
      return { left, top, points };
    });
  for (const { left, top } of named) {
    labels.reserve(left - 4 * pixel, top - 4 * pixel, 8 * pixel, 8 * pixel);
  }
  for (const { left, top, points } of named.sort((a, b) => b.points.length - a.points.length)) {
    const isNear = (it) =>
      it.points !== points && Math.hypot(it.left - left, it.top - top) < 8 * pixel;
    // In a crowd, a label could be taken for a neighbour's.
    if (points.length === 1 && named.some(isNear)) continue;
    const text = shortLabels.get(points[0].label) ?? points[0].label;
    labels.write(text, (width, height) =>
      [top - 5 * pixel - height, top + 5 * pixel].flatMap((above) => [
        [left + 7 * pixel, above],
        [left - 7 * pixel - width, above],
      ]),
    );
  }
}

/** Names that don't fit side by side are slanted. */
function categoryAxis(names, place) {
  const width = widest(names);
  const isSlanted = (width + 12) * names.length > Math.min(place.clientWidth, PRINT_WIDTH) - 170;
  return {
    incrs: [1, 2, 5, 10, 20, 50, 100, 1000],
    values: (_, ticks) => ticks.map((x) => names[x] ?? ""),
    ...(isSlanted ? { rotate: 45, space: 18, size: 24 + 0.71 * width } : { space: width + 8 }),
  };
}

function drawPlot({ place, data }) {
  const lines = data.lines.map((line, index) => ({
    ...line,
    points: pointsOf(line),
    colour: colourOf(index),
  }));
  const spots = spotsOf(lines);
  const all = spots.flatMap(({ points }) => points);
  const heights = all.flatMap(({ y, range }) => [y, ...(range ?? [])]).filter(Number.isFinite);
  const [bottom, top] = paddedRange(data.from_zero ? [0, ...heights] : heights, 0.1);
  const shortLabels = new Map(data.short_labels);
  const named = data.categories.length > 0;
  const numbers = (_, ticks) => ticks.map((it) => significant(it, 6));
  const ticks = data.categories.map((name) => shortLabels.get(name) ?? name);
  const xAxis = axis({ size: 30, values: numbers, ...(named && categoryAxis(ticks, place)) });

  const hover = (plot, left, top) => {
    const distance = ({ x, y }) =>
      Math.hypot(plot.valToPos(x, "x") - left, plot.valToPos(y, "y") - top);
    const [nearest] = spots
      .filter((it) => distance(it) < 30)
      .sort((a, b) => distance(a) - distance(b));
    if (!nearest) return undefined;
    const { x, y, points } = nearest;
    const [first, ...others] = points.map(({ line, label }) =>
      label ? `${line.name}: ${label}` : line.name,
    );
    const range = points.find((point) => point.range)?.range.map((it) => significant(it));
    return {
      title: first,
      rows: [
        [data.x_label, named ? (data.categories[x] ?? "") : significant(x, 6)],
        [data.y_label, significant(y)],
        ...(range ? [["error bar", range.join(" to ")]] : []),
        ...(others.length > 0 ? [["also", [...new Set(others)].slice(0, 8).join(", ")]] : []),
      ],
    };
  };
  const rowsOf = (line) =>
    pointsAndGaps(line).map(({ label, x, y, range }) => {
      return [line.name, label, named ? data.categories[x] : x, y, range?.[0], range?.[1]];
    });

  const places = spots.map(({ x }) => x);
  const zoom = new Zoom(...paddedRange(places, 0.08));
  place.append(element("h3", {}, data.title));
  chart(
    place,
    {
      height: 290 + xAxis.size,
      scales: { y: { range: [data.from_zero ? 0 : bottom, top] } },
      axes: [
        { ...xAxis, label: data.x_label },
        axis({ label: data.y_label, size: 64, values: numbers }),
      ],
    },
    {
      zoom,
      hover,
      entries: lines.length > 1 ? lines.map((line) => ({ ...line, shape: line.style })) : [],
      draw: (plot, ctx, box) => {
        lines.forEach((line) => drawLine(plot, ctx, line));
        drawLabels(plot, ctx, box, spots, shortLabels);
      },
      step: (cursor, right, down) => {
        const index = cursor ? spots.indexOf(cursor) : spots.findIndex(({ x }) => x >= zoom.from);
        return spots[clamp(index + right - down, 0, spots.length - 1)];
      },
      table: () => [
        ["line", "label", data.x_label, data.y_label, "error_bar_low", "error_bar_high"],
        ...data.lines.flatMap(rowsOf),
      ],
    },
  );
}

figures("plot").forEach(drawPlot);
