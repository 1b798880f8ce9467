// The estimate names each setting that would have no effect. This repeats that beside its field, and
// unfolds the field the first time, so that a section which was closed again stays closed.
(() => {
  const told = new Set();

  function say(field, text) {
    const about = document.getElementById(`about-${field}`);
    if (!about) return;
    const note = Object.assign(document.createElement("p"), { className: "no-effect" });
    note.textContent = text;
    about.prepend(note);
    if (!told.has(field)) about.closest("details")?.setAttribute("open", "");
    told.add(field);
  }

  document.addEventListener("htmx:afterSettle", () => {
    for (const old of document.querySelectorAll(".no-effect")) old.remove();
    for (const { dataset, textContent } of document.querySelectorAll("#estimate [data-field]")) {
      say(dataset.field, textContent);
    }
    // A budget is no part of the spec, so the estimate can't know of it.
    for (const budget of document.querySelectorAll('[name$=".budget"]')) {
      if (budget.value && !budget.closest(".arm-row").querySelector(".fitted")) {
        say(budget.name, "This has no effect on a launch. “Fit the teams” applies it.");
      }
    }
  });
})();
