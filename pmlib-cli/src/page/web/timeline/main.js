// Lays out the timeline: the toolbar, all nodes, one node, and the ranks' efficiency.
"use strict";

function toolbar(chooser, window) {
  const shown = element("output");
  const reset = element("button", { onclick: () => timeAxis.reset() }, "Whole run");
  const back = window && element("button", { onclick: () => timeAxis.show(...window) }, "Window");
  timeAxis.onChange = () => {
    const ofWhole = timeAxis.isWhole ? "" : ` of ${significant(timeAxis.end)} s`;
    shown.value = spanText(timeAxis.from, timeAxis.to) + ofWhole;
    reset.disabled = timeAxis.isWhole;
  };
  timeAxis.show(...(window ?? [0, timeAxis.end]));
  const hint = note(`Drag or Ctrl+wheel to zoom, double-click to go back. ${KEY_HINT}`);
  return element("div", { className: "toolbar" }, chooser, reset, back ?? "", shown, hint);
}

function showAllNodes(place, data, onPick) {
  if (data.job) {
    const { nodes, power } = data.job;
    const which = nodes === data.node_count ? `all ${nodes}` : `${nodes} of ${data.node_count}`;
    const named = (row) => (mark) =>
      row.is_shared ? mark : { ...mark, cause: `${row.name}: ${mark.cause}` };
    const gaps = (row) => row.marks.filter(({ kind }) => kind === "gap").map(named(row));
    lineChart(panel(place, data, "job", `Power of ${which} nodes`), {
      lines: [{ name: "sum", colour: INK, track: Track.of(power) }],
      unit: "W",
      height: 150,
      marks: data.rows.flatMap(gaps).sort((a, b) => a.from - b.from),
    });
  }
  if (data.rows.some(({ track }) => track))
    nodeHeatMap(panel(place, data, "heat", "Power of each node"), data.rows, onPick);
  const shared =
    `Neighbours share a row, so only ${data.nodes.length} nodes are here in detail: the first of ` +
    "each row, and those with the highest and the lowest energy. ";
  place.append(
    note(
      "Each node's time counts from its own start, since their clocks may disagree. ",
      data.rows[0].is_shared ? shared : "",
      "Click a row, or press Enter on it, to see its node below.",
    ),
  );
}

function showTimeline({ place, data }) {
  timeAxis.end = data.seconds;
  data.rows.forEach((row) => (row.track = Track.of(row.power)));
  for (const node of data.nodes) {
    if (node.extreme || !data.rows[node.row].node) data.rows[node.row].node = node;
  }
  const hasMany = data.rows.length > 1;
  const rowLabels = [
    ...(hasMany ? data.rows : []).map(({ label }) => label),
    ...data.nodes.flatMap((node) => node.regions.rows.map(({ thread }) => thread)),
    ...data.histograms.flatMap(({ rows }) => rows.map(({ label }) => label)),
  ];
  leftMargin = Math.max(leftMargin, Math.ceil(widest(rowLabels)) + 10);

  const nodePlace = element("div");
  const option = ({ host, extreme }) =>
    element("option", {}, extreme ? `${host} (${extreme} energy)` : host);
  const choice = element("select", { onchange: () => show() }, ...data.nodes.map(option));
  const show = (index = choice.selectedIndex) => {
    choice.selectedIndex = index;
    showNode(nodePlace, data, data.nodes[index]);
  };
  const pickRow = (row) => {
    const before = choice.selectedIndex;
    show(data.nodes.indexOf(data.rows[row].node));
    return () => show(before);
  };

  place.append(toolbar(hasMany ? element("label", {}, "Node ", choice) : "", data.window));
  if (hasMany) showAllNodes(place, data, pickRow);
  place.append(nodePlace);
  show(0);
  place.append(
    note(
      "Power comes from energy. Lines are means, and bands reach from the least to the greatest ",
      "sample in each pixel. A line also breaks where samples were too badly timed to give a power.",
    ),
  );
  if (hasMany) {
    const command = element("code", {}, "pmlib report");
    place.append(note("For any node in finer detail, give ", command, " that node's file alone."));
  }
  for (const histogram of data.histograms.filter(({ rows }) => rows.length > 0)) {
    const title = `Share of each rank's time by efficiency, ${histogram.unit} per joule`;
    efficiencyHeatMap(panel(place, data, "histogram", title), histogram);
  }
}

figures("timeline").forEach(showTimeline);
