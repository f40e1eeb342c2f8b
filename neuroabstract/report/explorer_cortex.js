// The cortex. The camera is `state.turn`: the sides shown, and degrees around and above the brain.
const TURNS = {
  "Left lateral": ["Left", 180, 0],
  "Left medial": ["Left", 0, 0],
  "Right medial": ["Right", 180, 0],
  "Right lateral": ["Right", 0, 0],
  "From above": ["Both", -90, 89],
  "From below": ["Both", 90, -89],
  "From the front": ["Both", 90, 0],
  "From behind": ["Both", -90, 0],
};
const TURNED = "Turned by hand";
const XYZ = [0, 1, 2];

const sidesOf = (which) => result().sides.filter(({ name }) => which === "Both" || name === which);
const turns = () => Object.keys(TURNS).filter((name) => sidesOf(TURNS[name][0]).length);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

function direction(around, above) {
  const [a, b] = [around, above].map((degrees) => (degrees * Math.PI) / 180);
  return [Math.cos(a) * Math.cos(b), Math.sin(a) * Math.cos(b), Math.sin(b)];
}

// A side's mesh, moved to its own side of the midline, with each vertex's position and outward normal.
function surface({ mesh, name }) {
  const own = meshes[mesh];
  if (own.normals) return own;
  const sign = name === "Left" ? 1 : -1, shift = sign * (largest(own.points[0].map((x) => sign * x)) + 100);
  own.points[0] = own.points[0].map((x) => x - shift);
  own.positions = own.points[0].map((_, v) => own.points.map((all) => all[v]));
  own.corners = own.faces[0].map((_, f) => own.faces.map((all) => all[f]));
  const sums = own.positions.map(() => [0, 0, 0]);
  let volume = 0;
  for (const corners of own.corners) {
    const [a, b, c] = corners.map((v) => own.positions[v]);
    const normal = cross(...[b, c].map((end) => XYZ.map((n) => end[n] - a[n])));
    volume += dot(a, normal);
    for (const v of corners) for (const n of XYZ) sums[v][n] += normal[n];
  }
  own.normals = sums.map((sum) => sum.map((value) => (Math.sign(volume) * value) / (Math.hypot(...sum) || 1)));
  return own;
}

// The view that shows the most of a region: of what faces the viewer, with nothing in front of it.
function bestTurn(region) {
  const side = result().sides.find(({ at }) => at.includes(region));
  if (!side) return null;
  const { positions, normals } = surface(side), own = upTo(positions.length).filter((v) => side.at[v] === region);
  const seen = (name) => {
    const [which, around, above] = TURNS[name];
    if (!sidesOf(which).includes(side)) return -1;
    const eye = direction(around, above), right = direction(around + 90, 0), up = cross(eye, right), front = new Map();
    const cell = (p) => Math.round(dot(p, right) / 150) * 1000 + Math.round(dot(p, up) / 150);
    for (const p of positions) front.set(cell(p), Math.max(front.get(cell(p)) ?? -Infinity, dot(p, eye)));
    const open = own.filter((v) => dot(positions[v], eye) > front.get(cell(positions[v])) - 400);
    return (which === "Both" ? 0.75 : 1) * open.reduce((sum, v) => sum + Math.max(0, dot(normals[v], eye)), 0);
  };
  const areas = turns().map(seen);
  return turns()[areas.indexOf(largest(areas))];
}

// Where parts meet: lines through the middles of the mesh's edges, smoothed along their length.
function meshBorders(side, parts) {
  const { positions, normals, corners } = surface(side), nodes = new Map(), segments = [];
  const mean = (all) => XYZ.map((n) => all.reduce((sum, each) => sum + each[n], 0) / all.length);
  const node = (...vertices) => {
    const key = vertices.sort((a, b) => a - b).join(), inner = vertices.find((v) => parts[v] >= 0);
    const [at, normal] = [positions, normals].map((all) => mean(vertices.map((v) => all[v])));
    if (!nodes.has(key)) nodes.set(key, { at, normal, region: side.at[inner], next: [] });
    return nodes.get(key);
  };
  for (const [a, b, c] of corners) {
    if (parts[a] === parts[b] && parts[b] === parts[c]) continue;
    const ends = [[a, b], [b, c], [c, a]].filter(([u, v]) => parts[u] !== parts[v]).map((edge) => node(...edge));
    segments.push(...(ends.length === 2 ? [ends] : ends.map((end) => [end, node(a, b, c)])));
  }
  for (const [from, to] of segments) from.next.push(to), to.next.push(from);
  const all = [...nodes.values()];
  for (let round = 0; round < 3; round++) {
    all.map((each) => mean([each, ...each.next].map(({ at }) => at))).forEach((at, n) => (all[n].at = at));
  }
  const left = (each) => each.next.length;
  const path = [];
  for (let now of [...all.filter((each) => left(each) !== 2), ...all].flatMap((each) => [each, each])) {
    if (!left(now)) continue;
    for (path.push(now); left(now); path.push(now)) {
      const to = now.next.pop();
      to.next.splice(to.next.indexOf(now), 1);
      now = to;
    }
    path.push(null);
  }
  return path;
}

function meshLine(path, color, width, lift) {
  const [x, y, z] = XYZ.map((n) => path.map((each) => each && each.at[n] + lift * each.normal[n]));
  return { type: "scatter3d", mode: "lines", x, y, z, line: { color, width }, hoverinfo: "none", meta: { path: path.map((each) => each?.region) } };
}

function camera() {
  const [which, around, above] = state.turn;
  const far = which === "Both" ? 1.55 + 0.5 * Math.abs(direction(around, above)[2]) : 1.65;
  const [x, y, z] = direction(around, above).map((value) => value * far * Math.max(1, 600 / $("map").clientWidth));
  return { eye: { x, y, z }, up: { x: 0, y: 0, z: 1 }, center: { x: 0, y: 0, z: 0 } };
}

const CORTEX = {
  draw() {
    const rows = rowsAlong("region"), values = strengths(), colours = rows.map((r) => colour(values[r]));
    const traces = sidesOf(state.turn[0]).flatMap((side) => {
      const { points: [x, y, z], faces: [i, j, k] } = surface(side);
      const marked = tiers().flatMap((tier) => {
        const path = meshBorders(side, side.at.map((p) => (target().tier[rows[p]] >= tier ? (result().dense ? 0 : p) : -1)));
        return [[path, "#ffffff", 4, 6 + 12 * tier], [path, OUTLINES[tier], 2, 14 + 12 * tier]];
      });
      const chosen = meshBorders(side, side.at.map((p) => (p === state.at.region) - 1));
      const lines = [...marked, [chosen, OUTLINE, 10, 46], [chosen, CHOSEN, 5.5, 62]];
      return [
        {
          type: "mesh3d", x, y, z, i, j, k, meta: { side: side.name }, hoverinfo: "none",
          vertexcolor: side.at.map((p) => colours[p] ?? NO_VALUE),
          lighting: { ambient: 0.72, diffuse: 0.3, specular: 0, fresnel: 0 }, lightposition: { x: 0, y: 0, z: 1e5 },
        },
        ...lines.filter(([path]) => path.length).map((each) => meshLine(...each)),
      ];
    });
    const hidden = () => ({ visible: false, showspikes: false });
    const scene = { xaxis: hidden(), yaxis: hidden(), zaxis: hidden(), aspectmode: "data", dragmode: false, camera: camera() };
    return [traces, { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } }];
  },
  pick: ({ data: { meta }, pointNumber }) => ({ region: (meta.path ?? sidesOf(meta.side)[0].at)[pointNumber] }),
  key() {
    const [which, around] = state.turn, mirrored = which === "Both" && direction(around, 0)[1] > 0.1;
    return `Grey: no value. Yellow: chosen. ${mirrored ? "The brain's left is on the right. " : ""}Drag or use the arrow keys to turn; click a region for its details.`;
  },
};
