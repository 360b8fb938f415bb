// Draws the regions of regions.rs: a row for each thread and depth.
"use strict";

const ROW_HEIGHT = 20;
const MOST_IN_LEGEND = 24;

/** A `#rrggbb` colour, thinned with white. */
function tintOf(colour) {
  const thin = (channel) => Math.round(255 - 0.22 * (255 - parseInt(channel, 16))).toString(16);
  return colour.replace(/\w\w/g, thin);
}

/** The last name in a path, in which a name's own slashes are escaped. */
const ownName = (path) => path.match(/(?:\\.|[^\\/])+/gs)?.at(-1) ?? path;

/** A block is a call or, where they are too many, a region's share of some time. */
function blocksOf({ tick, ...row }) {
  const [lengths, paths, shares] = [row.lengths, row.paths, row.shares].map(unpack);
  let ticks = 0;
  return Array.from(unpack(row.starts), (delay, index) => {
    ticks += delay;
    const [from, to] = [ticks * tick, (ticks + lengths[index]) * tick];
    return { from, to, path: paths[index], share: shares[index] / 63 };
  });
}

const isCall = (row, block) => row.is_exact && block.to <= (row.untraced_from ?? Infinity) + 1e-9;

/** For each of `count` equal parts of the time, the share of it that each region was open. */
function sharesOver(blocks, from, to, count) {
  const parts = Array.from({ length: count }, () => new Map());
  const position = (time) => Math.max(0, Math.min(count, ((time - from) / (to - from)) * count));
  for (const block of blocks) {
    const [left, right] = [position(block.from), position(block.to)];
    for (let index = Math.floor(left); index < right && left < right; index++) {
      const share = block.share * (Math.min(right, index + 1) - Math.max(left, index));
      parts[index].set(block.path, (parts[index].get(block.path) ?? 0) + share);
    }
  }
  return parts.map((part) => [...part].sort((a, b) => a[0] - b[0]));
}

class Regions {
  constructor({ rows, all_workers }, paths) {
    this.rows = rows.map((row) => ({ ...row, blocks: blocksOf(row) }));
    this.paths = paths;
    const rowsOf = (thread) => this.rows.filter((row) => row.thread === thread);
    /** Those that other charts show. A later one hides an earlier one. */
    this.mainRows = [...new Set([all_workers, rows[0].thread])].flatMap(rowsOf);
  }

  /** The blocks that are all one region, and at least `width` pixels wide, with their edges. */
  *wideBlocks(plot, row, width) {
    const { min, max } = plot.scales.x;
    const least = ((max - min) * width) / (plot.bbox.width / uPlot.pxRatio);
    for (const { from, to, path, share } of row.blocks) {
      const [start, end] = [Math.max(from, min), Math.min(to, max)];
      if (share < 1 || end - start < least) continue;
      const [left, right] = [start, end].map((time) => Math.round(plot.valToPos(time, "x", true)));
      yield { left, right, path };
    }
  }

  /** Tints another chart with the first thread's innermost regions. */
  tint(plot, ctx, box) {
    ctx.save();
    // What is drawn already, the grid, stays in front.
    ctx.globalCompositeOperation = "destination-over";
    for (const row of [...this.mainRows].reverse()) {
      for (const { left, right, path } of this.wideBlocks(plot, row, 4)) {
        ctx.fillStyle = tintOf(this.paths[path].colour);
        ctx.fillRect(left, box.top, right - left, box.height);
      }
    }
    ctx.restore();
  }

  /** Regions that share a pixel are stacked in it, each as high as its share. */
  drawRow(plot, ctx, box, row, index) {
    const pixel = uPlot.pxRatio;
    const top = Math.round(plot.valToPos(-index, "y", true));
    const height = (ROW_HEIGHT - 2) * pixel;
    const { min, max } = plot.scales.x;
    const columns = sharesOver(row.blocks, min, max, Math.round(box.width));
    for (const [left, width, shares] of runsOf(columns, String)) {
      let filled = 0;
      for (const [path, share] of shares) {
        const part = Math.min(share, 1 - filled);
        ctx.fillStyle = this.paths[path].colour;
        ctx.fillRect(box.left + left, top + filled * height, width, part * height);
        filled += part;
      }
    }
    Object.assign(ctx, { font: canvasFont(12), textAlign: "center", textBaseline: "middle" });
    for (const { left, right, path } of this.wideBlocks(plot, row, 4)) {
      const name = ownName(this.paths[path].name);
      ctx.fillStyle = "#fff";
      if (row.is_exact) ctx.fillRect(left, top, 1, height);
      ctx.fillStyle = INK;
      if (ctx.measureText(name).width + 4 * pixel < right - left) {
        ctx.fillText(name, (left + right) / 2, top + height / 2 + pixel);
      }
    }
  }

  /** The tooltip's rows for the regions in a pixel. A single call comes with its length. */
  describe(row, from, to) {
    const touched = row.blocks.filter((block) => block.from < to && block.to > from);
    const named = (path) =>
      element("span", {}, swatch(this.paths[path].colour, "block"), this.paths[path].name);
    if (touched.length === 1 && touched[0].share === 1) {
      const [block] = touched;
      const length = quantity(block.to - block.from, "s");
      if (Math.abs(block.to - (row.cut_off ?? Infinity)) < 1e-3) {
        return [[named(block.path), "still open when its recording ends"]];
      }
      if (isCall(row, block)) return [[named(block.path), length]];
    }
    const percent = (share) => (share < 0.025 ? "under 3%" : `${Math.round(100 * share)}%`);
    const [shares] = sharesOver(touched, from, to, 1);
    const largest = shares.sort((a, b) => b[1] - a[1]).slice(0, 8);
    return largest.map(([path, share]) => [named(path), `${percent(share)} of the time`]);
  }

  legendEntries(rows) {
    const used = new Set(rows.flatMap((row) => row.blocks.map((block) => block.path)));
    const paths = [...used].slice(0, MOST_IN_LEGEND).map((path) => this.paths[path]);
    return paths.map(({ label, colour }) => ({ name: label, colour, shape: "block" }));
  }

  tintEntries() {
    return this.legendEntries(this.mainRows).map((it) => ({ ...it, colour: tintOf(it.colour) }));
  }

  table() {
    const cells = (row) =>
      row.blocks
        .filter(({ from, to }) => from < timeAxis.to && to > timeAxis.from)
        .map((block) => {
          const { from, to, path, share } = block;
          const kind = isCall(row, block) ? "call" : "share";
          return [row.thread, row.depth, this.paths[path].name, kind, from, to, share];
        });
    return [
      ["thread", "depth", "path", "kind", "start_seconds", "end_seconds", "share_open"],
      ...this.rows.flatMap(cells),
    ];
  }

  chart(place, notes) {
    const { rows } = this;
    const names = rows.map(({ thread }, index) =>
      thread === rows[index - 1]?.thread ? "" : thread,
    );
    timeChart(place, {
      height: rows.length * ROW_HEIGHT,
      ...rowAxis(names, ROW_HEIGHT),
      entries: this.legendEntries(rows),
      notes,
      table: () => this.table(),
      draw: (plot, ctx, box) =>
        rows.forEach((row, index) => this.drawRow(plot, ctx, box, row, index)),
      hover: (from, to, y) => {
        const row = rows[rowAt(y)];
        return (
          row && {
            title: `${row.thread}, ${spanText(from, to)}`,
            rows: this.describe(row, from, to),
          }
        );
      },
    });
  }
}
