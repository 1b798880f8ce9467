// Keeps what is typed in a form until it is sent, so that Back and a reload lose none of it. That is
// in the tab alone, for the person who typed it, and never a password, a file or a hidden field.
//
// It serves each form that has an id, and that posts or has data-keeps-text. The launch form has
// draft.js instead. Forms with the same data-kept-as share their text, from page to page.
(() => {
  const FORMS = 'form[id]:is([method="post"], [data-keeps-text]):not([data-keep-at])';
  const FIELDS = 'textarea, select, input:not([type]), input[type="text"]';
  const PREFIX = "typed:";
  const mine = `${PREFIX}${document.querySelector(".who")?.textContent}:`;
  const keyOf = (form) => `${mine}${form.dataset.keptAs ?? `${location.pathname}#${form.getAttribute("id")}`}`;
  const fieldsOf = (form) => [...form.querySelectorAll(FIELDS)].filter(({ name }) => name);
  const read = (form) => JSON.parse(sessionStorage.getItem(keyOf(form))) ?? {};

  function asServed(field) {
    if (!field.options) return field.defaultValue;
    return (field.querySelector("[selected]") ?? field.options[0])?.value;
  }

  // A refused form is served with what was typed, which is still unsent.
  function keep({ target: { form } }) {
    if (!form?.matches(FORMS)) return;
    const earlier = read(form);
    const typed = fieldsOf(form).filter((field) => field.name in earlier || field.value !== asServed(field));
    sessionStorage.setItem(keyOf(form), JSON.stringify(Object.fromEntries(typed.map(({ name, value }) => [name, value]))));
  }

  function forget(form) {
    sessionStorage.removeItem(keyOf(form));
    form.querySelector(".restored")?.remove();
  }

  function restore(form) {
    const kept = read(form);
    const changed = fieldsOf(form).filter((field) => field.name in kept && kept[field.name] !== asServed(field));
    if (!changed.length) return;
    for (const field of changed) field.value = kept[field.name];
    const line = Object.assign(document.createElement("p"), { className: "notice restored", role: "status" });
    const discard = Object.assign(document.createElement("button"), { type: "reset", textContent: "Discard" });
    line.append("What you had typed was restored. It is not sent yet.", discard);
    form.prepend(line);
    form.closest("details")?.setAttribute("open", "");
  }

  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX) && !key.startsWith(mine)) sessionStorage.removeItem(key);
  }
  for (const name of ["input", "change"]) addEventListener(name, keep);
  // sending.js resets a form that was accepted. One that the browser sends leaves its page instead.
  addEventListener("reset", ({ target }) => forget(target));
  addEventListener("submit", ({ target, defaultPrevented }) => defaultPrevented || forget(target));
  document.querySelectorAll(FORMS).forEach(restore);
})();
