// A click on a column's heading sorts by it, and another reverses the order. n/a stays last.
const natural = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const body = heading.closest("table").tBodies[0];
    const compare = heading.classList.contains("number") ? (a, b) => a - b : natural.compare;
    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
    rows.sort(([a], [b]) => (a === "n/a") - (b === "n/a") || sign * compare(a, b) || 0);
    body.append(...rows.map(([, row]) => row));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  });
}
