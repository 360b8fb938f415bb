// The part of a horizontal axis that is shown. Several charts may share one.
"use strict";

class Zoom {
  constructor(start, end) {
    Object.assign(this, { start, end, from: start, to: end, plots: [], onChange() {} });
  }

  get isWhole() {
    return this.from <= this.start && this.to >= this.end;
  }

  /** Shows this much, moved to lie within the whole. */
  show(from, to) {
    const whole = this.end - this.start;
    const length = Math.min(whole, Math.max(to - from, whole * 1e-8));
    this.from = Math.max(this.start, Math.min(from, this.end - length));
    this.to = length === whole ? this.end : this.from + length;
    for (const plot of this.plots) plot.setScale("x", { min: this.from, max: this.to });
    tooltip.hide();
    this.onChange();
  }

  reset() {
    this.show(this.start, this.end);
  }

  /** A factor above 1 shows more. `pivot` keeps its place. */
  scale(factor, pivot) {
    this.show(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
  }

  move(distance) {
    this.show(this.from + distance, this.to + distance);
  }

  /** Ends the charts inside `place`, and empties it. */
  clear(place) {
    const inside = this.plots.filter((plot) => place.contains(plot.root));
    this.plots = this.plots.filter((plot) => !inside.includes(plot));
    inside.forEach((plot) => plot.destroy());
    place.replaceChildren();
  }
}
