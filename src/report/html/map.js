// The map of workloads against groups of nodes.

/**
 * The types of map.rs. `reachable`, `feasible` and a check's number are indexes into `sets`.
 * @typedef {{pool: string, zone: string, size: number, names: string, taints: string}} Group
 * @typedef {{leftOut: boolean, checks: [string, number][], feasible: number, message: string | null}} Cycle
 * @typedef {{group: number, replicas: number, names: string}} Landing
 * @typedef {{id: string, kind: string, name: string, file: string, replicas: number, placed: number,
 *   landings: Landing[], reachable: number, pools: string, cycle: Cycle | null}} Workload
 * @typedef {{title: string, target: string, groups: Group[], workloads: Workload[], sets: number[][]}} MapData
 */

const MOODS = ["error", "warning", "clean"];
const STATES = {
  placed: "replicas land here",
  open: "could go here",
  busy: "not as things stand",
  near: "one constraint away",
  barred: "cannot go here",
};

/** Drops what all zones' names begin with, up to a dash: "eu-west-1a" becomes "1a". @param {Group[]} groups */
function zoneShortener(groups) {
  const parts = groups[0]?.zone.split(/(?<=-)/).slice(0, -1) ?? [];
  while (!groups.every(({ zone }) => zone.startsWith(parts.join("")))) parts.pop();
  return (/** @type {string} */ zone) => zone.slice(parts.join("").length);
}

/** What one workload makes of one group of nodes. */
class Cell {
  /** @param {MapData} data @param {Workload} workload @param {number} column */
  constructor(data, workload, column) {
    const here = (/** @type {number} */ set) => data.sets[set][column];
    this.workload = workload;
    this.group = data.groups[column];
    this.landing = workload.landings.find(({ group }) => group === column);
    this.checks = workload.cycle?.checks.map(([constraint, set]) => ({ constraint, passing: here(set) })) ?? [];
    this.barring = this.checks.filter(({ passing }) => !passing).map(({ constraint }) => constraint);
    this.reachable = here(workload.reachable);
    this.feasible = workload.cycle ? here(workload.cycle.feasible) : this.reachable;
  }

  /** @returns {keyof typeof STATES} */
  get state() {
    if (this.landing) return "placed";
    if (this.feasible) return "open";
    if (this.reachable) return "busy";
    return this.barring.length === 1 && this.workload.placed < this.workload.replicas ? "near" : "barred";
  }

  get reason() {
    const { landing, workload } = this;
    if (!workload.cycle) return "It makes no pod for the scheduler to place.";
    if (!landing) return this.prospect;
    const landed = `${count(landing.replicas, "replica")} on ${landing.names}.`;
    return workload.cycle.leftOut ? `${landed} ${this.prospect}` : landed;
  }

  /** What these nodes are to the replica that the map judges. */
  get prospect() {
    const replica = this.workload.cycle?.leftOut ? `Replica ${this.workload.placed + 1}` : "The first replica";
    if (this.feasible) return `${replica} fits ${this.feasible} of ${count(this.group.size, "node")}.`;
    if (this.barring.length === 1) return `${replica} fails one constraint here: ${this.barring[0]}.`;
    if (this.barring.length) return `${replica} fails ${this.barring.length} constraints here.`;
    return `${replica} finds no node here that passes all its constraints at once.`;
  }

  draw() {
    const label = this.landing ? `${count(this.landing.replicas, "replica")} here` : STATES[this.state];
    const attributes = { class: this.state, tabindex: "-1", "aria-label": label };
    return make("td", attributes, make("i", {}, String(this.landing?.replicas ?? "")));
  }

  explain() {
    const { workload, group } = this;
    // A tick beside a taint that these nodes lack would read as a toleration.
    const apt = this.checks.filter(
      ({ constraint, passing }) => passing < group.size || !constraint.startsWith("taint "),
    );
    const checks = apt.map(({ constraint, passing }) => {
      const verdict = passing === group.size ? "passes" : passing ? "partly" : "fails";
      return make("li", { class: verdict }, make("code", {}, constraint), make("span", {}, `${passing}/${group.size}`));
    });
    const facts = [
      ["Nodes", group.names],
      ["Taints", group.taints],
      ["File", workload.file],
      ["Pools", workload.pools && `${workload.pools} could add a node`],
      ["Scheduler", workload.cycle?.message ?? ""],
    ].filter(([, value]) => value);
    return [
      make("h3", {}, `${workload.kind} ${workload.name}`),
      make("p", { class: "where" }, `Pool ${group.pool}, zone ${group.zone}`),
      make("p", { class: `verdict ${this.state}` }, make("i"), this.reason),
      make("ul", { "aria-label": "Nodes here that pass each constraint" }, ...checks),
      make("dl", {}, ...facts.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)])),
    ];
  }
}

/** One workload's row. It is drawn once, when it is first shown. */
class MapRow {
  /** @type {HTMLTableRowElement | undefined} */ #element;

  /** @param {MapData} data @param {Workload} placement @param {FindingList} list */
  constructor(data, placement, list) {
    this.data = data;
    this.placement = placement;
    this.workload = placement.id;
    this.findings = (list.byWorkload.get(placement.id) ?? []).filter(
      ({ target }) => target === "" || target.split(", ").includes(data.target),
    );
    this.text = [placement.id, placement.file, ...this.findings.map(({ text }) => text)].join(" ").toLowerCase();
    this.troubled = placement.placed < placement.replicas;
    this.mood = MOODS.find((mood) => this.findings.some(({ severity }) => severity === mood)) ?? "clean";
    this.rank = 2 * MOODS.indexOf(this.mood) + Number(!this.troubled);
  }

  get element() {
    this.#element ??= this.#draw();
    return this.#element;
  }

  #draw() {
    const { id, name, kind, placed, replicas } = this.placement;
    const { groups } = this.data;
    // A long name is best broken after its namespace.
    const parts = name.split(/(?<=\/)/).flatMap((part) => [part, make("wbr")]);
    const link = make("a", { href: addressOf(id), tabindex: "-1" }, ...parts);
    const heading = make("th", { scope: "row", class: this.mood, title: id }, link, " ", make("small", {}, kind));
    const tally = make("td", { class: this.troubled ? "tally short" : "tally" }, `${placed}/${replicas}`);
    const cells = groups.map((group, column) => {
      const cell = new Cell(this.data, this.placement, column).draw();
      cell.classList.toggle("first", group.pool !== groups[column - 1]?.pool);
      return cell;
    });
    return make("tr", {}, heading, tally, ...cells);
  }
}

class PlacementMap {
  body = make("tbody");
  panel = make("aside", { "aria-live": "polite", "aria-label": "The selected cell" });
  status = make("small");
  more = make("button", { type: "button" }, "Show more workloads");
  scroller = make("div", { class: "scroller" });
  /** @type {HTMLTableCellElement | undefined} */ selected;

  /** @param {MapData} data @param {FindingList} list */
  constructor(data, list) {
    this.data = data;
    this.rows = data.workloads.map((workload) => new MapRow(data, workload, list));
    this.rows.sort((left, right) => left.rank - right.rank);
    this.matching = this.rows;
    this.body.addEventListener("focusin", ({ target }) => {
      if (!(target instanceof HTMLTableCellElement)) return;
      this.select(target);
      // On a narrow screen the reasons are beneath the map, and would otherwise change out of sight.
      if (this.panel.offsetTop > this.scroller.offsetTop) this.scroller.scrollIntoView({ block: "start" });
    });
    this.body.addEventListener("keydown", (event) => this.move(event));
    this.more.addEventListener("click", () => {
      const next = this.body.rows.length;
      this.show(next + PAGE);
      this.cellAt(next, 0)?.focus();
    });
  }

  draw() {
    const { title } = this.data;
    const keys = Object.entries(STATES).map(([state, meaning]) => make("span", { class: state }, make("i"), meaning));
    this.scroller.append(make("table", { role: "grid", "aria-label": title }, this.drawHead(), this.body), this.more);
    const left = make("div", {}, this.scroller, make("p", { class: "legend" }, ...keys));
    const heading = make("h2", {}, title, " ", this.status);
    return make("section", {}, heading, make("div", { class: "map" }, left, this.panel));
  }

  drawHead() {
    const { groups } = this.data;
    const shorten = zoneShortener(groups);
    const pools = [...new Set(groups.map(({ pool }) => pool))].map((name) => {
      const own = groups.filter(({ pool }) => pool === name);
      const size = own.reduce((sum, group) => sum + group.size, 0);
      const attributes = { colspan: String(own.length), scope: "colgroup", title: name };
      return make("th", attributes, make("b", {}, name), make("small", {}, count(size, "node")));
    });
    const zones = groups.map(({ zone }) => make("th", { scope: "col", title: zone }, shorten(zone)));
    const corner = ["Workload", "Placed"].map((name) => make("th", { rowspan: "2", class: "corner" }, name));
    return make("thead", {}, make("tr", {}, ...corner, ...pools), make("tr", {}, ...zones));
  }

  /** @param {Filter} filter */
  apply(filter) {
    this.matching = this.rows.filter((row) => filter.showsRow(row));
    this.show(PAGE);
    if (this.selected?.isConnected) return;
    const telling = [".near", ".busy", ".placed", "td[tabindex]"].map((kind) => this.body.rows[0]?.querySelector(kind));
    const first = telling.find((cell) => cell instanceof HTMLTableCellElement);
    if (first) {
      this.select(first);
      // Only the map scrolls to it: the page stays where the reader has it.
      const overhang = first.getBoundingClientRect().right - this.scroller.getBoundingClientRect().right;
      if (overhang > 0) this.scroller.scrollLeft += overhang + first.offsetWidth;
    } else {
      this.deselect();
      this.panel.replaceChildren(make("p", {}, "Nothing to show."));
    }
  }

  /** @param {number} most */
  show(most) {
    const shown = this.matching.slice(0, most).map(({ element }) => element);
    setChildren(this.body, shown);
    this.more.hidden = shown.length === this.matching.length;
    this.status.textContent = `${shown.length} of ${count(this.matching.length, "workload")} shown; pick a cell to see why`;
  }

  /** Two cells of each row come before the groups'. @param {number} row @param {number} column */
  cellAt(row, column) {
    return column < 0 ? undefined : this.body.rows[row]?.cells[column + 2];
  }

  /** @param {HTMLTableCellElement} cell */
  positionOf(cell) {
    return [cell.closest("tr")?.sectionRowIndex ?? 0, cell.cellIndex - 2];
  }

  deselect() {
    this.selected?.removeAttribute("aria-selected");
    this.selected?.setAttribute("tabindex", "-1");
    this.selected?.parentElement?.classList.remove("current");
    this.selected = undefined;
  }

  /** The selected cell is the map's one stop for the Tab key. @param {HTMLTableCellElement} cell */
  select(cell) {
    this.deselect();
    this.selected = cell;
    cell.setAttribute("aria-selected", "true");
    cell.tabIndex = 0;
    cell.parentElement?.classList.add("current");
    const [row, column] = this.positionOf(cell);
    const { placement, findings } = this.matching[row];
    const links = findings.map(({ article, severity, rule }) =>
      make("a", { href: `#${article.id}`, class: `jump ${severity}` }, `${severity}: ${rule}`),
    );
    this.panel.replaceChildren(...new Cell(this.data, placement, column).explain(), ...links);
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    if (!(event.target instanceof HTMLTableCellElement) || event.altKey || event.metaKey) return;
    const [row, column] = this.positionOf(event.target);
    if (event.key === "Enter") location.hash = addressOf(this.matching[row].workload);
    const wanted = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      PageUp: [Math.max(row - 10, 0), column],
      PageDown: [Math.min(row + 10, this.matching.length - 1), column],
      Home: [row, 0],
      End: [row, this.data.groups.length - 1],
    }[event.key];
    if (!wanted) return;
    event.preventDefault();
    if (wanted[0] >= this.body.rows.length) this.show(this.body.rows.length + PAGE);
    this.cellAt(wanted[0], wanted[1])?.focus();
  }
}
