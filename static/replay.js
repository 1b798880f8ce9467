// The replay slider. The moment is kept in the address, and the slider's far end means now.
(() => {
  const REST_MS = 120;
  const replaying = () => new URLSearchParams(location.search).has("at");
  let pending;
  document.addEventListener("input", ({ target }) => {
    if (target.id !== "moment") return;
    clearTimeout(pending);
    pending = setTimeout(() => {
      pending = undefined;
      const past = target.value !== target.max;
      const repeat = new URLSearchParams(location.search).get("repeat"); // whose lanes are shown
      const wanted = String(new URLSearchParams({ ...(repeat && { repeat }), ...(past && { at: target.value }) }));
      const query = wanted && `?${wanted}`;
      if (query === location.search) return;
      history[replaying() && past ? "replaceState" : "pushState"](null, "", location.pathname + query);
      dispatchEvent(new Event("pat:moved"));
    }, REST_MS);
  });
  addEventListener("popstate", () => dispatchEvent(new Event("pat:moved")));
  // A slider that has been touched no longer follows its attribute, as the run's end moves.
  document.addEventListener("htmx:afterSwap", () => {
    const slider = document.getElementById("moment");
    if (slider && !pending && !slider.matches(":active") && !replaying()) slider.value = slider.max;
  });
})();
