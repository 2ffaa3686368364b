// A table that draws, from all the rows that the page holds, the first of those that are wanted.

const FIRST_ROWS = 50;
const MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });
const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function make(name, properties, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

function button(words, action) {
  return make("button", { type: "button", onclick: action }, words);
}

// As `number` in markup.py, which writes the rows that show without this script.
function written(value) {
  const size = Math.abs(value);
  if (size >= 1000 && size < 1e15) return wholeNumbers.format(value);
  const rounded = Number(value.toPrecision(4));
  return size && (size < 1e-4 || size >= 1e15) ? rounded.toExponential() : String(rounded);
}

function numberColumn({ cells }) {
  const text = row => (typeof cells[row] === "number" ? written(cells[row]) : cells[row] ?? "");
  const number = row => (typeof cells[row] === "number" ? cells[row] : parseFloat(cells[row]?.replace("inf", "Infinity")));
  const containing = part => row => text(row).replaceAll(",", "").includes(part.replaceAll(",", ""));
  return { isNumeric: true, text, number, containing, key: number, compare: (a, b) => (a > b) - (a < b) };
}

function textColumn({ members, cells }, separator) {
  const text = row => cells[row].map(member => members[member]).join(separator);
  // Each distinct member is tested once. A text with the separator in it spans several.
  const matching = (test, wanted) => {
    if (wanted.includes(separator)) return row => test(plain(text(row)));
    const matches = members.map(member => test(plain(member)));
    return row => cells[row].some(member => matches[member]);
  };
  const containing = part => matching(one => one.includes(part), part);
  const having = whole => matching(one => one === whole, whole);
  return { text, containing, having, key: text, compare: collator.compare };
}

class Listing {
  constructor(element) {
    const { columns, part, separator, longText } = JSON.parse(element.querySelector("script").text);
    Object.assign(this, { element, part, longText, selection: null, table: element.querySelector("table") });
    this.headers = [...this.table.tHead.rows[0].cells];
    this.columns = columns.map((one, at) => ({
      name: this.headers[at].textContent,
      ...(one.members ? textColumn(one, separator) : numberColumn(one)),
    }));
    this.rows = columns[0].cells.map((_, row) => row);
    this.caption = element.querySelector(".caption");
    this.problem = make("p", { className: "warning", role: "alert", hidden: true });
    this.addFilter();
    this.addSorting();
    this.more = button("", () => this.draw(this.shown + MORE_ROWS));
    this.all = button("", () => this.draw(this.matches.length));
    element.append(make("div", { className: "controls" }, this.more, this.all));
    this.apply();
  }

  addFilter() {
    const has = name => this.columns.some(column => column.name === name);
    const examples = [has("body") && "body:name", ["lift > 2", "count > 10", "similarity > 0.5"].find(one => has(one.split(" ")[0]))];
    this.input = make("input", { type: "search", placeholder: `Filter: ${["words", ...examples.filter(Boolean)].join(", or ")}`, spellcheck: false });
    this.input.ariaLabel = `Filter ${this.table.parentElement.ariaLabel}`;
    this.menus = this.columns.filter((_, at) => "choice" in this.headers[at].dataset).map(column => {
      const values = [...new Set(this.rows.map(column.text))].sort(collator.compare);
      const menu = make("select", { ariaLabel: column.name, hidden: values.length < 2 }, new Option(`Any ${column.name}`));
      values.forEach(value => menu.add(new Option(value)));
      const part = () => {
        const value = values[menu.selectedIndex - 1];
        return value === undefined ? [] : { test: row => column.text(row) === value, words: `${column.name} is “${value}”` };
      };
      return { menu, part };
    });
    this.clear = button("Clear", () => { this.select(null); this.input.focus({ preventScroll: true }); });
    const fields = this.rows.length > 5 ? [this.input, ...this.menus.map(one => one.menu)] : [];
    this.caption.before(make("div", { className: "controls", oninput: () => this.apply() }, ...fields, this.clear), this.problem);
  }

  addSorting() {
    const original = [...this.rows];
    this.headers.forEach((header, at) => header.replaceChildren(button(header.textContent, () => {
      const { name, isNumeric, key, compare } = this.columns[at];
      // Most numbers are measures, of which the highest matter.
      const descending = header.ariaSort ? header.ariaSort === "ascending" : isNumeric && name !== "id";
      this.headers.forEach(other => other.removeAttribute("aria-sort"));
      header.ariaSort = descending ? "descending" : "ascending";
      const keys = original.map(key);
      const missing = row => keys[row] === "" || Number.isNaN(keys[row]);
      this.rows = [...original].sort((a, b) => missing(a) - missing(b) || (descending ? -1 : 1) * compare(keys[a], keys[b]));
      this.apply();
    })));
  }

  // Shows just the rows that a mark in a picture stands for, or without a mark all rows.
  select(mark, where = {}) {
    this.selection?.mark.classList.remove("selected");
    mark?.classList.add("selected");
    const parts = Object.entries(where).map(([name, wanted]) => {
      const column = this.columns.find(one => one.name === name);
      if (typeof wanted === "string") return { test: row => column.text(row) === wanted, words: `${name} is “${wanted}”` };
      const [low, high] = wanted;
      const range = [...new Set(wanted.map(written))].join(" to ");
      return { test: row => column.number(row) >= low && column.number(row) <= high, words: `${name} is ${range}` };
    });
    this.selection = mark && { mark, parts };
    this.input.value = "";
    this.menus.forEach(({ menu }) => { menu.selectedIndex = 0; });
    this.apply();
  }

  apply() {
    const typed = parseFilter(this.input.value, this.columns, this.rows);
    const problems = typed.filter(part => part.problem).map(part => part.problem);
    this.problem.hidden = !problems.length;
    this.problem.textContent = problems.length ? `Not understood, and not applied: ${problems.join(" ")}` : "";
    this.parts = [...(this.selection?.parts ?? []), ...typed.filter(part => part.test), ...this.menus.flatMap(one => one.part())];
    this.matches = this.rows.filter(row => this.parts.every(part => part.test(row)));
    this.clear.hidden = !this.parts.length && !problems.length;
    this.draw(this.parts.length ? MORE_ROWS : FIRST_ROWS);
    this.table.parentElement.scrollTop = 0;
  }

  draw(most) {
    const count = this.matches.length;
    const body = make("tbody");
    for (const row of this.matches.slice(0, most)) body.append(make("tr", {}, ...this.columns.map(column => this.cell(column, row))));
    this.table.tBodies[0].replaceWith(body);
    this.shown = Math.min(most, count);
    this.more.hidden = count - this.shown <= MORE_ROWS;
    this.more.textContent = `Show ${MORE_ROWS} more`;
    this.all.hidden = this.shown === count;
    this.all.textContent = `Show all ${wholeNumbers.format(count)}`;
    this.caption.textContent = this.described();
  }

  cell(column, row) {
    const text = column.text(row);
    const cell = make("td", { className: column.isNumeric ? "n" : text.length > this.longText ? "long" : "" }, text);
    cell.dataset.label = column.name;
    return cell;
  }

  described() {
    const [shown, count, total] = [this.shown, this.matches.length, this.rows.length].map(one => wholeNumbers.format(one));
    const isCut = this.shown < this.matches.length;
    if (!this.parts.length) return `${isCut ? `The first ${shown} of ${total} rows.` : ""} ${this.part}`.trim();
    const found = `${count} of ${total} rows, where ${this.parts.map(part => part.words).join(" and ")}.`;
    return [found, isCut && `The first ${shown} are shown.`, this.part && `The filter saw only a part. ${this.part}`].filter(Boolean).join(" ");
  }
}
