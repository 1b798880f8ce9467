// The replay slider. The moment is kept in the address, and the slider's far end means now.
(() => {
  const REST_MS = 120;
  let pending;
  document.addEventListener("input", ({ target }) => {
    if (target.id !== "moment") return;
    clearTimeout(pending);
    pending = setTimeout(() => {
      pending = undefined;
      const query = target.value === target.max ? "" : `?at=${target.value}`;
      if (query === location.search) return;
      history[location.search.includes("at=") && query ? "replaceState" : "pushState"](null, "", location.pathname + query);
      dispatchEvent(new Event("pat:moved"));
    }, REST_MS);
  });
  addEventListener("popstate", () => dispatchEvent(new Event("pat:moved")));
  // A slider that has been touched no longer follows its attribute, as the run's end moves.
  document.addEventListener("htmx:afterSwap", () => {
    const slider = document.getElementById("moment");
    if (slider && !pending && !slider.matches(":active") && !location.search.includes("at=")) slider.value = slider.max;
  });
})();
