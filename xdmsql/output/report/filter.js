// What a filter's text means. It is read into parts, all of which a row must meet.

const COMPARISONS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };
const SIGN = "<=|>=|!=|==|<|>|=|:";
const NUMBER = /^([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?:e[-+]?\d+)?)\s*(%?)$/;

// Letter case, runs of spaces and the spaces around a sign make no difference.
function plain(text) {
  return text.normalize().toLowerCase().replace(/[‘’]/g, "'").replace(/\s+/g, " ").replace(/ ?([<>=]+|!=) ?/g, "$1").trim();
}

function parseNumber(text) {
  const [, digits, percent] = text.toLowerCase().replace(/^([-+]?)inf$/, "$11e999").match(NUMBER) ?? [];
  const value = digits ? Number(digits.replaceAll(",", "")) : NaN;
  return percent ? Number((value / 100).toPrecision(12)) : value;
}

// Gives the parts as { column, sign, value, quoted }. A value runs up to the next column's name or quoted text.
function splitFilter(text, columns) {
  const names = columns.map(column => column.name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|");
  const token = new RegExp(`(${names})\\s*(${SIGN})\\s*|"(.*?)(?:"(?=\\s|$)|$)|(\\S+)`, "gi");
  const parts = [];
  for (const [, name, sign, phrase, word] of text.replace(/[“”„]/g, '"').replace("≥", ">=").replace("≤", "<=").matchAll(token)) {
    const last = parts.at(-1);
    const isOpen = last && !last.quoted && !(last.column?.isNumeric && last.value && word !== "%");
    if (name) {
      const column = columns.find(one => one.name.toLowerCase() === name.toLowerCase());
      parts.push({ column, sign: sign === "==" ? "=" : sign, value: "" });
    } else if (phrase !== undefined) {
      if (last?.column && !last.value && !last.quoted) Object.assign(last, { value: phrase, quoted: true });
      else parts.push({ value: phrase, quoted: true });
    } else if (isOpen) {
      last.value = `${last.value} ${word}`.trim();
    } else {
      parts.push({ value: word });
    }
  }
  // "and" between two parts, and a comma after a number, say nothing.
  for (const part of parts.slice(0, -1).filter(part => !part.quoted)) part.value = part.value.replace(/(^|\s)and$|,$/i, "");
  for (const part of parts.slice(1).filter(part => !part.quoted && !part.column)) part.value = part.value.replace(/^and\s/i, "");
  return parts.filter(part => part.column || part.value.trim());
}

// A number equals its value and what the page prints for it.
function numberTest({ column, sign, value }, rows) {
  const bound = parseNumber(value);
  if (Number.isNaN(bound)) return { problem: `${column.name} ${sign} needs a number, such as 2, 1,000, 0.5 or 5%${value && `, and not “${value}”`}.` };
  const isNear = row => Math.abs(column.number(row) - bound) <= Math.abs(bound) / 1000;
  const equals = row => column.number(row) === bound || (isNear(row) && parseNumber(column.text(row)) === bound);
  const compares = row => COMPARISONS[sign](column.number(row), bound) || (sign.endsWith("=") && equals(row));
  const test = sign in COMPARISONS ? compares : sign === "!=" ? row => !equals(row) : equals;
  const known = rows.some(test) ? [] : rows.filter(row => !Number.isNaN(column.number(row))).sort((a, b) => column.compare(column.number(a), column.number(b)));
  const range = known.length ? ` (it runs from ${column.text(known[0])} to ${column.text(known.at(-1))})` : "";
  return { test, words: `${column.name} ${sign === ":" ? "=" : sign} ${value}${range}` };
}

// Words are one name if some row has them together, and else each is looked for apart.
function textTest({ column, sign, value, quoted }, columns, rows) {
  if (sign in COMPARISONS) return { problem: `${column.name} holds text, which ${sign} cannot compare. Write ${column.name}:${value || "text"}` };
  if (!value) return { problem: `${column.name}${sign} needs a text to look for.` };
  const wanted = plain(value);
  const within = column
    ? columns.filter(one => [column.name, `${column.name}_labels`, column.name === "items" && "labels"].includes(one.name))
    : columns.filter(one => !one.isNumeric || /\d/.test(wanted));
  if (sign === "=" || sign === "!=") {
    const tests = within.map(one => one.having(wanted));
    return { test: row => tests.some(test => test(row)) === (sign === "="), words: `${column.name} ${sign === "=" ? "has" : "lacks"} exactly “${value}”` };
  }
  const containing = part => {
    const tests = within.map(one => one.containing(part));
    return row => tests.some(test => test(row));
  };
  const place = column ? `${column.name} has` : "it has";
  const together = containing(wanted);
  if (quoted || rows.some(together)) return { test: together, words: `${place} “${value}”` };
  const words = wanted.split(" ");
  const tests = words.map(containing);
  const unknown = words.filter((_, at) => !rows.some(tests[at]));
  const [, name] = unknown.map(word => word.match(`^(.*?)(?:${SIGN})`)).find(Boolean) ?? [];
  if (name !== undefined) {
    const what = name ? `There is no column or text “${name}”.` : "A comparison starts with a column.";
    return { problem: `${what} The columns are ${columns.map(one => one.name).join(", ")}.` };
  }
  const logic = words.find(word => ["or", "not"].includes(word)) ?? unknown.find(word => /^-\D|[|*]/.test(word));
  if (logic) return { problem: `“${logic}” means nothing here: a row must meet every part. To leave rows out, write column != text.` };
  return { test: row => tests.every(test => test(row)), words: `${place} ${words.map(word => `“${word}”`).join(" and ")}` };
}

// Gives for each part its `test` and the `words` for it, or the `problem` with it.
function parseFilter(text, columns, rows) {
  return splitFilter(text, columns).map(part => (part.column?.isNumeric ? numberTest(part, rows) : textTest(part, columns, rows)));
}
