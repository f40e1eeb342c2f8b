// The chosen region: its values, its time course, its geometry and its null.
const MOST_CONTEXTS = 8;

const valuesOf = (row) => Object.entries(target().values)
  .filter(([column, all]) => all[row] !== null || !/_(low|high)$/.test(column))
  .map(([column, all]) => (result().categories.length ? `code ${result().categories[all[row]]?.[0] ?? "n/a"}` : `${column} ${number(all[row])}`));
const titled = (text) => ({ title: { text, font: { size: 13 } }, margin: { t: 35, r: 15, l: 45, b: 35 } });

function drawGeometry([x, y]) {
  const { levels, level, steps, colours, contexts } = target();
  const along = (all) => steps.flatMap(([from, to]) => [all[from], all[to], null]);
  const bare = { showticklabels: false, showline: true, linecolor: "#bbb" };
  const share = (all) => `${Math.round((100 * all.reduce((sum, v) => sum + v * v, 0)) / all.length)}%`;
  // As in `plot`, a context is named at its cell that is farthest from other names and the middle.
  const taken = [[0, 0]], room = (cell) => -largest(taken.map(([u, v]) => -Math.hypot(x[cell] - u, 3 * (y[cell] - v))));
  const annotations = (contexts.length > MOST_CONTEXTS ? [] : contexts).map(([name, cells]) => {
    const cell = cells.reduce((a, b) => (room(b) > room(a) ? b : a));
    taken.push([x[cell], y[cell]]);
    return { text: plain(short(name)), x: x[cell], y: y[cell], showarrow: false, yshift: 10, font: { size: 10 } };
  });
  chips($("levels"), levels.map((name, n) => [name, colours[n]]));
  return [
    [line([along(x), along(y)], "#aaa", 1), { x, y, mode: "markers", marker: { color: level.map((n) => colours[n]), size: 7 } }],
    chart({
      ...titled("Cells, and their coding vectors"), hovermode: false, annotations,
      xaxis: axis(`MDS 1 (${share(x)} of variance)`, bare), yaxis: axis(`MDS 2 (${share(y)})`, { ...bare, scaleanchor: "x" }),
    }),
  ];
}

function drawNull({ start, count, width, z }) {
  const { column, label } = result().measures[0], observed = z ?? target().values[column][rowAt()], grey = "#a6a6a6";
  const [title, across, up] = z === undefined ? ["Shuffled", plain(label), "Shuffles"] : ["The weakest test's draws", "z", "Draws"];
  return [
    [
      { type: "bar", x0: start, dx: width, y: count, offset: 0, width, marker: { color: grey, line: { color: grey, width: 1 } } },
      line([[observed, observed], [0, 1.05 * largest(count)]], "#d55e00", 2),
    ],
    chart({ ...titled(`${title}, and observed (line)`), hovermode: false, xaxis: axis(across), yaxis: axis(up) }),
  ];
}

function drawDetail(withCourse) {
  const row = rowAt(), { geometry, volume } = result(), { nulls } = target();
  if (state.outside && view() === SLICES) {
    $("chosen").textContent = `No region at ${state.cut.map((index, n) => Math.round(inMm(volume, n)(index))).join(", ")} mm`;
    $("values").textContent = "Nothing was analysed at this voxel.";
    for (const id of ["absent", "course", "geometry", "levels", "null"]) $(id).hidden = true;
    return;
  }
  $("chosen").textContent = nameOf(row);
  $("values").textContent = valuesOf(row).map((text) => text.replace(" ", "\u00a0")).join(" · ");
  const scored = target().values[result().measures[0].column][row] !== null;
  const lacking = Object.entries({ geometry, null: nulls }).filter(([, kept]) => scored && kept && !kept[row]);
  $("absent").hidden = !lacking.length;
  $("absent").textContent = `No ${lacking.map(([name]) => name).join(" or ")} was kept here: a large result has them only for its strongest regions, and a test by formula has no draws.`;
  $("levels").hidden = !geometry?.[row];
  const panes = { course: [withCourse, COURSE.draw], geometry: [geometry?.[row], drawGeometry], null: [nulls?.[row], drawNull] };
  for (const [id, [content, draw]] of Object.entries(panes)) {
    $(id).hidden = !content;
    if (content) Plotly.react($(id), ...draw(content), CONFIG);
  }
}
