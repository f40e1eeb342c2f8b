// What the explorer shows. Its scripts are one module, and every menu and picture follows `state`.
// Users' labels enter the page through textContent, and Plotly's own markup through `plain`.
const $ = (id) => document.getElementById(id);
const { results, meshes, scale } = await unpacked($("explorer-data").textContent).json();
const CONFIG = { displayModeBar: false, responsive: true, scrollZoom: false, doubleClick: false };
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#333" };
const [NO_VALUE, OUTLINE, CHOSEN, LINE] = ["#999999", "#141414", "#f0e442", "#0072b2"];
// By the tier of a finding: none, weak and strong.
const [OUTLINES, FILLS] = [[null, "#009e73", OUTLINE], ["#bbbbbb", "#009e73", "#d55e00"]];

// `at` has a number on each of the result's axes. `turn` is the camera on the cortex, `cut` the
// voxel that the slices pass through, which may lie `outside` all regions.
const state = { result: 0, target: 0, measure: 0, view: null, at: {}, turn: null, cut: null, outside: false };
const result = () => results[state.result];
const target = () => result().targets[state.target];
const measure = () => result().measures[state.measure];

const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const short = (text) => (text.length > 22 ? `${text.slice(0, 10)}…${text.slice(-10)}` : text);
const number = (value) => (value === null ? "n/a" : String(Number(value.toPrecision(3))));
const upTo = (n) => Array.from({ length: n }, (_, i) => i);
const largest = (all) => all.reduce((most, v) => Math.max(most, v), -Infinity);

// Values are listed for each combination of the axes, of which the last changes fastest.
function rowAt(changes = {}) {
  let row = 0;
  for (const key in result().axes) row = row * result().axes[key].length + (changes[key] ?? state.at[key]);
  return row;
}

function positionOf(row) {
  const at = {};
  for (const [key, { length }] of Object.entries(result().axes).reverse()) {
    [at[key], row] = [row % length, Math.floor(row / length)];
  }
  return at;
}

// The rows along one axis, with the others as chosen.
function rowsAlong(key, changes = {}) {
  const first = rowAt({ ...changes, [key]: 0 }), step = rowAt({ ...changes, [key]: 1 }) - first;
  return result().axes[key].map((_, n) => first + n * step);
}

function nameOf(row) {
  const { axes, networks, undivided, timeWords, acrossTime } = result(), { region, train, test, time } = positionOf(row);
  const timed = (words) => timeWords.replace(/\b0\b/, words), cluster = target().cluster?.[row];
  return [
    undivided ? "All features" : axes.region[region], networks && `(${networks[region]})`,
    axes.train && `(${(acrossTime ? timed : String)(`${axes.train[train]} to ${axes.test[test]}`)})`,
    axes.time && `at ${timed(axes.time[time])}`, cluster && `in cluster ${cluster}`,
  ].filter(Boolean).join(" ");
}

// What is coloured: the distance from no effect, which for a p-value is in powers of ten.
function strengths(own = target(), { column, kind } = measure()) {
  const chance = (r) => (kind === "accuracy" ? own.values.chance[r] : 0);
  const strength = (value, r) => (kind === "p" ? -Math.log10(Math.max(value, 1e-30)) : value - chance(r));
  own.strengths ??= {};
  return (own.strengths[column] ??= own.values[column].map((value, r) => (value === null ? null : strength(value, r))));
}

const reach = () => (measure().reach ??= Math.max(1e-12, ...result().targets.map((own) => largest(strengths(own).map(Math.abs)))));
const colour = (value) => (value === null ? NO_VALUE : result().categories[value]?.[1] ?? scale[Math.round(((value / reach() + 1) / 2) * (scale.length - 1))]);

function chips(element, named) {
  element.replaceChildren(...named.flatMap(([textContent, colour]) => {
    const chip = Object.assign(document.createElement("span"), { textContent, className: "chip" });
    chip.style.setProperty("--colour", colour);
    return [chip, " "];
  }));
}

// All regions or, of too many, the chosen one with the significant and then the strongest.
function leadingRegions(most) {
  const { length } = result().axes.region, own = target();
  if (length <= most) return upTo(length);
  if (!own.ranked) {
    const values = strengths(own, result().measures[0]), each = values.length / length;
    const best = (all) => upTo(length).map((p) => largest(all.slice(p * each, (p + 1) * each)));
    const size = best(values.map((v) => (v === null ? -1e30 : result().twoSided ? Math.abs(v) : v)));
    const passed = best(own.tier);
    own.ranked = upTo(length).sort((a, b) => passed[b] - passed[a] || size[b] - size[a]);
  }
  return [...new Set([...own.ranked.slice(0, most), state.at.region])];
}
