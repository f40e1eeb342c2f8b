// A click on a column's heading sorts by it, and another reverses the order. n/a stays last.
// Where the page holds the whole table, all its rows are sorted, and the first of them are shown.
const natural = new Intl.Collator("en", { numeric: true });
const wholeTable = (box) => box.querySelector("script")?.textContent;

function parsed(text) {
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end === "\n") rows.push([]);
  }
  return rows.slice(1, -1);
}

// As `_cell` in templates.py writes it, and without the apostrophe that guards text in a spreadsheet.
function shown(text, numeric) {
  if (!numeric || Number.isNaN(Number(text))) return text.replace(/^'(?=\s*[-+=@])/, "");
  return String(Math.abs(text) < 1e4 ? Number(Number(text).toPrecision(4)) : Math.round(text));
}

async function sort(box, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1, column = heading.cellIndex;
  const body = box.querySelector("tbody"), headings = [...heading.parentNode.cells];
  const numeric = headings.map((each) => each.classList.contains("number"));
  box.rows ??= wholeTable(box)
    ? parsed(await unpacked(wholeTable(box)).text())
    : Array.from(body.rows, (row) => Array.from(row.cells, (cell) => cell.textContent.trim()));
  const compare = numeric[column] ? (a, b) => a - b : natural.compare;
  box.rows.sort(({ [column]: a }, { [column]: b }) => (a === "n/a") - (b === "n/a") || sign * compare(a, b) || 0);
  [...body.rows].forEach((row, r) => box.rows[r].forEach((text, n) => (row.cells[n].textContent = shown(text, numeric[n]))));
  for (const other of headings) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  if (wholeTable(box)) box.querySelector(".which")?.replaceChildren("the first in this order");
}

async function download(box, name) {
  const href = URL.createObjectURL(await unpacked(wholeTable(box)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

for (const box of document.querySelectorAll(".table")) {
  for (const heading of box.querySelectorAll("th")) heading.addEventListener("click", () => sort(box, heading));
  box.querySelector("[data-file]")?.addEventListener("click", ({ target }) => download(box, target.dataset.file));
}

// A row that names a region is shown in the explorer.
for (const table of document.querySelectorAll("[data-result] .screen table")) {
  const names = Array.from(table.tHead.rows[0].cells, (cell) => cell.textContent.trim());
  table.classList.toggle("visits", names.includes("region"));
  table.tBodies[0].addEventListener("click", ({ target }) => {
    const cells = target.closest(".visits tr")?.cells;
    if (!cells || !getSelection().isCollapsed) return;
    const row = Object.fromEntries(names.map((name, n) => [name, cells[n].textContent.trim()]));
    dispatchEvent(new CustomEvent("visit", { detail: { name: table.closest("section").dataset.result, row } }));
  });
}

for (const picture of document.querySelectorAll(".picture")) {
  picture.addEventListener("click", () => (picture.ariaPressed = picture.ariaPressed !== "true"));
}

// What is folded on the screen is open on paper.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open], .screen)")];
  for (const each of folded) each.open = true;
});
addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)));
