// As the form is typed, this shows the number of agents and what each default comes to, and keeps a
// mixed team's size at the sum of its rows. It also puts "Finish by" in the browser's time zone, and
// fills in the cap that the estimate proposes. Enter in an arm's budget sizes it, and does not launch.
(() => {
  const counted = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;
  const whole = (text) => (/^\d+$/.test(text.trim()) ? Number(text) : NaN);

  function count() {
    let agents = 0;
    let teams = 0;
    for (const row of document.querySelectorAll(".arm-row")) {
      const input = (name) => row.querySelector(`[name$=".${name}"]`);
      const size = whole(input("team_size").value);
      const number = whole(input("teams").value || "1") * whole(input("repeats").value || "1");
      const plain = size === 1 ? "solo" : size ? `teams of ${size}` : "";
      const named = [plain, input("schedule.kind").value].filter(Boolean).join(", ");
      input("name").placeholder = input("count") ? "From its rows" : named;
      nameDefaults(row);
      agents += size * number;
      teams += number;
    }
    const problems = form.querySelectorAll('[name="problems"]:checked').length || 1;
    agents *= problems;
    teams *= problems;
    document.getElementById("agent-count").textContent = Number.isNaN(agents)
      ? "– agents"
      : `${counted(agents, "agent")} in ${counted(teams, "team")}`;
  }

  function nameDefaults(arm) {
    const own = (name) => arm.querySelector(`details [name$=".${name}"]`);
    const model = own("model").value || form.elements.model.value;
    const models = [...arm.querySelectorAll('.member [name$=".model"]')];
    const usual = model || models.some(({ value }) => value) ? "builtin" : "search";
    const harness = own("harness").value || usual;
    for (const select of models) {
      const harnesses = select.closest(".member").querySelector('[name$=".harness"]');
      const needless = { external: "Its own", search: "None" }[harnesses.value || harness];
      select.options[0].text = needless ?? (model ? `Default: ${model}` : "Choose one");
      harnesses.options[0].text = `Default: ${own("harness").querySelector(`[value="${harness}"]`).text}`;
    }
  }

  function resize(arm) {
    const counts = [...arm.querySelectorAll('[name$=".count"]')];
    const size = counts.reduce((sum, { value }) => sum + whole(value || "1"), 0);
    if (size) arm.querySelector('[name$=".team_size"]').value = size;
  }

  function useLocalTime({ finish_by: moment, time_zone: zone }) {
    const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
    // The server fills it in as UTC. A time that the browser restored is local already.
    if (zone.value === "UTC" && moment.defaultValue && moment.value === moment.defaultValue) {
      const utc = new Date(`${moment.value}Z`);
      moment.value = new Date(utc - utc.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
    }
    zone.value = here;
    document.querySelector("#about-finish_by .help").textContent = `In your time zone, ${here}.`;
  }

  const form = document.getElementById("launch");
  form.addEventListener("submit", () => {
    const skipped = form.elements.preflight.value;
    form.querySelector("[data-busy]").dataset.busy = skipped ? "Launching…" : "Checking…";
    // A check may take minutes, and a change made meanwhile would be no part of the run.
    for (const part of form.querySelectorAll("fieldset, #estimate, .send .field")) part.inert = true;
    // Escape makes the browser give up waiting, and only the server knows what came of the launch.
    addEventListener("keyup", ({ key }) => key === "Escape" && location.reload());
  });
  // An answer that adds or removes a row lacks what was typed since it was asked for, so ask again.
  let typedSinceAsking = false;
  form.addEventListener("htmx:beforeRequest", ({ target }) => {
    if (target.name === "edit") typedSinceAsking = false;
  });
  form.addEventListener("htmx:beforeSwap", (event) => {
    const button = event.detail.requestConfig.elt;
    if (button.name !== "edit" || !typedSinceAsking) return;
    event.preventDefault();
    setTimeout(() => button.click());
  });
  form.addEventListener("click", ({ target }) => {
    if (!target.dataset.cap) return;
    form.elements.max_cost.value = target.dataset.cap;
    form.elements.max_cost.dispatchEvent(new Event("input", { bubbles: true }));
  });
  form.addEventListener("input", ({ target }) => {
    typedSinceAsking = true;
    if (target.name.endsWith(".count")) resize(target.closest(".arm-row"));
    for (const outdated of form.querySelectorAll(".fitted")) outdated.remove();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.name?.endsWith(".budget")) return;
    event.preventDefault();
    event.target.closest(".budget").querySelector("button").click();
  });
  useLocalTime(form.elements);
  form.addEventListener("htmx:afterSwap", ({ target }) => target.id === "arms" && useLocalTime(form.elements));
  document.addEventListener("input", count);
  document.addEventListener("htmx:afterSwap", count);
  addEventListener("pageshow", count);
  count();
})();
