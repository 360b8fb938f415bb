// Lays out the timeline: the toolbar, all nodes, one node, and the ranks' efficiency.
"use strict";

function toolbar(chooser) {
  const shown = element("output");
  const reset = element("button", { onclick: () => timeAxis.reset() }, "Whole run");
  timeAxis.onChange = () => {
    shown.value = spanText(timeAxis.from, timeAxis.to);
    reset.disabled = timeAxis.to - timeAxis.from >= timeAxis.end;
  };
  timeAxis.reset();
  const hint = note("Drag or Ctrl+wheel to zoom, Shift+wheel to move, double-click to go back.");
  return element("div", { className: "toolbar" }, chooser, reset, shown, hint);
}

function showAllNodes(place, data, onPick) {
  const rows = data.rows.map(({ name, power }) => ({ name, track: Track.of(power) }));
  if (data.job) {
    const { nodes, power } = data.job;
    const which = nodes === data.node_count ? `all ${nodes}` : `${nodes} of ${data.node_count}`;
    const lines = [{ name: "sum", colour: INK, track: Track.of(power) }];
    lineChart(panel(place, data, "job", `Power of ${which} nodes`), {
      lines,
      unit: "W",
      height: 150,
    });
  }
  if (rows.some(({ track }) => track))
    nodeHeatMap(panel(place, data, "heat", "Power of each node"), rows, onPick);
  place.append(
    note(
      "Each node's time counts from its own start, since their clocks may disagree. ",
      "Click a row to see that node below.",
    ),
  );
}

function showTimeline({ place, data }) {
  timeAxis.end = data.seconds;
  const nodePlace = element("div");
  const choice = element(
    "select",
    { onchange: () => showNode(nodePlace, data, data.nodes[choice.selectedIndex]) },
    ...data.nodes.map(({ host }) => element("option", {}, host)),
  );
  const pickRow = (row) => {
    choice.selectedIndex = Math.max(
      0,
      data.nodes.findLastIndex((node) => node.row <= row),
    );
    choice.onchange();
  };

  const hasMany = data.rows.length > 1;
  place.append(toolbar(hasMany ? element("label", {}, "Node ", choice) : ""));
  if (hasMany) showAllNodes(place, data, pickRow);
  place.append(nodePlace);
  pickRow(0);
  place.append(
    note(
      "Power comes from energy. Lines are means, and bands reach from the least to the greatest ",
      "sample in each pixel. A break in a line is a gap in the recording.",
    ),
  );
  if (hasMany) {
    const some =
      data.nodes.length < data.rows.length
        ? `Only ${data.nodes.length} nodes are here in detail. `
        : "";
    place.append(
      note(
        some,
        "For any node in finer detail, give ",
        element("code", {}, "pmlib report"),
        " that node's file alone.",
      ),
    );
  }
  for (const histogram of data.histograms.filter(({ rows }) => rows.length > 0)) {
    const title = `Share of each rank's time by efficiency, ${histogram.unit} per joule`;
    efficiencyHeatMap(panel(place, data, "histogram", title), histogram);
  }
}

figures("timeline").forEach(showTimeline);
