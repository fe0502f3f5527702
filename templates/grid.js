const WARP = 32;
const BANKS = 32;
/** Below this scale text cannot be read, so a large tile goes without. */
const LEGIBLE = 0.55;
const MOST_TOUCHES_NAMED = 6;

/** @typedef {{first: number, last: number, step: number}} Touch Consecutive threads, in one step. */
/** @typedef {{offset: ?(number|string), mark: ?string, touches: Touch[]}} Cell */
/** @typedef {(touch: Touch) => boolean} Filter */

/** One panel: its drawing, and the facts of its cells. Cells are numbered row by row. */
class Grid {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    this.svg = element.querySelector("svg");
    this.facts = JSON.parse(element.querySelector("script").textContent);
    [this.rows, this.columns] = this.facts.axes.map((axis) => axis.indices.length);
    this.texts = this.facts.texts?.split(" ");
    /** @type {Cell[]} */
    this.cells = this.facts.cells.map((packed) => {
      const [offset = null, mark, ...rest] = packed || [];
      const touches = [];
      for (let i = 0; i < rest.length; i += 3) {
        touches.push({ first: rest[i], last: rest[i] + rest[i + 1] - 1, step: rest[i + 2] });
      }
      return { offset, mark: this.facts.marks[mark - 1], touches };
    });
    this.svg.firstElementChild.insertAdjacentHTML("beforeend", '<path class="echo"/><path class="cursor"/>');
  }

  /** @returns {number} Screen pixels for each unit of the drawing. */
  get scale() {
    return this.svg.getBoundingClientRect().width / this.svg.viewBox.baseVal.width;
  }

  /** @param {number} zoom */
  zoom(zoom) {
    this.svg.setAttribute("width", this.svg.viewBox.baseVal.width * zoom);
  }

  /** @param {number} x @param {number} y @returns {number[]} The row and column at a point of the window. */
  placeAt(x, y) {
    const { left, top } = this.svg.getBoundingClientRect();
    const along = (pixels, side) => Math.floor((pixels / this.scale - this.facts.origin[side]) / this.facts.cell[side]);
    return [along(y - top, 1), along(x - left, 0)];
  }

  /** @param {number[]} place @returns {?number} The cell at a row and column. */
  index([row, column]) {
    return row >= 0 && row < this.rows && column >= 0 && column < this.columns ? row * this.columns + column : null;
  }

  /** @param {number} index @returns {number[]} */
  place(index) {
    return [Math.floor(index / this.columns), index % this.columns];
  }

  /** @param {number} index @returns {{name: string, value: number}[]} In the order of the value's own axes. */
  coordinate(index) {
    const place = this.place(index);
    const parts = this.facts.axes.map(({ name, indices }, axis) => ({ name, value: indices[place[axis]] }));
    return this.facts.transposed ? parts.reverse() : parts;
  }

  /** @param {(cell: Cell) => boolean} holds @returns {number[]} */
  where(holds) {
    return [...this.cells.keys()].filter((index) => holds(this.cells[index]));
  }

  /** @param {number} index @returns {string} All that is known of a cell, in lines. */
  describe(index) {
    const { offset, mark, touches } = this.cells[index];
    const { unit, bits, stepName, onlyIn } = this.facts;
    const lines = [this.coordinate(index).map(({ name, value }) => `${name} ${value}`).join(", ")];
    if (offset !== null) {
      const bank = bits && onlyIn === null ? `, bank ${((BigInt(offset) * BigInt(bits)) >> 5n) & BigInt(BANKS - 1)}` : "";
      lines.push(`${unit} ${offset}${bank}`);
    }
    for (const { first, last, step } of touches.slice(0, MOST_TOUCHES_NAMED)) {
      const one = `thread ${first} (warp ${Math.floor(first / WARP)}, lane ${first % WARP})`;
      lines.push(`${first === last ? one : `threads ${first}–${last}`}, ${stepName} ${step}`);
    }
    if (touches.length > MOST_TOUCHES_NAMED) lines.push(`and ${touches.length - MOST_TOUCHES_NAMED} more`);
    return (mark ? [...lines, `⚠ ${mark}`] : lines).join("\n");
  }

  /**
   * Makes the layer of this class cover these cells, which ascend.
   * @param {string} layer @param {number[]} cells @returns {SVGPathElement}
   */
  cover(layer, cells) {
    const [width, height] = this.facts.cell;
    let path = "";
    for (let i = 0, length; i < cells.length; i += length) {
      const [row, column] = this.place(cells[i]);
      for (length = 1; cells[i + length] === cells[i] + length && column + length < this.columns; ) length++;
      path += `M${column * width} ${row * height}h${length * width}v${height}h${-length * width}z`;
    }
    const shape = this.svg.querySelector(`.${layer}`);
    shape.setAttribute("d", path);
    return shape;
  }

  /** @param {?Filter} filter Fades the cells that no such touch reaches; without one, none. */
  single(filter) {
    const fades = ({ offset, touches }) => filter && (offset !== null || touches.length) && !touches.some(filter);
    this.cover("veil", this.where(fades));
  }

  /** Writes the texts of the boxes in view, if the drawing is too large to have come with them. */
  letter() {
    if (!this.texts) return;
    const layer = this.svg.querySelector(".texts");
    layer.replaceChildren();
    if (this.scale < LEGIBLE) return;
    const { grain, cell } = this.facts;
    const counts = [this.rows / grain[0], this.columns / grain[1]];
    const box = (place, axis) => Math.min(Math.max(Math.floor(place / grain[axis]), 0), counts[axis] - 1);
    const [[top, left], [bottom, right]] = [this.placeAt(0, 0).map(box), this.placeAt(innerWidth, innerHeight).map(box)];
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const text = layer.appendChild(document.createElementNS(layer.namespaceURI, "text"));
        text.setAttribute("x", (column + 0.5) * grain[1] * cell[0]);
        text.setAttribute("y", (row + 0.5) * grain[0] * cell[1] + 4);
        text.textContent = this.texts[row * counts[1] + column];
      }
    }
  }
}
