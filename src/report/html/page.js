// Ties the filters, the address and the views together.

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

function start() {
  /** @type {MapData[]} */
  const data = JSON.parse(find("#data", HTMLScriptElement).text);
  const form = find("#filters", HTMLFormElement);
  const search = find("#search", HTMLInputElement);
  const list = new FindingList();
  const maps = data.filter(({ workloads }) => workloads.length).map((one) => new PlacementMap(one, list));
  const tables = [...document.querySelectorAll(".outcomes")].map((section) => new OutcomeTable(section, list));

  const apply = (/** @type {Filter} */ filter) => {
    for (const view of [list, ...maps, ...tables]) view.apply(filter);
    find("#workload", HTMLElement).hidden = filter.workload === "";
  };
  const followAddress = () => {
    const filter = Filter.ofAddress();
    filter.fillIn(form);
    apply(filter);
    if (filter.workload) scrollTo(0, 0);
    const linked = document.getElementById(location.hash.slice(1));
    linked?.focus({ preventScroll: true });
    linked?.scrollIntoView();
  };

  addEventListener("hashchange", followAddress);
  form.addEventListener("input", () => {
    const filter = Filter.ofForm(form);
    history.replaceState(null, "", filter.address);
    apply(filter);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  find("#to-map", HTMLButtonElement).hidden = maps.length === 0;
  find("#to-map", HTMLButtonElement).addEventListener("click", () => {
    find("#maps", HTMLElement).focus({ preventScroll: true });
    find("#maps", HTMLElement).scrollIntoView();
  });
  find("#theme", HTMLButtonElement).addEventListener("click", switchTheme);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
    search.select();
  });

  find("#maps", HTMLElement).append(...maps.map((map) => map.draw()));
  form.hidden = false;
  followAddress();
}

start();
