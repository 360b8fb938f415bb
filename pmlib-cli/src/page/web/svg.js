// Draws a chart again as SVG, by the same code that draws it on its canvas.
"use strict";

const SVG_FONT = "Helvetica, Arial, sans-serif";

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  children.forEach((child) => made.append(child));
  return made;
}

const coordinates = (...values) => values.map((value) => Number(value.toFixed(2))).join(" ");

/** As much of a canvas's context as the charts use. It draws into the element `group`. */
class SvgContext {
  fillStyle = INK;
  strokeStyle = INK;
  globalAlpha = 1;
  globalCompositeOperation = "source-over";
  lineWidth = 1;
  font = canvasFont(12);
  textAlign = "left";
  textBaseline = "middle";
  dashes = [];
  #saved = [];
  #path = "";
  /** Rectangles of one look, which go into one path. */
  #run;

  constructor(group) {
    this.group = group;
  }

  save() {
    this.#saved.push({ ...this });
  }

  restore() {
    Object.assign(this, this.#saved.pop());
  }

  setLineDash(dashes) {
    this.dashes = dashes;
  }

  beginPath() {
    this.#path = "";
  }

  moveTo(x, y) {
    this.#path += `M${coordinates(x, y)}`;
  }

  lineTo(x, y) {
    this.#path += `${this.#path ? "L" : "M"}${coordinates(x, y)}`;
  }

  /** Always a whole circle. */
  arc(x, y, radius) {
    const half = (across) => `a${coordinates(radius, radius, 0, 0, 0, across, 0)}`;
    this.#path += `M${coordinates(x - radius, y)}${half(2 * radius)}${half(-2 * radius)}`;
  }

  stroke() {
    this.#add("path", {
      d: this.#path,
      fill: "none",
      stroke: this.strokeStyle,
      "stroke-width": this.lineWidth,
      "stroke-linejoin": "round",
      "stroke-dasharray": this.dashes.join(" ") || "none",
    });
  }

  fill() {
    this.#add("path", { d: this.#path, fill: this.fillStyle });
  }

  fillRect(x, y, width, height) {
    const look = [this.fillStyle, this.globalAlpha, this.globalCompositeOperation].join();
    if (this.#run?.look !== look) {
      const path = this.#add("path", { fill: this.fillStyle, "shape-rendering": "crispEdges" });
      this.#run = { look, path, outline: "" };
    }
    const [across, down, back] = [width, height, -width].map((it) => coordinates(it));
    this.#run.outline += `M${coordinates(x, y)}h${across}v${down}h${back}z`;
  }

  /** `turn` is in degrees, anticlockwise. */
  fillText(text, x, y, turn = 0) {
    const size = parseFloat(this.font);
    const attributes = {
      transform: `translate(${coordinates(x, y)})${turn ? ` rotate(${-turn})` : ""}`,
      // Not every program that reads SVG knows `dominant-baseline`.
      y: coordinates(size * { top: 0.8, middle: 0.35, bottom: -0.2 }[this.textBaseline]),
      fill: this.fillStyle,
      "font-size": size,
      "text-anchor": { left: "start", center: "middle", right: "end" }[this.textAlign],
    };
    this.#add("text", attributes, text);
  }

  measureText(text) {
    return { width: textWidth(text, parseFloat(this.font)) };
  }

  /** Call it after the last drawing. */
  finish() {
    this.#run?.path.setAttribute("d", this.#run.outline);
    this.#run = undefined;
  }

  #add(tag, attributes, ...children) {
    this.finish();
    const made = svgElement(tag, attributes, ...children);
    if (this.globalAlpha < 1) made.setAttribute("opacity", this.globalAlpha);
    if (this.globalCompositeOperation === "destination-over") this.group.prepend(made);
    else this.group.append(made);
    return made;
  }
}

/** With the ticks that uPlot chose. The grid goes to `inside`, and the rest to `outside`. */
function drawSvgAxes(plot, inside, outside) {
  const { left, top, width, height } = plot.bbox;
  const pixel = uPlot.pxRatio;
  plot.axes.forEach((axis, number) => {
    if (!axis.show) return;
    const [isAcross, turn] = [number === 0, axis._rotate];
    Object.assign(inside, { strokeStyle: GRID, lineWidth: pixel });
    Object.assign(outside, {
      font: canvasFont(12),
      textAlign: isAcross && !turn ? "center" : "right",
      textBaseline: isAcross && !turn ? "top" : "middle",
    });
    inside.beginPath();
    axis._splits.forEach((value, index) => {
      const at = plot.valToPos(value, axis.scale, true);
      inside.moveTo(...(isAcross ? [at, top] : [left, at]));
      inside.lineTo(...(isAcross ? [at, top + height] : [left + width, at]));
      const place = isAcross ? [at, top + height + 8 * pixel] : [left - 8 * pixel, at];
      outside.fillText(axis._values[index] ?? "", ...place, turn);
    });
    if (axis.grid.show) inside.stroke();
    if (!axis.label) return;
    Object.assign(outside, { font: canvasFont(13), textAlign: "center", textBaseline: "middle" });
    if (isAcross) outside.fillText(axis.label, left + width / 2, (plot.height - 10) * pixel);
    else outside.fillText(axis.label, 10 * pixel, top + height / 2, 90);
  });
}

/** Starts at `top`, and returns where it ends. */
function drawSvgLegend(ctx, entries, top, width) {
  const pixel = uPlot.pxRatio;
  let [x, y] = [0, top];
  for (const { name, colour, shape, ramp, low } of entries) {
    const before = ramp ? ctx.measureText(low).width + 132 * pixel : 19 * pixel;
    const whole = before + ctx.measureText(name).width + 14 * pixel;
    if (x > 0 && x + whole > width) [x, y] = [0, y + 18 * pixel];
    const middle = y + 9 * pixel;
    Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: 2 * pixel });
    ctx.setLineDash(shape === "dashed" ? [2 * pixel, 2 * pixel] : []);
    ctx.beginPath();
    if (ramp) {
      const part = (120 * pixel) / ramp.length;
      ramp.forEach((fillStyle, index) => {
        const left = x + before - 126 * pixel + index * part;
        Object.assign(ctx, { fillStyle }).fillRect(left, y + 4 * pixel, part, 10 * pixel);
      });
    } else if (shape === "block") {
      ctx.fillRect(x + 2 * pixel, y + 3.5 * pixel, 11 * pixel, 11 * pixel);
    } else if (shape === "points" || shape === "rings") {
      ctx.arc(x + 7 * pixel, middle, 4 * pixel);
      ctx[shape === "rings" ? "stroke" : "fill"]();
    } else {
      ctx.moveTo(x, middle);
      ctx.lineTo(x + 14 * pixel, middle);
      ctx.stroke();
    }
    ctx.fillStyle = INK;
    if (ramp) ctx.fillText(low, x, middle);
    ctx.fillText(name, x + before, middle);
    x += whole;
  }
  return entries.length > 0 ? y + 18 * pixel : top;
}

/** The chart as it is shown, under its title and legend and over its `notes`. */
function chartAsSvg(plot, { title, entries, notes, draw }) {
  const pixel = uPlot.pxRatio;
  const { left, top, width, height } = plot.bbox;
  const [around, inside, outside] = [0, 1, 2].map(() => new SvgContext(svgElement("g", {})));
  Object.assign(around, { font: canvasFont(15) }).fillText(title, 0, 12 * pixel);
  around.font = canvasFont(12);
  const above = drawSvgLegend(around, entries, 26 * pixel, plot.width * pixel);
  let bottom = above + plot.height * pixel;
  for (const note of notes) {
    around.fillText(note, 0, bottom + 9 * pixel);
    bottom += 18 * pixel;
  }
  drawSvgAxes(plot, inside, outside);
  draw(plot, inside, plot.bbox);
  [around, inside, outside].forEach((ctx) => ctx.finish());
  inside.group.setAttribute("clip-path", "url(#axes)");
  const size = { width: plot.width * pixel, height: bottom };
  return svgElement(
    "svg",
    {
      width: plot.width,
      height: bottom / pixel,
      viewBox: coordinates(0, 0, size.width, size.height),
      "font-family": SVG_FONT,
    },
    svgElement("title", {}, title),
    svgElement("clipPath", { id: "axes" }, svgElement("rect", { x: left, y: top, width, height })),
    svgElement("rect", { ...size, fill: "#fff" }),
    around.group,
    svgElement("g", { transform: `translate(0 ${above})` }, inside.group, outside.group),
  );
}
