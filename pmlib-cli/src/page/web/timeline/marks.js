// Draws the marks of marks.rs: times for which a node has no power, each with its cause.
"use strict";

const GAP_TINT = "#fbe3e0";
const GAP_EDGE = "#b2182b";
const GAP_SIDE = "#e39a9a";
const IDLE_TINT = "#f4f5f7";
const MOST_GAP_NOTES = 5;

const isGap = (mark) => mark.kind !== "idle";
const markText = ({ from, to, cause }) => `${spanText(from, to)}: ${cause}`;
const marksOver = (marks, from, to) => marks.filter((mark) => mark.from < to && mark.to > from);

/** However short, a gap is a few pixels wide. */
function markEdges(plot, mark) {
  const [left, right] = [mark.from, mark.to].map((time) => plot.valToPos(time, "x", true));
  const widening = isGap(mark) ? Math.max(0, 3 * uPlot.pxRatio - (right - left)) / 2 : 0;
  const { bbox } = plot;
  return [left - widening, right + widening].map((it) =>
    clamp(it, bbox.left, bbox.left + bbox.width),
  );
}

/** Shades the marks, and names them along the top as far as there is room. */
function drawMarks(plot, ctx, box, marks) {
  const [pixel, labels] = [uPlot.pxRatio, new Labels(ctx, box)];
  const shown = marksOver(marks, timeAxis.from, timeAxis.to);
  for (const mark of shown) {
    const [left, right] = markEdges(plot, mark);
    // A domain beside the total leaves the other lines whole, so it gets only the top edge.
    ctx.fillStyle = isGap(mark) ? GAP_TINT : IDLE_TINT;
    if (mark.kind !== "beside") ctx.fillRect(left, box.top, right - left, box.height);
    ctx.fillStyle = GAP_EDGE;
    if (isGap(mark)) ctx.fillRect(left, box.top, right - left, 3 * pixel);
    ctx.fillStyle = GAP_SIDE;
    const sides = mark.kind === "gap" ? [left - pixel, right] : [];
    sides.forEach((side) => ctx.fillRect(Math.round(side), box.top, pixel, box.height));
  }
  for (const mark of shown) {
    const [[left, right], top] = [markEdges(plot, mark), box.top + 5 * pixel];
    const inside = (width) =>
      width + 6 * pixel < right - left ? [(left + right - width) / 2] : [];
    const beside = (width) => (isGap(mark) ? [right + 3 * pixel, left - 3 * pixel - width] : []);
    const places = (width) => [...inside(width), ...beside(width)].map((it) => [it, top]);
    if (!labels.write(mark.cause, places) && isGap(mark)) labels.write("gap", places);
  }
}

/** The tooltip's rows for the marks near a pixel, since they may be drawn wider than they are. */
function markRows(marks, from, to) {
  const near = marksOver(marks, from - (to - from), to + (to - from));
  return near.slice(0, 4).map((mark) => [element("i", {}, markText(mark))]);
}

function gapNotes(marks) {
  const gaps = marks.filter(isGap);
  const more = gaps.length - MOST_GAP_NOTES;
  const notes = gaps.slice(0, MOST_GAP_NOTES).map((mark) => `Gap from ${markText(mark)}.`);
  return more > 0 ? [...notes, `${more} more gaps are marked.`] : notes;
}
