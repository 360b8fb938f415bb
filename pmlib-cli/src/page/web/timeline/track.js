// A quantity over time, as envelope.rs writes it, and what it did between any two times.
"use strict";

class Track {
  /** `weightOf(from, to)` weighs the bins in a mean, beside their time. */
  static of(packed, weightOf) {
    return packed ? new Track(packed, weightOf) : null;
  }

  constructor({ bin, end, base, step, ...columns }, weightOf = () => 1) {
    Object.assign(this, { bin, end, base, step, weightOf });
    for (const [name, text] of Object.entries(columns)) this[name] = unpack(text);
  }

  /**
   * The least, mean and greatest value of the bins that the time touches, or null in a gap.
   * `from` and `to` are those bins' ends, and `missing` is the share of them that is a gap.
   */
  over(from, to) {
    // The margin keeps out a bin that only the arithmetic's noise reaches.
    const first = Math.max(0, Math.floor(from / this.bin + 1e-6));
    const past = Math.min(this.mean.length, Math.max(first + 1, Math.ceil(to / this.bin - 1e-6)));
    let [low, high, sum, weights, missing] = [Infinity, 0, 0, 0, 0];
    for (let index = first; index < past; index++) {
      missing += this.missing[index] / 63;
      if (this.mean[index] === 0) continue;
      const known = Math.max(0.5, 63 - this.missing[index]);
      const weight = known * this.weightOf(index * this.bin, (index + 1) * this.bin);
      low = Math.min(low, this.low[index]);
      high = Math.max(high, this.high[index]);
      sum += weight * this.mean[index];
      weights += weight;
    }
    if (!(weights > 0)) return null;
    const value = (code) => (Math.round(this.base / this.step) + code) * this.step;
    return {
      low: value(low),
      mean: value(Math.round(sum / weights)),
      high: value(high),
      missing: missing / (past - first),
      from: first * this.bin,
      to: Math.min(this.end, past * this.bin),
    };
  }
}

/** The times that a table of `tracks` has rows for: the finest one's bins, in what is shown. */
function shownBins(tracks) {
  const bin = Math.min(...tracks.map((track) => track.bin));
  const first = Math.floor(timeAxis.from / bin + 1e-6);
  const edge = (index) => Math.min(timeAxis.end, (first + index) * bin);
  const length = Math.ceil(timeAxis.to / bin - 1e-6) - first;
  return Array.from({ length }, (_, index) => [edge(index), edge(index + 1)]);
}

const tableHeadings = (unit) => [`min (${unit})`, `mean (${unit})`, `max (${unit})`, "share known"];

/** A table's cells for what `over` gave. */
function tableCells(values) {
  if (!values) return [null, null, null, 0];
  return [values.low, values.mean, values.high, Number((1 - values.missing).toFixed(2))];
}

/** The tooltip's cells for what `over` gave. */
function rangeCells(values, unit) {
  if (!values) return ["", "no data", ""];
  const scale = scaleOf(Math.max(Math.abs(values.low), Math.abs(values.high)));
  const cells = [values.low, values.mean, values.high].map((it) => quantity(it, unit, scale));
  return values.missing > 0 ? [...cells, "with a gap"] : cells;
}
