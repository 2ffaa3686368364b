// Sorting and filtering for tables. The page is complete without this.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });
const comparisons = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b,
};

function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function numberIn(cell) {
  return parseFloat((cell.dataset.value ?? cell.textContent).replace("inf", "Infinity"));
}

function addSorting(table, headers, rows) {
  headers.forEach((header, column) => {
    const numeric = header.classList.contains("n");
    const key = row => (numeric ? numberIn(row.cells[column]) : row.cells[column].textContent);
    const missing = row => key(row) === "" || Number.isNaN(key(row));
    const compare = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
    const button = make("button", { type: "button" }, header.textContent);
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const before = header.getAttribute("aria-sort");
      // Most numbers are measures, of which the highest matter.
      const descending = before ? before === "ascending" : numeric && header.textContent !== "id";
      headers.forEach(other => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const order = (a, b) => missing(a) - missing(b) || (descending ? -1 : 1) * compare(key(a), key(b));
      table.tBodies[0].append(...[...rows].sort(order));
      table.parentElement.scrollTop = 0;
    });
  });
}

// Each word is a text to find, `column:text` to find it in one column, or a comparison such as `lift > 2`.
function parseFilter(text, names) {
  const words = text.toLowerCase().replace(/\s*(<=|>=|<|>|=)\s*/g, "$1").split(/\s+/).filter(Boolean);
  const holds = (cell, part) => cell.textContent.toLowerCase().replace(/\s*(<=|>=|<|>|=)\s*/g, "$1").includes(part);
  return words.map(word => {
    const [, name, sign, value] = word.match(/^(\w+)(<=|>=|<|>|=|:)(.*)$/) ?? [];
    const column = names.indexOf(name);
    if (column < 0) return row => [...row.cells].some(cell => holds(cell, word));
    const bound = value.endsWith("%") ? Number(`${value.slice(0, -1)}e-2`) : Number(value);
    if (sign === ":" || value === "" || Number.isNaN(bound)) return row => holds(row.cells[column], value);
    return row => comparisons[sign](numberIn(row.cells[column]), bound);
  });
}

function addFilter(table, headers, rows) {
  const names = headers.map(header => header.textContent.toLowerCase());
  const measure = ["lift", "count", "similarity"].find(name => names.includes(name));
  const example = { lift: "lift > 2", count: "count > 10", similarity: "similarity > 0.5" }[measure];
  const input = make("input", { type: "search", placeholder: example ? `Filter: words, or ${example}` : "Filter" });
  input.setAttribute("aria-label", `Filter ${table.parentElement.getAttribute("aria-label")}`);
  const choices = headers.filter(header => "choice" in header.dataset).map(header => {
    const values = [...new Set(rows.map(row => row.cells[header.cellIndex].textContent))].sort(collator.compare);
    const menu = make("select", {}, new Option(`Any ${header.textContent}`), ...values.map(value => new Option(value)));
    menu.setAttribute("aria-label", header.textContent);
    const test = row => !menu.selectedIndex || row.cells[header.cellIndex].textContent === values[menu.selectedIndex - 1];
    return { menu, test };
  });
  const status = make("output", { className: "note" });
  const bar = make("div", { className: "filter" }, input, ...choices.map(choice => choice.menu), status);
  bar.addEventListener("input", () => {
    const tests = [...parseFilter(input.value, names), ...choices.map(choice => choice.test)];
    rows.forEach(row => { row.hidden = !tests.every(test => test(row)); });
    const shown = rows.filter(row => !row.hidden).length;
    status.textContent = shown < rows.length ? `${shown} of the ${rows.length} rows on this page` : "";
  });
  table.parentElement.before(bar);
}

for (const table of document.querySelectorAll("table.rows")) {
  const headers = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  if (rows.length > 5) addFilter(table, headers, rows);
  if (rows.length > 1) addSorting(table, headers, rows);
}
