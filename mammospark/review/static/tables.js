// Sorting of every list of studies, and the worklist's filters.

const worklist = (() => {
  const body = one("#worklist tbody");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = new Map([...body.rows].map((row) => [row.dataset.study, row]));
  const spaced = (element) => element.textContent.replace(/\s+/g, " ").trim();
  const visible = () => [...body.rows].filter((row) => !row.hidden);

  function sort(button) {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const before = heading.getAttribute("aria-sort");
    const order = before ? (before === "ascending" ? "descending" : "ascending") : button.dataset.first;
    for (const other of all("th", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const entries = [...table.tBodies[0].rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, numeric: "number" in cell.dataset, value: cell.dataset.number ?? spaced(cell) };
    });
    const compare = (a, b) => (a.numeric ? a.value - b.value : collator.compare(a.value, b.value));
    // No score is not a low score: it goes last either way.
    entries.sort((a, b) => (a.value && b.value ? compare(a, b) * (order === "ascending" ? 1 : -1) : !a.value - !b.value));
    table.tBodies[0].append(...entries.map(({ row }) => row));
  }

  function filter() {
    const words = one("#search").value.toLowerCase().split(/\s+/);
    const tag = one("[name=only]:checked").value;
    for (const row of rows.values()) {
      const tags = ["", ...row.dataset.tags.split(" "), one(".labelled", row).dataset.number ? "" : "unlabelled"];
      const text = [...row.cells].map(spaced).join(" ").toLowerCase();
      row.hidden = !tags.includes(tag) || !words.every((word) => text.includes(word));
    }
    const count = visible().length;
    one("#matching").textContent = count < rows.size ? `${count} of ${rows.size} match` : "";
  }

  function point(row) {
    if (!row) return;
    one(".current", body)?.classList.remove("current");
    row.classList.add("current");
    row.scrollIntoView({ block: "nearest" });
  }

  function neighbour(step) {
    const shown = visible();
    const at = shown.indexOf(one(".current", body));
    return shown[at < 0 ? 0 : at + step];
  }

  for (const table of all("table.studies")) {
    table.addEventListener("click", ({ target }) => {
      if (target.closest("th button")) sort(target.closest("button"));
      else if (!target.closest("a") && getSelection().isCollapsed) target.closest("tbody tr")?.querySelector("a")?.click();
    });
  }
  one(".filters").addEventListener("input", filter);
  one("#worklist th").setAttribute("aria-sort", "ascending");

  // The filters are not applied again here, or a study would leave the list while it is being labelled.
  addEventListener("labelled", () => {
    const opinions = new Map();
    for (const [, { study, opinion }] of labels.current()) opinions.set(study, [...(opinions.get(study) ?? []), opinion]);
    for (const [study, row] of rows) {
      const own = opinions.get(study) ?? [];
      const counts = ["confirmed", "rejected"].map((word) => [own.filter((opinion) => opinion === word).length, word]);
      const cell = one(".labelled", row);
      cell.textContent = counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", ");
      cell.dataset.number = own.length || "";
    }
  });

  return { rows, visible, filter, point, neighbour };
})();
