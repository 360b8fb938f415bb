// Charts of tracks: in each pixel, a line at the mean and a band from the least to the greatest.
"use strict";

/** By name, so that a line stays hidden from node to node. */
const hiddenLines = new Set();
const READINGS = "sensors' own readings";

/** A pixel with any gap in it breaks the line. Its band still shows what is known. */
function drawTrack(plot, ctx, box, { track, colour, isReading, width = 1.5 }) {
  const pixel = uPlot.pxRatio;
  const up = (value) => plot.valToPos(value, "y", true);
  const columns = pixelColumns(plot).map(([from, to]) => track.over(from, to));
  Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineJoin: "round" });
  ctx.globalAlpha = isReading ? 0.1 : 0.24;
  columns.forEach((values, index) => {
    if (!values) return;
    const height = Math.max(pixel, up(values.low) - up(values.high));
    ctx.fillRect(box.left + index, up((values.low + values.high) / 2) - height / 2, 1, height);
  });
  ctx.globalAlpha = isReading ? 0.8 : 1;
  ctx.lineWidth = (isReading ? 1 : width) * pixel;
  ctx.setLineDash(isReading ? [2 * pixel, 2 * pixel] : []);
  ctx.beginPath();
  columns.forEach((values, index) => {
    if (values?.missing !== 0) return;
    const [left, y] = [box.left + index, up(values.mean)];
    if (columns[index - 1]?.missing !== 0) ctx.moveTo(left, y);
    ctx.lineTo(left + (columns[index + 1]?.missing === 0 ? 0.5 : 1), y);
  });
  ctx.stroke();
  ctx.setLineDash([]);
  ctx.globalAlpha = 1;
}

/**
 * Each line has a name, a colour, a track and perhaps the track of a `reading`. `regions` tint the
 * chart, and they and the `marks` join its tooltip.
 */
function lineChart(place, { lines, unit, height, regions, marks = [] }) {
  const hasLegend = lines.length > 1 || lines.some((line) => line.reading);
  const isShown = (name) => !hasLegend || !hiddenLines.has(name);
  const visible = () =>
    lines
      .filter((line) => isShown(line.name))
      .flatMap((line) => {
        const reading = {
          ...line,
          name: `${line.name}, reading`,
          track: line.reading,
          isReading: true,
        };
        return isShown(READINGS) && line.reading ? [line, reading] : [line];
      })
      .filter((line) => line.track);

  // From 0, so that heights compare as the values do.
  const yRange = () => {
    const known = visible()
      .map(({ track }) => track.over(timeAxis.from, timeAxis.to))
      .filter(Boolean);
    const low = Math.min(0, ...known.map((it) => it.low));
    const high = Math.max(0, ...known.map((it) => it.high));
    const forMarks = marks.some(isGap) ? (20 / height) * (high - low) : 0;
    return low === high ? [-1, 1] : [1.06 * low, 1.06 * high + forMarks];
  };
  const values = (_, ticks) => {
    const scale = scaleOf(Math.max(...ticks.map(Math.abs)));
    return ticks.map((tick) => quantity(tick, [...unit].length > 8 ? "" : unit, scale));
  };
  const hover = (from, to) => {
    const shown = visible().map((line) => ({ ...line, values: line.track.over(from, to) }));
    const row = ({ name, colour, isReading, values }) => [
      element("span", {}, swatch(colour, isReading ? "dashed" : ""), name),
      ...rangeCells(values, unit),
    ];
    // Tracks have bins of their own, so each length of time gets its heading.
    let heading;
    const rows = shown.flatMap((line) => {
      const time = line.values
        ? spanText(line.values.from, line.values.to)
        : (heading ?? spanText(from, to));
      const isNew = time !== heading;
      heading = time;
      return isNew ? [[element("b", {}, time), "min", "mean", "max"], row(line)] : [row(line)];
    });
    const own = regions?.mainRows ?? [];
    const open = own.map((it) => regions.describe(it, from, to)).findLast((it) => it.length > 0);
    return { title: "", rows: [...rows, ...(open ?? []), ...markRows(marks, from, to)] };
  };
  const table = () => {
    const shown = visible();
    const headings = shown.flatMap(({ name }) => tableHeadings(unit).map((it) => `${name} ${it}`));
    const cells = (time) => shown.flatMap(({ track }) => tableCells(track.over(...time)));
    const times = shown.length > 0 ? shownBins(shown.map(({ track }) => track)) : [];
    return [
      ["start_seconds", "end_seconds", ...headings],
      ...times.map((time) => [...time, ...cells(time)]),
    ];
  };

  const entry = ({ name, colour, shape }) => {
    const toggle = (on) => {
      hiddenLines[on ? "delete" : "add"](name);
      plot.setScale("x", { min: timeAxis.from, max: timeAxis.to });
    };
    return { name, colour, shape, toggle, off: !isShown(name) };
  };
  const readings = lines.some((line) => line.reading)
    ? [{ name: READINGS, colour: INK, shape: "dashed" }]
    : [];
  const plot = timeChart(place, {
    height,
    yRange,
    yAxis: { values },
    hover,
    table,
    entries: hasLegend ? [...lines, ...readings].map(entry) : [],
    savedEntries: regions?.tintEntries(),
    notes: gapNotes(marks),
    draw: (plot, ctx, box) => {
      regions?.tint(plot, ctx, box);
      drawMarks(plot, ctx, box, marks);
      visible()
        .reverse()
        .forEach((line) => drawTrack(plot, ctx, box, line));
    },
  });
}
