// Draws the map and filters the page. Users' text enters the document only as text nodes.

/**
 * The types of map.rs. `reachable`, `feasible` and a check's number are indexes into `sets`.
 * @typedef {{pool: string, zone: string, size: number, names: string, taints: string}} Group
 * @typedef {{checks: [string, number][], feasible: number, message: string | null}} Turn
 * @typedef {{group: number, replicas: number, names: string}} Landing
 * @typedef {{id: string, kind: string, name: string, file: string, replicas: number, placed: number,
 *   landings: Landing[], reachable: number, pools: string, turn: Turn | null}} Workload
 * @typedef {{target: string, groups: Group[], workloads: Workload[], sets: number[][]}} MapData
 * @typedef {{article: HTMLElement, severity: string, rule: string, target: string, text: string}} Finding
 * @typedef {{words: string[], severities: string[], rule: string, troubled: boolean}} Filter
 */

const PAGE = 50;
const MOODS = ["error", "warning", "clean"];
const STATES = {
  placed: "replicas land here",
  open: "could go here",
  busy: "not as things stand",
  near: "one constraint away",
  barred: "cannot go here",
};

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 */
function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @type {(number: number, noun: string) => string} */
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(text: string, filter: Filter) => boolean} */
const holdsWords = (text, filter) => filter.words.every((word) => text.includes(word));

/** @type {(finding: Finding, filter: Filter) => boolean} */
const isOfKind = ({ severity, rule }, filter) =>
  filter.severities.includes(severity) && [rule, ""].includes(filter.rule);

/** Drops what all zones' names begin with, up to a dash: "eu-west-1a" becomes "1a". @param {Group[]} groups */
function zoneShortener(groups) {
  const parts = groups[0]?.zone.split(/(?<=-)/).slice(0, -1) ?? [];
  while (!groups.every(({ zone }) => zone.startsWith(parts.join("")))) parts.pop();
  return (/** @type {string} */ zone) => zone.slice(parts.join("").length);
}

class FindingList {
  /** @type {Finding[]} */ all = [];
  /** @type {Finding[]} */ matching = [];
  /** @type {Map<string, Finding[]>} */ byWorkload = new Map();
  more = find("#more", HTMLButtonElement);
  shown = 0;

  constructor() {
    for (const article of document.querySelectorAll("article")) {
      const { severity = "", rule = "", workload = "", target = "" } = article.dataset;
      const finding = { article, severity, rule, target, text: `${workload} ${article.textContent}`.toLowerCase() };
      this.all.push(finding);
      if (!this.byWorkload.get(workload)?.push(finding)) this.byWorkload.set(workload, [finding]);
    }
    this.more.addEventListener("click", () => {
      const next = this.matching[this.shown];
      this.show(this.shown + PAGE);
      next?.article.focus();
    });
  }

  /** @param {Filter} filter */
  apply(filter) {
    this.matching = this.all.filter((finding) => isOfKind(finding, filter) && holdsWords(finding.text, filter));
    this.show(PAGE);
  }

  /** @param {number} most */
  show(most) {
    const visible = new Set(this.matching.slice(0, most));
    for (const finding of this.all) finding.article.toggleAttribute("hidden", !visible.has(finding));
    this.shown = visible.size;
    this.more.hidden = this.shown === this.matching.length;
    const hidden = this.all.length - this.matching.length;
    const filtered = hidden ? `, ${hidden} filtered out` : "";
    find("#shown", HTMLElement).textContent = `${this.shown} of ${this.matching.length} shown${filtered}`;
  }
}

/** What one workload makes of one group of nodes. */
class Cell {
  /** @param {MapData} data @param {Workload} workload @param {number} column */
  constructor(data, workload, column) {
    const here = (/** @type {number} */ set) => data.sets[set][column];
    this.workload = workload;
    this.group = data.groups[column];
    this.landing = workload.landings.find(({ group }) => group === column);
    this.checks = workload.turn?.checks.map(([constraint, set]) => ({ constraint, passing: here(set) })) ?? [];
    this.barring = this.checks.filter(({ passing }) => !passing).map(({ constraint }) => constraint);
    this.reachable = here(workload.reachable);
    this.feasible = workload.turn ? here(workload.turn.feasible) : this.reachable;
  }

  /** @returns {keyof typeof STATES} */
  get state() {
    if (this.landing) return "placed";
    if (this.feasible) return "open";
    if (this.reachable) return "busy";
    return this.barring.length === 1 && this.workload.placed < this.workload.replicas ? "near" : "barred";
  }

  get reason() {
    const { landing, workload, group } = this;
    if (landing) return `${count(landing.replicas, "replica")} on ${landing.names}.`;
    if (!workload.turn) return "It makes no pod for the scheduler to place.";
    if (this.feasible)
      return `The first replica fits ${this.feasible} of ${count(group.size, "node")}; none lands here.`;
    if (this.barring.length) return `Ruled out by ${this.barring.join(" and ")}.`;
    return "No node here passes all its constraints at once.";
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
      ["Scheduler", workload.turn?.message ?? ""],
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

class PlacementMap {
  body = make("tbody");
  panel = make("aside", { "aria-live": "polite", "aria-label": "The selected cell" });
  status = make("small");
  more = make("button", { type: "button" }, "Show more workloads");

  /** @param {MapData} data @param {FindingList} list */
  constructor(data, list) {
    this.data = data;
    const rows = data.workloads.map((workload) => {
      const findings = (list.byWorkload.get(workload.id) ?? []).filter(({ target }) =>
        ["", data.target].includes(target),
      );
      const text = `${workload.id} ${workload.file} ${findings.map(({ text }) => text).join(" ")}`.toLowerCase();
      const severities = findings.map(({ severity }) => severity);
      const mood = MOODS.find((mood) => severities.includes(mood)) ?? "clean";
      const rank = 2 * MOODS.indexOf(mood) + Number(workload.placed >= workload.replicas);
      return { workload, findings, text, mood, rank };
    });
    this.rows = rows.sort((left, right) => left.rank - right.rank);
    this.matching = this.rows;
    this.body.addEventListener(
      "focusin",
      ({ target }) => target instanceof HTMLTableCellElement && this.select(target),
    );
    this.body.addEventListener("keydown", (event) => this.move(event));
    this.more.addEventListener("click", () => {
      const next = this.body.rows.length;
      this.extend();
      this.cellAt(next, 0)?.focus();
    });
  }

  draw() {
    const title = this.data.target ? `Placement in ${this.data.target} ` : "Placement ";
    const keys = Object.entries(STATES).map(([state, meaning]) => make("span", { class: state }, make("i"), meaning));
    const table = make("table", { role: "grid", "aria-label": title }, this.drawHead(), this.body);
    const legend = make("p", { class: "legend" }, ...keys);
    const left = make("div", {}, make("div", { class: "scroller" }, table, this.more), legend);
    return make("section", {}, make("h2", {}, title, this.status), make("div", { class: "map" }, left, this.panel));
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
    this.matching = this.rows.filter(({ workload, findings, text }) => {
      const found = findings.some((finding) => isOfKind(finding, filter));
      const wanted = filter.rule ? found : found || !filter.troubled || workload.placed < workload.replicas;
      return wanted && holdsWords(text, filter);
    });
    this.body.replaceChildren();
    this.panel.replaceChildren(make("p", {}, "Nothing to show."));
    this.extend();
    const first = this.body.rows[0]?.querySelector(".near, .busy, .placed") ?? this.cellAt(0, 0);
    if (first instanceof HTMLTableCellElement) this.select(first);
  }

  extend() {
    const { groups } = this.data;
    for (const { workload, mood } of this.matching.slice(this.body.rows.length).slice(0, PAGE)) {
      const name = make("th", { scope: "row", class: mood, title: workload.id }, workload.name, " ");
      name.append(make("small", {}, workload.kind));
      const short = workload.placed < workload.replicas ? "short" : "";
      const placed = make("td", { class: `tally ${short}` }, `${workload.placed}/${workload.replicas}`);
      const cells = groups.map((_, column) => new Cell(this.data, workload, column).draw());
      for (const [column, cell] of cells.entries()) {
        cell.classList.toggle("first", groups[column].pool !== groups[column - 1]?.pool);
      }
      this.body.append(make("tr", {}, name, placed, ...cells));
    }
    this.more.hidden = this.body.rows.length === this.matching.length;
    this.status.textContent = `${this.body.rows.length} of ${count(this.matching.length, "workload")} shown; pick a cell to see why`;
  }

  /** Two cells of each row come before the groups'. @param {number} row @param {number} column */
  cellAt(row, column) {
    return column < 0 ? undefined : this.body.rows[row]?.cells[column + 2];
  }

  /** @param {HTMLTableCellElement} cell */
  positionOf(cell) {
    return [cell.closest("tr")?.sectionRowIndex ?? 0, cell.cellIndex - 2];
  }

  /** The selected cell is the map's one stop for the Tab key. @param {HTMLTableCellElement} cell */
  select(cell) {
    const earlier = this.body.querySelector("[aria-selected]");
    earlier?.removeAttribute("aria-selected");
    earlier?.setAttribute("tabindex", "-1");
    cell.setAttribute("aria-selected", "true");
    cell.tabIndex = 0;
    earlier?.parentElement?.classList.remove("current");
    cell.parentElement?.classList.add("current");
    const [row, column] = this.positionOf(cell);
    const { workload, findings } = this.matching[row];
    this.panel.replaceChildren(...new Cell(this.data, workload, column).explain(), ...findings.map(linkTo));
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    if (!(event.target instanceof HTMLTableCellElement) || event.altKey || event.metaKey) return;
    const [row, column] = this.positionOf(event.target);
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
    if (wanted[0] >= this.body.rows.length) this.extend();
    this.cellAt(wanted[0], wanted[1])?.focus();
  }
}

/** @param {Finding} finding */
function linkTo({ article, severity, rule }) {
  const button = make("button", { type: "button", class: `jump ${severity}` }, `${severity}: ${rule}`);
  button.addEventListener("click", () => {
    article.hidden = false;
    article.focus();
  });
  return button;
}

/** @param {HTMLFormElement} form @returns {Filter} */
function readFilter(form) {
  return {
    words: find("#search", HTMLInputElement).value.toLowerCase().split(/\s+/),
    severities: new FormData(form).getAll("severity").map(String),
    rule: find("#rule", HTMLSelectElement).value,
    troubled: find("#troubled", HTMLInputElement).checked,
  };
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

function start() {
  /** @type {MapData[]} */
  const data = JSON.parse(find("#data", HTMLScriptElement).text);
  const list = new FindingList();
  const maps = data.filter(({ workloads }) => workloads.length).map((one) => new PlacementMap(one, list));
  const form = find("#filters", HTMLFormElement);
  const search = find("#search", HTMLInputElement);
  const apply = () => {
    for (const view of [list, ...maps]) view.apply(readFilter(form));
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  find("#theme", HTMLButtonElement).addEventListener("click", switchTheme);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
  apply();
  find("#maps", HTMLElement).append(...maps.map((map) => map.draw()));
  form.hidden = false;
}

start();
