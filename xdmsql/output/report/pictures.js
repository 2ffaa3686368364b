// Joins the page: each mark of a picture selects its rows in the item's table, by mouse, touch and keyboard.

const REACH = 24; // pixels, within which a tap picks the nearest dot
const listings = [...document.querySelectorAll(".listing")].map(element => new Listing(element));

// Gives the function that selects a mark's rows, unless they are not on the page.
function selecting(mark) {
  const [table, where] = JSON.parse(mark.dataset.select);
  const section = mark.closest("section");
  const listing = listings.find(({ element }) => element.dataset.table === table && section.contains(element));
  if (!listing || !Object.keys(where).every(name => listing.columns.some(column => column.name === name))) return null;
  return () => {
    listing.select(listing.selection?.mark === mark ? null : mark, where);
    listing.element.closest("details")?.setAttribute("open", "");
    // The start of the table, with as much of the picture above it as there is room for.
    const below = listing.element.getBoundingClientRect().top + Math.min(listing.element.offsetHeight, innerHeight * 0.6) - innerHeight;
    if (listing.selection && below > 0) scrollBy(0, below);
  };
}

function middle(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

// A plot is one stop of Tab, in which the arrows go from dot to dot.
function joinPlot(plot, actions) {
  const dots = [...plot.querySelectorAll("circle")].filter(dot => actions.has(dot));
  if (!dots.length) return;
  const ordered = axis => [...dots].sort((a, b) => parseFloat(a.getAttribute(axis)) - parseFloat(b.getAttribute(axis)));
  const [across, down] = [ordered("cx"), ordered("cy")];
  const moves = { ArrowRight: [across, 1], ArrowLeft: [across, -1], ArrowDown: [down, 1], ArrowUp: [down, -1] };
  const hint = make("p", { className: "note hint" }, "Pick a dot to list its rules. By keyboard: the arrows, then Enter.");
  const focus = dot => {
    dots.forEach(one => { one.tabIndex = one === dot ? 0 : -1; });
    dot.focus({ preventScroll: true });
    hint.textContent = dot.textContent.replaceAll("\n", ", ");
  };
  dots.forEach(dot => { dot.tabIndex = dot === across.at(-1) ? 0 : -1; });
  plot.parentElement.append(hint);
  plot.addEventListener("keydown", event => {
    if (!(event.key in moves)) return;
    const [order, step] = moves[event.key];
    event.preventDefault();
    focus(order[order.indexOf(event.target) + step] ?? event.target);
  });
  plot.addEventListener("click", event => {
    const distances = dots.map(middle).map(([x, y]) => Math.hypot(x - event.clientX, y - event.clientY));
    const least = Math.min(...distances);
    // Assistive tools click a dot without a place.
    const dot = least <= REACH ? dots[distances.indexOf(least)] : dots.find(one => one === event.target);
    if (!dot) return;
    focus(dot);
    actions.get(dot)();
  });
}

const actions = new Map([...document.querySelectorAll("[data-select]")].map(mark => [mark, selecting(mark)]).filter(([, action]) => action));
for (const [mark, action] of actions) {
  mark.role = "button";
  mark.addEventListener("keydown", event => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  });
  if (mark.localName === "circle") continue;
  mark.tabIndex = 0;
  [mark, mark.closest("dt")?.nextElementSibling].forEach(part => part?.addEventListener("click", action));
}
document.querySelectorAll(".plot").forEach(plot => joinPlot(plot, actions));

// A branch may unfold beyond the tree's right edge.
for (const fold of document.querySelectorAll(".tree details")) {
  fold.addEventListener("toggle", () => {
    const [frame, branch] = [fold.closest(".scroll"), fold.closest("li").lastElementChild];
    const beyond = branch.getBoundingClientRect().left + branch.scrollWidth - frame.getBoundingClientRect().right;
    if (fold.open && beyond > 0) frame.scrollBy(beyond, 0);
  });
}

// After Back, a browser puts the filter's text back without an event, and may do so just after this one.
addEventListener("pageshow", () => setTimeout(() => listings.forEach(listing => listing.apply())));
