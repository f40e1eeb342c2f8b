// The menus and the main picture. An event changes `state`, and `show` makes the page follow it.
const MOST_LISTED = 1000;
const AXES = ["region", "train", "test", "time"];

function views() {
  const { axes, volume } = result(), several = axes.region.length > 1;
  return Object.fromEntries([
    axes.train && ["Train × test", TRANSFER],
    axes.time && ["Time course", COURSE],
    axes.time && several && ["Regions × time", REGIONS_BY_TIME],
    ...[...turns(), ...(state.view === TURNED && sidesOf(state.turn[0]).length ? [TURNED] : [])].map((name) => [name, CORTEX]),
    volume && ["Slices", SLICES],
    (several || !(axes.time || axes.train)) && ["Bars", BARS],
  ].filter(Boolean));
}
const view = () => views()[state.view];

// Each option's value is its name, and `choose` gets its number. A menu that is cut says so last.
function offer(id, names, chosen, choose, all = names.length) {
  const menu = $(id), words = [...names, ...(all > names.length ? [`Only the best ${names.length.toLocaleString("en")} of ${all.toLocaleString("en")} are listed`] : [])];
  const same = menu.length === words.length && words.every((name, n) => menu[n].value === name);
  if (!same) menu.replaceChildren(...words.map((name, n) => Object.assign(new Option(name, name), { disabled: n >= names.length })));
  menu.nextElementSibling.textContent = all > names.length ? `best ${names.length.toLocaleString("en")} of ${all.toLocaleString("en")}` : "";
  menu.selectedIndex = chosen;
  menu.parentNode.hidden = names.length < 2;
  menu.onchange = () => (choose(menu.selectedIndex), show());
}

function drawMenus() {
  const { targets, measures, axes, volume } = result(), names = Object.keys(views());
  offer("result", results.map(({ name }) => name), state.result, switchResult);
  offer("target", targets.map(({ name }) => name), state.target, (n) => (state.target = n));
  $("target").previousSibling.textContent = `${result().noun} `;
  offer("measure", measures.map(({ label }) => label), state.measure, (n) => (state.measure = n));
  offer("view", names, names.indexOf(state.view), (n) => turnTo(names[n]));
  for (const key of AXES) {
    const listed = key === "region" ? leadingRegions(MOST_LISTED) : upTo(axes[key]?.length ?? 0);
    const choose = (n) => (key === "region" ? visit(listed[n]) : (state.at[key] = n));
    offer(key, listed.map((n) => axes[key][n]), listed.indexOf(state.at[key]), choose, axes[key]?.length);
  }
  $("cuts").hidden = view() !== SLICES;
  [...(volume ? "xyz" : "")].forEach((name, n) => {
    const slider = Object.assign($(`cut-${name}`), { max: volume.shape[n] - 1, value: state.cut[n] });
    slider.ariaValueText = `${Math.round(inMm(volume, n)(state.cut[n]))} mm`;
    slider.oninput = () => {
      const cut = state.cut.with(n, slider.valueAsNumber);
      choose({ region: voxel(volume, cut), cut });
    };
  });
}

function drawKey() {
  const { label, kind } = measure(), { title, marks, categories } = result(), { name, count } = target();
  const used = kind === "p" || kind === "share" ? scale.slice(scale.length >> 1) : scale;
  const ends = { p: [1, 10 ** -reach()], share: [0, reach()] }[kind] ?? [-reach(), reach()];
  [$("scale-low").textContent, $("scale-high").textContent] = ends.map(number);
  $("scale-bar").style.background = `linear-gradient(to right, ${used})`;
  $("scale").hidden = view().uncoloured || categories.length > 0;
  chips($("kinds"), categories.toReversed());
  const unit = { accuracy: " above chance", p: " (log scale)" }[kind] ?? "";
  const [strong, weak] = view().marks ?? ["Outlined", "In green"];
  const marked = [marks[2] && `${strong}: ${marks[2]}. `, marks[1] && `${weak}: ${marks[1]}. `].filter(Boolean).join("");
  $("key").textContent = `${label}${unit}. ${marked}${view().key()}`;
  $("heading").textContent = `${title}${name && ": "}${name}${count && `, ${count}`}`;
}

let drawn, hovered;

async function show() {
  $("explorer").ariaBusy = true;
  drawMenus();
  drawKey();
  drawDetail(result().times && view() !== COURSE);
  remember();
  const fresh = drawn !== view();
  if (fresh) Plotly.purge($("map"));
  drawn = view();
  $("map").tabIndex = drawn === CORTEX ? 0 : -1;
  hover();
  await Plotly.react($("map"), ...drawn.draw(), CONFIG);
  if (fresh) {
    $("map").on("plotly_hover", ({ points }) => hover(drawn.pick(points[0])));
    $("map").on("plotly_unhover", () => hover());
    $("map").on("plotly_click", ({ points }) => drawn !== CORTEX && choose(drawn.pick(points[0])));
  }
  $("explorer").ariaBusy = false;
}

// So that Back comes to what was left. A notebook's frame has no history of its own.
const remember = () => window === top && history.replaceState({ state, stamp: $("explorer-data").textContent.slice(-40) }, "");

function hover(at) {
  hovered = at && !(at.region < 0) ? at : null;
  $("tip").hidden = !hovered;
  if (hovered) $("tip").textContent = [nameOf(rowAt(at)), ...valuesOf(rowAt(at))].join("\n");
}

function choose({ cut = state.cut, ...at }) {
  state.cut = cut;
  state.outside = at.region < 0;
  if (!state.outside) Object.assign(state.at, at);
  show();
}

function turnTo(name) {
  state.view = name;
  state.turn = TURNS[name] ?? state.turn;
}

// Chooses a region and, on the brain, goes to where it can be seen.
function visit(region) {
  const cut = result().volume && middleVoxel(region);
  state.at.region = region;
  state.cut = cut ?? state.cut;
  state.outside = false;
  if ([CORTEX, SLICES].includes(view())) turnTo(bestTurn(region) ?? (cut ? "Slices" : state.view));
}

// Keeps, by name, each choice that the other result offers too.
function switchResult(number) {
  const before = state.view && { ...result(), target: target().name, measure: measure().label };
  const kept = (names, name, otherwise) => (names.includes(name) ? names.indexOf(name) : otherwise);
  [state.result, state.outside] = [number, false];
  const { targets, measures, axes, volume } = result();
  state.target = kept(targets.map(({ name }) => name), before?.target, 0);
  state.measure = kept(measures.map(({ label }) => label), before?.measure, 0);
  const highest = positionOf(target().highest), at = (key) => kept(axes[key], before?.axes[key]?.[state.at[key]], highest[key]);
  state.at = Object.fromEntries(Object.keys(axes).map((key) => [key, at(key)]));
  state.cut = volume && (middleVoxel(state.at.region) ?? volume.shape.map((n) => n >> 1));
  if (view()) return;
  turnTo(Object.keys(views())[0]);
  visit(state.at.region);
}

function turnBy(around, above) {
  const [which, ...angles] = state.turn;
  state.turn = [which, angles[0] + around, Math.max(-89, Math.min(89, angles[1] + above))];
  state.view = TURNED;
  drawMenus();
  drawKey();
  Plotly.relayout($("map"), { "scene.camera": camera() });
}

// Plotly would keep the wheel and a finger from the page, and take the start of a drag for a click.
// So the cortex is turned from here, and Plotly only says what lies under the pointer.
let pressed, dragged;
const onCortex = (type, act) => $("map").addEventListener(type, (event) => drawn === CORTEX && act(event), { capture: true });
for (const type of ["wheel", "touchstart", "touchmove", "touchend"]) onCortex(type, (event) => event.stopPropagation());
onCortex("pointerdown", (event) => ([pressed, dragged] = [event, false]));
addEventListener("pointermove", (event) => {
  $("tip").style.left = `${Math.max(0, Math.min(event.clientX + 16, innerWidth - $("tip").offsetWidth - 20))}px`;
  $("tip").style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - $("tip").offsetHeight))}px`;
  if (!pressed || !event.buttons) return;
  const [right, down] = [event.clientX - pressed.clientX, event.clientY - pressed.clientY];
  if (!dragged && Math.hypot(right, down) < 6) return;
  [pressed, dragged] = [event, true];
  turnBy(-0.4 * right, 0.4 * down);
});
for (const type of ["pointerup", "pointercancel", "keyup"]) addEventListener(type, () => ((pressed = null), remember()));
onCortex("click", async () => {
  // After a tap, Plotly needs to draw before it knows what was touched.
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  if (hovered && !dragged) choose(hovered);
});
onCortex("keydown", (event) => {
  const step = { ArrowLeft: [15, 0], ArrowRight: [-15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
  if (step && !event.altKey) event.preventDefault(), turnBy(...step);
});
$("map").addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && hover());
// From a row of a table. Its numbers are rounded, so the nearest serves.
addEventListener("visit", ({ detail: { name, row } }) => {
  switchResult(results.findIndex((each) => each.name === name));
  const { targets, keys, axes } = result(), wanted = keys.map((key) => row[key]).join(" and ");
  state.target = Math.max(targets.findIndex((each) => each.name === wanted), keys[0] in row ? 0 : state.target);
  for (const key of AXES.filter((each) => each in row && each in axes)) {
    const near = axes[key].map((label) => (label === row[key] ? 1 : -Math.abs(label - row[key])));
    state.at[key] = Math.max(0, near.indexOf(largest(near.filter((each) => !Number.isNaN(each)))));
  }
  visit(state.at.region);
  show();
  $("explore").scrollIntoView();
});
addEventListener("pageshow", drawMenus);

if (history.state?.stamp === $("explorer-data").textContent.slice(-40)) Object.assign(state, history.state.state);
else switchResult(0);
show();
