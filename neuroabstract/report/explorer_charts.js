// Views that are charts. A view has `draw`, which gives traces and a layout, `pick`, which gives
// what a point of those stands for, and the words of its `key`.
const [MOST_BARS, MOST_LINES, MOST_TICKS] = [400, 120, 30];

const axis = (text, more) => ({
  title: { text, standoff: 4 }, fixedrange: true, zeroline: false, showgrid: false, automargin: true,
  exponentformat: "none", ...more,
});
const chart = (more) => ({ font: FONT, showlegend: false, dragmode: false, margin: { t: 15, r: 15, l: 55, b: 40 }, ...more });
const line = ([x, y], color, width, more) => ({ x, y, mode: "lines", line: { color, width }, hoverinfo: "skip", ...more });

function heat(more) {
  const kinds = result().categories.map(([, each]) => each), all = kinds.length ? kinds : scale;
  const [zmin, zmax] = kinds.length ? [0, kinds.length - 1] : [-reach(), reach()];
  return { type: "heatmap", zmin, zmax, showscale: false, hoverinfo: "none", colorscale: all.map((each, n) => [n / (all.length - 1), each]), ...more };
}

// The axis of the values, which names any categories.
function valueAxis(more) {
  const names = result().categories.map(([name]) => name);
  return names.length ? axis("", { ...ticks(names), range: [-0.6, names.length - 0.6] }) : axis(strengthLabel(), { zeroline: true, ...more });
}

// Plotly drops labels that would touch, so on a narrow screen they are small, and those across stand upright.
function ticks(names, across) {
  const tickvals = upTo(names.length).filter((n) => n % Math.ceil(names.length / (names.length > MOST_TICKS ? 12 : MOST_TICKS)) === 0);
  const narrow = $("map").clientWidth < 500 && { tickfont: { size: tickvals.length > 16 ? 8 : 10 }, tickangle: across && names.length > 2 ? -90 : 0 };
  return { tickvals, ticktext: tickvals.map((n) => plain(short(names[n]))), ticklabeloverflow: "allow", ...narrow };
}

function strengthLabel() {
  const { label, kind } = measure();
  return plain(kind === "p" ? `−log10 ${label}` : label + (kind === "accuracy" ? " above chance" : ""));
}

// The edges of the cells of a matrix whose part is not negative, where they meet another part.
function cellBorders(parts, across = (j) => j, down = (i) => i) {
  const x = [], y = [];
  parts.forEach((row, i) => row.forEach((part, j) => {
    for (const [di, dj] of part < 0 ? [] : [[0, 1], [0, -1], [1, 0], [-1, 0]]) {
      if (parts[i + di]?.[j + dj] === part) continue;
      x.push(across(j + (dj + di) / 2), across(j + (dj - di) / 2), null);
      y.push(down(i + (di + dj) / 2), down(i + (di - dj) / 2), null);
    }
  }));
  return [x, y];
}

// A dark line on a light one shows on every colour, and so does yellow on a dark one.
const tiers = () => [1, 2].filter((tier) => target().tier.includes(tier));
const outlined = (around, more) => tiers().flatMap((tier) => ((borders) => [line(borders, "#fff", 2.6, more), line(borders, OUTLINES[tier], 1.2, more)])(around(tier)));
const ringed = (borders, more) => [line(borders, OUTLINE, 4.5, more), line(borders, CHOSEN, 2.2, more)];

function matrix(down, across, titles, lines = () => upTo(result().axes[down].length)) {
  return {
    draw() {
      const { axes } = result(), shown = lines(), values = strengths(), chosen = rowAt();
      const rows = shown.map((n) => rowsAlong(across, { [down]: n })), each = (of) => rows.map((row) => row.map(of));
      // Times of training rise upwards, as in `plot`.
      const span = [-0.5, shown.length - 0.5], rising = down === "train" && shown.length > 8 && !axes.train.some(isNaN);
      return [
        [
          heat({ z: each((r) => values[r]) }),
          ...outlined((tier) => cellBorders(each((r) => (target().tier[r] >= tier) - 1))),
          ...ringed(cellBorders(each((r) => (r === chosen) - 1))),
        ],
        chart({
          plot_bgcolor: NO_VALUE,
          xaxis: axis(titles()[1], { ...ticks(axes[across], true), range: [-0.5, axes[across].length - 0.5] }),
          yaxis: axis(titles()[0], { ...ticks(shown.map((n) => axes[down][n])), range: rising ? span : span.reverse() }),
        }),
      ];
    },
    pick: ({ x, y }) => ({ [down]: lines()[y], [across]: x }),
    key: () => `${cutShort(lines().length, result().axes[down].length)}Yellow: chosen. Click a cell for its details.`,
  };
}

const cutShort = (shown, all) => (shown < all ? `The best ${shown} of ${all.toLocaleString("en")} regions. ` : "");

const COURSE = {
  draw() {
    const x = result().times, rows = rowsAlong("time"), values = strengths(), y = rows.map((r) => values[r]);
    const [low, high] = (state.measure ? [] : target().band ?? []).map((all) => rows.map((r) => all[r]));
    const band = low ? [line([x, low], LINE, 0), line([x, high], LINE, 0, { fill: "tonexty", fillcolor: "#0072b230" })] : [];
    const marker = { size: x.length > 60 ? 4 : 7, color: rows.map((r) => (result().categories.length ? colour(values[r]) : OUTLINES[target().tier[r]] ?? "#0000")) };
    const now = x[state.at.time];
    return [
      [...band, line([x, y], LINE, 2, { mode: "lines+markers", marker, hoverinfo: "none" })],
      chart({
        hovermode: "x", xaxis: axis(plain(result().timeLabel), { showspikes: false }), yaxis: valueAxis(),
        shapes: [{ type: "line", x0: now, x1: now, y0: 0, y1: 1, yref: "paper", line: { color: "#d55e00", width: 1.5 } }],
      }),
    ];
  },
  pick: ({ pointNumber }) => ({ time: pointNumber }),
  key: () => `${result().interval && !state.measure ? `Band: ${result().interval}. ` : ""}Click a time for its details.`,
  marks: ["Dots", "Green dots"],
  uncoloured: true,
};

const BARS = {
  draw() {
    const regions = leadingRegions(MOST_BARS), rows = regions.map((region) => rowAt({ region })), values = strengths();
    const base = result().categories.length ? -0.6 : 0, y = rows.map((r) => (values[r] === null ? null : values[r] - base));
    const color = rows.map((r) => (base ? colour(values[r]) : FILLS[target().tier[r]]));
    const spare = Math.max(0, 4 - y.length) / 2 + 0.6, now = regions.indexOf(state.at.region);
    return [
      [{ type: "bar", x: upTo(y.length), y, base, marker: { color, line: { width: 0 } }, hoverinfo: "none" }],
      chart({
        hovermode: "x", bargap: y.length > MOST_LINES ? 0 : 0.2,
        xaxis: axis("Region", { ...ticks(regions.map((p) => result().axes.region[p]), true), range: [-spare, y.length - 1 + spare] }),
        yaxis: valueAxis({ showgrid: true }),
        shapes: [{ type: "rect", x0: now - 0.5, x1: now + 0.5, y0: 0, y1: 1, yref: "paper", layer: "below", fillcolor: `${CHOSEN}55`, line: { width: 0 } }],
      }),
    ];
  },
  pick: ({ pointNumber }) => ({ region: leadingRegions(MOST_BARS)[pointNumber] }),
  key: () => `${cutShort(leadingRegions(MOST_BARS).length, result().axes.region.length)}Yellow: chosen. Click a region for its details.`,
  marks: ["Orange", "Green"],
  uncoloured: true,
};

const TRANSFER = matrix("train", "test", () => ["Trained on", "Tested on"].map((words) => plain(words + (result().acrossTime ? `: ${result().timeLabel}` : ""))));
const REGIONS_BY_TIME = matrix("region", "time", () => ["", plain(result().timeLabel)], () => leadingRegions(MOST_LINES));
