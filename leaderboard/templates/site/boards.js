function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex].dataset);
    if ("text" in a) return sign * a.text.localeCompare(b.text);
    // Entries with no figure come last in both directions.
    return "value" in a && "value" in b ? sign * (a.value - b.value) : ("value" in b) - ("value" in a);
  });
  body.append(...rows);
}

function filter() {
  const [model, dataset, rerun] = ["model", "dataset", "rerun"].map((id) => document.getElementById(id));
  for (const board of all(".board")) {
    const rows = all("tbody tr", board);
    for (const row of rows) {
      const named = row.querySelector(".model").dataset.text.toLowerCase().includes(model.value.trim().toLowerCase());
      row.hidden = !named || (rerun.checked && row.dataset.status !== "rerun");
    }
    board.hidden = rows.every((row) => row.hidden) || !["", board.dataset.dataset].includes(dataset.value);
  }
  for (const part of all(".part")) part.hidden = all(".board", part).every((board) => board.hidden);
  document.getElementById("nothing").hidden = all(".board").some((board) => !board.hidden);
}

for (const heading of all(".sortable th")) heading.addEventListener("click", () => sortBy(heading));
const filters = document.querySelector(".filters");
filters.hidden = false;
for (const event of ["input", "change"]) filters.addEventListener(event, filter);
