const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ZOOM_STEP = 1.25;
const MOST_ELEMENTS_NAMED = 32;
const readout = document.getElementById("readout");

/** A picture with its controls. The form's fields are the state of what is picked. */
class Figure {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.sheet = element.querySelector(".sheet");
    this.fields = element.querySelector("form").elements;
    this.grids = [...element.querySelectorAll(".panel")].map((panel) => new Grid(panel));
    this.threaded = this.grids.filter((grid) => grid.facts.stepName);
    /** @type {?{grid: Grid, index: number}} */
    this.cursor = null;
    this.zoom = 1;
    this.alone = element.parentElement.matches(".picture");

    const touches = this.threaded.flatMap((grid) => grid.cells.flatMap((cell) => cell.touches));
    const most = (key) => touches.reduce((most, touch) => Math.max(most, touch[key]), 0);
    this.fields.thread.max = most("last");
    this.fields.warp.max = Math.floor(most("last") / WARP);
    this.fields.step.max = most("step");
    this.stepName = element.querySelector(".step-name").textContent = this.threaded[0]?.facts.stepName ?? "";
    for (const part of element.querySelectorAll(".threads, [name=picked]")) part.hidden = !this.threaded.length;

    this.listen(element);
    this.zoomTo(Math.min(Math.max(this.fittingZoom(), 0.85), this.alone ? 1.25 : 1));
    this.refresh();
  }

  /** @param {HTMLElement} element */
  listen(element) {
    element.addEventListener("input", ({ target }) => this.set({ [target.name]: target.value }));
    element.addEventListener("click", ({ target }) => target.type === "button" && this.press(target.value));
    element.addEventListener("pointerenter", () => (active = this));
    element.addEventListener("focusin", () => (active = this));
    for (const grid of this.grids) {
      const point = (event) => this.point(grid, grid.index(grid.placeAt(event.clientX, event.clientY)));
      grid.element.addEventListener("pointermove", point);
      grid.element.addEventListener("pointerleave", () => this.point(grid, null));
      grid.element.addEventListener("focus", () => this.cursor?.grid === grid || this.point(grid, 0));
      grid.element.addEventListener("click", (event) => {
        point(event);
        this.press(event.shiftKey ? "w" : "Enter");
      });
    }
  }

  /** @param {string} key @returns {boolean} Whether the key means anything here. */
  press(key) {
    const thread = this.cursor?.grid.cells[this.cursor.index].touches[0]?.first;
    const toggle = (name, value) => this.set({ [name]: thread === undefined || this.value(name) === value ? "" : value });
    if (key in ARROWS) this.move(ARROWS[key]);
    else if (key === "Enter") toggle("thread", thread);
    else if (key.toLowerCase() === "w") toggle("warp", Math.floor(thread / WARP));
    else if (key === "]" || key === "[") this.stepBy(key === "]" ? 1 : -1);
    else if (key === "Escape") this.set({ thread: "", warp: "", step: "" });
    else if (key === "+" || key === "=") this.zoomTo(this.zoom * ZOOM_STEP);
    else if (key === "-") this.zoomTo(this.zoom / ZOOM_STEP);
    else if (key === "0") this.zoomTo(this.fittingZoom());
    else return false;
    return true;
  }

  /** @param {string} name @returns {?number} */
  value(name) {
    return this.fields[name].value === "" ? null : this.fields[name].valueAsNumber;
  }

  /** @param {Object<string, number|string>} values A thread replaces a warp, and a warp a thread. */
  set(values) {
    const cleared = "thread" in values || "warp" in values ? { thread: "", warp: "" } : {};
    for (const [name, value] of Object.entries({ ...cleared, ...values })) this.fields[name].value = value;
    this.refresh();
  }

  /** @param {number} by */
  stepBy(by) {
    const steps = Number(this.fields.step.max) + 1;
    const from = this.value("step") ?? this.threaded[0]?.facts.restsOn ?? (by > 0 ? -1 : 0);
    const step = (from + by + steps) % steps;
    this.set({ step });
    const tile = this.threaded.find((grid) => grid.facts.onlyIn === null);
    const cells = tile?.where(({ touches }) => touches.some((touch) => touch.step === step));
    if (!cells?.length) return;
    tile.cover("echo", cells.slice(0, 1)).scrollIntoView({ block: "nearest", inline: "end" });
    tile.cover("echo", []);
  }

  /** Shows what the fields pick. */
  refresh() {
    const [thread, warp, step] = ["thread", "warp", "step"].map((name) => this.value(name));
    const [first, last] = thread !== null ? [thread, thread] : warp !== null ? [warp * WARP, (warp + 1) * WARP - 1] : [];
    const during = (step) => (touch) =>
      (step === null || touch.step === step) && (first === undefined || (touch.first <= last && touch.last >= first));
    for (const grid of this.threaded) {
      const { onlyIn, restsOn } = grid.facts;
      const shown = first === undefined ? (step ?? restsOn) : step;
      grid.element.hidden = onlyIn !== null && onlyIn !== (step ?? restsOn);
      if (!grid.element.hidden) grid.single(first === undefined && shown === null ? null : during(shown));
    }

    const picks = Object.entries({ thread, warp, [this.stepName]: step }).filter(([, value]) => value !== null);
    const elements = (grid) => {
      const cells = grid.where(({ touches }) => touches.some(during(step)));
      const name = (index) => `(${grid.coordinate(index).map(({ value }) => value)})`;
      const list = cells.slice(0, MOST_ELEMENTS_NAMED).map(name).join(" ");
      return `${cells.length} element${cells.length === 1 ? "" : "s"} ${list}${cells.length > MOST_ELEMENTS_NAMED ? " …" : ""}`;
    };
    const tiles = this.threaded.filter((grid) => grid.facts.onlyIn === null);
    const charts = this.threaded.filter((grid) => grid.facts.onlyIn !== null);
    const uncharted = charts.length && charts.every((chart) => chart.element.hidden) ? " (past the last chart)" : "";
    this.fields.picked.value = picks.length
      ? `${picks.map((pick) => pick.join(" ")).join(", ")}${uncharted}: ${tiles.map(elements).join("; ")}`
      : "Point at a cell to read it. Click it to see all that its thread touches.";
  }

  /** @param {number[]} by Rows and columns. */
  move([down, across]) {
    const { grid, index } = this.cursor ?? { grid: this.grids[0], index: null };
    const [row, column] = grid.place(index);
    const next = index === null ? 0 : (grid.index([row + down, column + across]) ?? index);
    grid.cover("cursor", [next]).scrollIntoView({ block: "nearest", inline: "nearest" });
    this.point(grid, next);
  }

  /**
   * Reads out a cell. Outlines the rest of its thread's access and, in panels of offsets, the same offset.
   * @param {Grid} grid @param {?number} index
   */
  point(grid, index) {
    if (this.cursor?.grid === grid && this.cursor.index === index) return;
    this.cursor?.grid.cover("cursor", []);
    this.cursor = index === null ? null : { grid, index };
    const { offset = null, touches: [pointed] = [] } = grid.cells[index] ?? {};
    const alike = pointed
      ? ({ touches }) => touches.some(({ first, step }) => first === pointed.first && step === pointed.step)
      : (cell) => offset !== null && cell.offset === offset;
    for (const other of this.grids) other.cover("echo", other.where(alike));
    readout.hidden = index === null;
    if (index === null) return;
    readout.textContent = grid.describe(index);
    const cell = grid.cover("cursor", [index]).getBoundingClientRect();
    const after = (start, end, size, room) => (end + 10 + size < room ? end + 10 : Math.max(start - 10 - size, 0));
    readout.style.left = `${after(cell.left, cell.right, readout.offsetWidth, innerWidth)}px`;
    readout.style.top = `${after(cell.top, cell.bottom, readout.offsetHeight, innerHeight)}px`;
  }

  /** @returns {number} The zoom at which the panels fill their room, near enough: the gaps do not scale. */
  fittingZoom() {
    const { left } = this.sheet.getBoundingClientRect();
    const room = this.alone ? document.documentElement.clientWidth - (left + scrollX) - 24 : this.sheet.clientWidth;
    const right = Math.max(...this.grids.map(({ svg }) => svg.getBoundingClientRect().right));
    return (0.97 * this.zoom * room) / (right - left);
  }

  /** @param {number} zoom */
  zoomTo(zoom) {
    this.zoom = Math.min(Math.max(zoom, 0.02), 6);
    for (const grid of this.grids) grid.zoom(this.zoom);
    this.letter();
  }

  letter() {
    for (const grid of this.grids) grid.letter();
  }
}

const figures = [...document.querySelectorAll("figure")].map((element) => new Figure(element));
/** The figure that the keyboard drives: the last to be pointed at or focused. */
let active = figures[0];

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input") && event.key !== "Escape";
  const clicking = event.target.matches("button, a, summary") && event.key === "Enter";
  // In a report, the arrows scroll the page until a figure is entered.
  const scrolling = event.key in ARROWS && !active?.alone && !active?.cursor;
  if (typing || clicking || scrolling || event.ctrlKey || event.metaKey || event.altKey) return;
  if (active?.press(event.key)) event.preventDefault();
});
for (const change of ["scroll", "resize"]) {
  addEventListener(change, () => figures.forEach((figure) => figure.letter()), { capture: true });
}
