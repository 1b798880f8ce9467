// data-submit-on-change applies a choice, and data-max-bytes refuses a large file before it is sent.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
  if (target.dataset.maxBytes) {
    target.setCustomValidity(target.files[0]?.size > target.dataset.maxBytes ? target.dataset.tooLarge : "");
    target.reportValidity();
  }
});
