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
