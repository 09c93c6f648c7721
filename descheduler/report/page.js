"use strict";

const search = document.getElementById("search");
const filters = [...document.querySelectorAll("#controls select")];
const ROWS_PER_CLICK = 200;

const tables = [...document.querySelectorAll("table")].map((element) => {
  const block = element.closest(".table");
  const table = {
    block,
    wasOpen: block.open,
    heading: block.querySelector("h3")?.textContent.toLowerCase() ?? "",
    groups: [...element.tBodies].map((body) => ({
      body,
      heading: body.querySelector(".group")?.textContent.toLowerCase() ?? "",
      rows: [...body.querySelectorAll("tr:not(.group)")].map((row) => ({ row, text: null })),
    })),
    first: Number(element.dataset.first),
    more: document.createElement("button"),
  };
  table.limit = table.first;
  table.more.type = "button";
  table.more.className = "more";
  table.more.addEventListener("click", () => {
    table.limit += ROWS_PER_CLICK;
    showRows(table, query());
    // The button goes with the last rows, and must not take the keyboard's place on the page with it.
    if (table.more.hidden) {
      element.tabIndex = -1;
      element.focus({ preventScroll: true });
    }
  });
  block.append(table.more);
  return table;
});

function query() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const facets = filters.filter((filter) => filter.value).map((filter) => [filter.name, filter.value]);
  return { words, facets, active: words.length + facets.length > 0 };
}

// Shows the first rows that match, and returns how many match in all.
function showRows(table, { words, facets }) {
  let matches = 0;
  for (const group of table.groups) {
    const wanted = words.filter((word) => !table.heading.includes(word) && !group.heading.includes(word));
    const matchesBefore = matches;
    for (const entry of group.rows) {
      const match =
        facets.every(([name, value]) => entry.row.dataset[name]?.split(",").includes(value)) &&
        wanted.every((word) => (entry.text ??= entry.row.textContent.toLowerCase()).includes(word));
      const hidden = !match || ++matches > table.limit;
      if (entry.row.hidden !== hidden) entry.row.hidden = hidden;
    }
    group.body.hidden = matches === matchesBefore || matchesBefore >= table.limit;
  }
  const left = matches - table.limit;
  table.more.hidden = left <= 0;
  table.more.textContent =
    left > ROWS_PER_CLICK ? `Show ${ROWS_PER_CLICK} more of ${left.toLocaleString("en")}` : `Show ${left} more`;
  return matches;
}

function refresh() {
  const asked = query();
  let total = 0;
  for (const table of tables) {
    table.limit = table.first;
    const matches = showRows(table, asked);
    table.block.hidden = matches === 0;
    table.block.open = asked.active || table.wasOpen;
    total += matches;
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = asked.active && !section.querySelector(".table:not([hidden]) table");
  }
  document.body.classList.toggle("searching", asked.active);
  const found = total === 1 ? "1 row matches" : `${total.toLocaleString("en")} rows match`;
  document.getElementById("matches").textContent = asked.active ? found : "";
}

for (const control of [search, ...filters]) control.addEventListener("input", refresh);

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape") {
    for (const control of [search, ...filters]) control.value = "";
    refresh();
  }
});

const theme = document.getElementById("theme");
function setDark(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  theme.setAttribute("aria-pressed", dark);
}
theme.addEventListener("click", () => setDark(document.documentElement.dataset.theme !== "dark"));
setDark(matchMedia("(prefers-color-scheme: dark)").matches);

document.getElementById("controls").hidden = false;
refresh();
