// Choosing a provider fills in its address and API, and shows its advice.
document.addEventListener("change", ({ target }) => {
  if (target.id !== "provider") return;
  const { address, api, advice } = target.selectedOptions[0].dataset;
  document.getElementById("about-provider").textContent = advice;
  if (target.value) {
    target.form.elements.base_url.value = address;
    target.form.elements.api.value = api;
  }
});

// The empty price boxes show the rates that would apply to the model as it is typed.
let latestLookup;
document.addEventListener("change", async ({ target: { form } }) => {
  if (form?.id !== "model") return;
  const note = document.getElementById("price-note");
  const body = new FormData(form);
  body.delete("key");
  const lookup = (latestLookup = fetch(note.dataset.url, { method: "POST", body }));
  const implied = await (await lookup).json();
  if (lookup !== latestLookup) return;
  note.textContent = implied.note;
  for (const [name, rate] of Object.entries(implied.rates)) form.elements[`price.${name}`].placeholder = rate;
});
