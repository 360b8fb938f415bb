// One node's charts.
"use strict";

/** Adds a place for a chart. Each says if it is simulated, since it may be copied on its own. */
function panel(parent, data, name, title) {
  const place = element("section", { className: name }, element("h3", {}, title));
  if (data.simulated) place.firstChild.append(" ", element("mark", {}, "simulated"));
  return parent.appendChild(place);
}

/** Colours go by name, so that a domain keeps its colour from node to node. */
function powerLines(data, node, total) {
  const isPart = (domain) => !domain.is_total;
  const names = [
    ...new Set(data.nodes.flatMap((it) => it.domains.filter(isPart).map(({ name }) => name))),
  ];
  const whole = node.domains.find((domain) => domain.is_total);
  const lines = [
    {
      name: whole?.name ?? "total",
      colour: INK,
      width: 2,
      track: total,
      reading: Track.of(whole?.reading),
    },
    {
      name: "without accelerators",
      colour: "#8793a0",
      width: 2,
      track: Track.of(node.without_accelerators),
    },
    ...node.domains.filter(isPart).map(({ name, power, reading }) => ({
      name,
      colour: colourOf(names.indexOf(name)),
      track: Track.of(power),
      reading: Track.of(reading),
    })),
  ];
  return lines.filter(({ track, reading }) => track || reading);
}

function showRegions(place, data, node) {
  const { rows, has_more, is_traced, all_workers } = node.regions;
  const code = (text) => element("code", {}, text);
  if (rows.length === 0) {
    place.append(
      note(
        "No region calls were traced on this node. To see them beside the power, mark them with ",
        ...[
          code("pm_begin"),
          " and ",
          code("pm_end"),
          ", and run with ",
          code("PMLIB_TRACE=1"),
          ".",
        ],
      ),
    );
    return undefined;
  }
  const regions = new Regions(node.regions, data.paths);
  const title = has_more ? "Regions (first threads and outer levels only)" : "Regions";
  const shares = "a region is as high as its share of the workers.";
  const notes = [
    !is_traced && `Without PMLIB_TRACE=1, which records each thread's calls, ${shares}`,
    is_traced &&
      all_workers &&
      `Calls that got no end are only in the rows of all workers, where ${shares}`,
  ];
  regions.chart(panel(place, data, "regions", title), notes.filter(Boolean));
  return regions;
}

function showNode(place, data, node) {
  timeAxis.clear(place);
  const row = data.rows[node.row];
  const [total, marks] = row.is_shared
    ? [Track.of(node.total), node.marks]
    : [row.track, row.marks];
  const regions = showRegions(place, data, node);
  const lines = powerLines(data, node, total);
  if (lines.length > 0) {
    const more =
      node.domains_left_out > 0 ? ` (${node.domains_left_out} more domains are left out)` : "";
    lineChart(panel(place, data, "power", `Power of ${node.host}${more}`), {
      lines,
      unit: "W",
      height: 320,
      regions,
      marks,
    });
  } else {
    place.append(
      note(
        `No power was recorded on ${node.host}: it has no readable sensor, or the run ended before two updates.`,
      ),
    );
  }

  const single = (name, title, unit, colour, track) => {
    if (!track) return;
    lineChart(panel(place, data, name, title), {
      lines: [{ name, colour, track }],
      unit,
      height: 120,
      regions,
    });
  };
  // Weighed by power, a mean of efficiencies is the work over the energy.
  const watts = (from, to) => total?.over(from, to)?.mean || 1;
  data.histograms.forEach(({ unit }, index) => {
    single(
      "efficiency",
      `Efficiency, ${unit} per joule`,
      `${unit}/J`,
      COLOURS[2],
      Track.of(node.efficiency[index], watts),
    );
  });
  single("instructions", "Instructions per second", "/s", COLOURS[6], Track.of(node.instructions));
  single("change", "Rate of change of the node's power", "W/s", COLOURS[0], Track.of(node.change));
}
