// Three slices of a volume through the voxel `state.cut`, each with the axes across and up it.
const PLANES = [
  { fixed: 1, across: 0, up: 2, x: [0, 0.54], y: [0.56, 0.96] },
  { fixed: 0, across: 1, up: 2, x: [0.56, 1], y: [0.56, 0.96] },
  { fixed: 2, across: 0, up: 1, x: [0, 0.54], y: [0, 0.49] },
];

const inMm = ({ origin, step }, n) => (index) => origin[n] + index * step[n];
const voxel = ({ shape, at }, [i, j, k]) => at[(i * shape[1] + j) * shape[2] + k];
const nearest = ({ origin, step, shape }, n, mm) => Math.min(shape[n] - 1, Math.max(0, Math.round((mm - origin[n]) / step[n])));

function slice(grid, { fixed, across, up }, mm) {
  const [x, y] = [across, up].map((n) => upTo(grid.shape[n]).map(inMm(grid, n))), at = [];
  at[fixed] = nearest(grid, fixed, mm);
  return { x, y, z: y.map((_, v) => x.map((_, u) => (([at[across], at[up]] = [u, v]), voxel(grid, at)))) };
}

// The voxel of a region that is nearest to its middle, or null if it has none.
function middleVoxel(region) {
  const { shape: [, ny, nz], at } = result().volume, own = [];
  at.forEach((p, n) => p === region && own.push([Math.floor(n / nz / ny), Math.floor(n / nz) % ny, n % nz]));
  const middle = [0, 1, 2].map((n) => own.reduce((sum, each) => sum + each[n], 0) / own.length);
  const near = own.map((each) => -Math.hypot(...each.map((value, n) => value - middle[n])));
  return own[near.indexOf(largest(near))] ?? null;
}

const SLICES = {
  draw() {
    const { volume, dense } = result(), rows = rowsAlong("region"), values = strengths();
    const mm = state.cut.map((index, n) => inMm(volume, n)(index));
    const layout = chart({ margin: { t: 5, r: 5, l: 5, b: 5 }, annotations: [] });
    const traces = PLANES.flatMap((plane, n) => {
      const id = n ? n + 1 : "", on = { xaxis: `x${id}`, yaxis: `y${id}` }, { x, y, z } = slice(volume, plane, mm[plane.fixed]);
      const each = (of) => z.map((row) => row.map(of));
      const borders = (part) => cellBorders(each((p) => (p < 0 ? -1 : part(p))), inMm(volume, plane.across), inMm(volume, plane.up));
      const frame = (all, domain, anchor) => ({ domain, anchor, visible: false, fixedrange: true, constrain: "domain", range: [all[0], all.at(-1)] });
      layout[`xaxis${id}`] = frame(x, plane.x, on.yaxis);
      layout[`yaxis${id}`] = { ...frame(y, plane.y, on.xaxis), scaleanchor: on.xaxis };
      const words = [[0.5, `${"xyz"[plane.fixed]} = ${Math.round(mm[plane.fixed])} mm`], ...(plane.fixed ? [[0.02, "L"], [0.98, "R"]] : [])];
      for (const [across, text] of words) {
        layout.annotations.push({ text, x: across, y: 1, xref: `${on.xaxis} domain`, yref: `${on.yaxis} domain`, yanchor: "bottom", showarrow: false });
      }
      const grey = (cells, colorscale, zmax) => heat({ ...cells, ...on, colorscale, zmin: 0, zmax, hoverinfo: "skip" });
      const behind = volume.anatomy ? [grey(slice(volume.anatomy, plane, mm[plane.fixed]), [[0, "#fff"], [0.02, "#555"], [1, "#e8e8e8"]], 63)] : [];
      const [u, v] = [mm[plane.across], mm[plane.up]];
      return [
        ...behind,
        grey({ x, y, z: each((p) => (p < 0 ? null : 0)) }, [[0, NO_VALUE], [1, NO_VALUE]], 1),
        heat({ x, y, z: each((p) => values[rows[p]] ?? null), ...on, meta: n }),
        line([[x[0], x.at(-1), null, u, u], [v, v, null, y[0], y.at(-1)]], "#0004", 1, on),
        ...outlined((tier) => borders((p) => (target().tier[rows[p]] >= tier ? (dense ? 0 : p) : -1)), on),
        ...ringed(borders((p) => (p === state.at.region && !state.outside) - 1), on),
      ];
    });
    return [traces, layout];
  },
  pick({ data, x, y }) {
    const { volume } = result(), { across, up } = PLANES[data.meta];
    const cut = state.cut.with(across, nearest(volume, across, x)).with(up, nearest(volume, up, y));
    return { region: voxel(volume, cut), cut };
  },
  key: () => `Yellow: chosen. ${result().volume.anatomy ? "Behind: the MNI152 template. " : ""}Click a voxel, or move the sliders.`,
};
