// The three views of `show_heads`. The page defines `data` first, and tokens are only set as text.
const { tokens, weights, queries, keys, second, causal, row, thumbnail, colours } = data;
const [LAYERS, HEADS] = [weights.length, weights[0].length];
const NAMES = 16 + 7 * Math.max(6, ...tokens.map((token) => token.length));
const [LINES, STRIP, GAP] = [120, 130, 12];
const [controls, drawing] = document.querySelectorAll("#controls, #drawing");

const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);
const colour = (n) => colours[n] ?? `hsl(${137.5 * n}, 60%, 40%)`;
const middle = (at) => (at + 0.5) * row;

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const child = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

function canvas(parent, width, height) {
  return add(parent, "svg", { width, viewBox: `0 0 ${width} ${height}` });
}

function menu(name, options) {
  const select = add(add(controls, "label", {}, `${name} `), "select", { "aria-label": name });
  for (const option of options) add(select, "option", {}, option);
  select.onchange = () => draw();
  return () => select.selectedIndex;
}

// Which tokens stand on the left, as queries, and which on the right, as keys.
const all = range(0, tokens.length);
const [a, b] = [all.slice(0, second), all.slice(second)];
const PARTS = { all: [all, all], "A → A": [a, a], "A → B": [a, b], "B → A": [b, a], "B → B": [b, b] };
const part = second ? menu("texts", Object.keys(PARTS)) : () => 0;
const sides = () => Object.values(PARTS)[part()];
const longerSide = () => Math.max(...sides().map((side) => side.length));

// `maps` holds pairs of a head's weights and its colour. `shown` says which lines to draw.
function drawLines(parent, maps, x1, x2, step, shown = () => true) {
  const [left, right] = sides();
  for (const [map, stroke] of maps) {
    const group = add(parent, "g", { stroke, "stroke-width": step < row ? 1.2 : 2 });
    left.forEach((query, i) => right.forEach((key, j) => {
      const opacity = map[query][key] / Math.sqrt(maps.length); // or the top head hides the rest
      if (opacity > 0 && shown(query, key))
        add(group, "line", { x1, x2, y1: (i + 0.5) * step, y2: (j + 0.5) * step, "stroke-opacity": opacity });
    }));
  }
}

// Both columns of tokens. Pointing at one leaves its lines, and shades the tokens at their ends.
function drawAttention(parent, maps, onQuery = () => {}) {
  const marks = add(parent, "g");
  const starts = [0, NAMES + LINES];
  function focus(side, token) {
    marks.replaceChildren();
    const shown = (...ends) => side === undefined || ends[side] === token;
    drawLines(marks, maps, NAMES, NAMES + LINES, row, shown);
    if (side === undefined) return;
    if (side === 0) onQuery(token);
    const width = NAMES / maps.length;
    sides()[1 - side].forEach((other, at) => maps.forEach(([map, fill], n) => {
      const opacity = 0.7 * (side ? map[other][token] : map[token][other]);
      const x = starts[1 - side] + n * width;
      add(marks, "rect", { x, y: at * row, width, height: row, fill, opacity });
    }));
  }
  sides().forEach((column, side) => column.forEach((token, at) => {
    const name = add(parent, "g", { class: side ? "key" : "query", tabindex: 0 });
    add(name, "rect", { x: starts[side], y: at * row, width: NAMES, height: row });
    add(name, "text", { x: side ? starts[1] + 6 : NAMES - 6, y: middle(at) }, tokens[token]);
    name.onmouseenter = name.onfocus = () => focus(side, token);
    name.onmouseleave = name.onblur = () => focus();
  }));
  focus();
}

function headView() {
  const layer = menu("layer", range(1, LAYERS + 1));
  let chosen = range(0, HEADS);
  const buttons = chosen.map((head) => {
    const style = `--colour: ${colour(head)}`;
    const button = add(controls, "button", { style, "aria-label": `head ${head + 1}` }, head + 1);
    let before; // a double click is two clicks first
    button.onclick = (event) => {
      if (event.detail < 2) before = chosen;
      choose(chosen.includes(head) ? chosen.filter((it) => it !== head) : [...chosen, head]);
    };
    button.ondblclick = () => choose(`${before}` === `${head}` ? range(0, HEADS) : [head]);
    return button;
  });
  function choose(heads) {
    chosen = heads.sort((one, other) => one - other);
    draw();
  }
  return () => {
    buttons.forEach((button, head) => button.setAttribute("aria-pressed", chosen.includes(head)));
    const maps = chosen.map((head) => [weights[layer()][head], colour(head)]);
    drawAttention(canvas(drawing, 2 * NAMES + LINES, longerSide() * row), maps);
  };
}

function modelView() {
  let chosen = [0, 0];
  return () => {
    const grid = add(drawing, "div", { id: "grid", style: `--heads: ${HEADS}` });
    const large = add(drawing, "div", { id: "large" });
    const maps = (layer, head) => [[weights[layer][head], colour(layer)]];
    function enlarge(layer, head) {
      chosen = [layer, head];
      [...grid.children].forEach((it, n) => it.setAttribute("aria-pressed", n === layer * HEADS + head));
      large.replaceChildren();
      add(large, "b", {}, `head ${layer + 1}-${head + 1}`);
      drawAttention(canvas(large, 2 * NAMES + LINES, longerSide() * row), maps(layer, head));
    }
    for (const layer of range(0, LAYERS)) for (const head of range(0, HEADS)) {
      const button = add(grid, "button", {}, `${layer + 1}-${head + 1}`);
      const size = { height: thumbnail, viewBox: `0 0 60 ${thumbnail}`, preserveAspectRatio: "none" };
      drawLines(add(button, "svg", size), maps(layer, head), 0, 60, thumbnail / longerSide());
      button.onclick = () => enlarge(layer, head);
    }
    enlarge(...chosen);
  };
}

// A vector as a row of cells, blue where it is positive and orange where it is negative.
function drawVector(parent, vector, x, at, largest) {
  const [width, y, height] = [STRIP / vector.length, at * row + 2, row - 4];
  vector.forEach((value, n) => {
    const paint = { fill: colour(value < 0 ? 1 : 0), opacity: Math.abs(value) / largest || 0 };
    add(add(parent, "rect", { x: x + n * width, y, width, height, ...paint }), "title", {}, value.toFixed(2));
  });
  add(parent, "rect", { x, y, width: STRIP, height, fill: "none", stroke: "#bbb" });
}

function neuronView() {
  const [layer, head] = [menu("layer", range(1, LAYERS + 1)), menu("head", range(1, HEADS + 1))];
  const largest = (vectors) => Math.max(...vectors.map((it) => Math.max(...it.map(Math.abs))));
  const keyX = STRIP + 2 * NAMES + LINES;
  const [productX, scoreX] = [keyX + STRIP + GAP, keyX + 2 * (STRIP + GAP)];
  const titles = { "query q": 0, "key k": keyX, "q × k, elementwise": productX, "q · k / √d": scoreX, softmax: scoreX + 70 };
  let chosen;
  return () => {
    const [q, k, map] = [queries, keys, weights].map((it) => it[layer()][head()]);
    const [left, right] = sides();
    const svg = canvas(drawing, scoreX + 125, (longerSide() + 1) * row);
    for (const [title, x] of Object.entries(titles)) add(svg, "text", { x, y: middle(0) }, title);
    const body = add(svg, "g", { transform: `translate(0 ${row})` });
    left.forEach((query, at) => drawVector(body, q[query], 0, at, largest(q)));
    right.forEach((key, at) => drawVector(body, k[key], keyX, at, largest(k)));
    const worked = add(body, "g", { id: "worked" });
    function work(query) {
      chosen = query;
      worked.replaceChildren();
      const outline = { y: left.indexOf(query) * row, width: STRIP + NAMES, height: row };
      add(worked, "rect", { ...outline, fill: "none", stroke: "black" });
      const products = k.map((vector) => vector.map((value, n) => value * q[query][n]));
      right.forEach((key, at) => {
        const score = products[key].reduce((sum, it) => sum + it) / Math.sqrt(k[key].length);
        const said = causal && key > query ? "masked" : score.toFixed(2);
        drawVector(worked, products[key], productX, at, largest(products));
        add(worked, "text", { class: "score", x: scoreX, y: middle(at) }, said);
        add(worked, "text", { class: "weight", x: titles.softmax, y: middle(at) }, map[query][key].toFixed(3));
      });
    }
    drawAttention(add(body, "g", { transform: `translate(${STRIP} 0)` }), [[map, colour(0)]], work);
    work(left.includes(chosen) ? chosen : left[0]);
  };
}

const drawView = { head: headView, model: modelView, neuron: neuronView }[data.view]();
function draw() {
  drawing.replaceChildren();
  drawView();
}
draw();
