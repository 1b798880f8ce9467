// Sends the launch form to the server as it changes, and puts its draft in the address, so that a
// reload or Back finds it. The browser stores none of the form, as a webhook may hold a secret.
(() => {
  const REST_MS = 300;
  const RETRY_MS = 3000;
  const MOST_KEPT_ALIVE = 60000; // bytes that a browser still sends once the page has gone
  const form = document.getElementById("launch");
  const discard = document.getElementById("discard");
  const trouble = document.getElementById("draft-unsaved");
  const mark = form.elements.draft;
  let unsent = false;
  let timer;

  const showAddress = (address) => history.replaceState(null, "", address + location.hash);
  // The server waits for the save that this names, before it restores a draft.
  const announce = (seconds) => (document.cookie = `pat_draft=${mark.value}; path=/launch; max-age=${seconds}; samesite=strict`);

  function nextVersion() {
    const [key, version] = mark.value.split(".");
    mark.value = `${key}.${Math.max(Number(version) + 1, Date.now())}`;
    if (location.pathname + location.search !== form.dataset.ownAddress) showAddress(form.dataset.ownAddress);
    announce(5);
    discard.hidden = false;
    unsent = false;
    clearTimeout(timer);
  }

  function changed() {
    nextVersion();
    saveIn(REST_MS);
  }

  function saveIn(delay) {
    unsent = true;
    timer = setTimeout(save, delay);
  }

  async function save() {
    if (!unsent) return;
    unsent = false;
    const sent = mark.value;
    // Empty boxes are left out, but for one in each arm and row, which says that it is there.
    const filled = [...new FormData(form)].filter(([name, text]) => text || /\.(teams|count)$/.test(name));
    const body = new URLSearchParams(filled);
    const keepalive = String(body).length < MOST_KEPT_ALIVE;
    const answer = await fetch(form.dataset.keepAt, { method: "POST", body, keepalive }).catch(() => null);
    if (sent !== mark.value) return;
    trouble.hidden = Boolean(answer?.ok);
    if (answer?.ok) announce(0);
    else if (!answer || answer.status >= 500) saveIn(RETRY_MS);
  }

  // A page that came of a refused Launch becomes an ordinary one, so a reload launches nothing.
  if (form.dataset.address) showAddress(form.dataset.address);
  // This listens above the form, whose own listeners fill in the fields that follow from others.
  document.addEventListener("input", changed);
  form.addEventListener("htmx:afterSwap", ({ target }) => target.id === "arms" && changed());
  // The request that adds or removes a row saves the draft itself.
  form.addEventListener("click", ({ target }) => target.name === "edit" && nextVersion(), { capture: true });
  document.addEventListener("submit", ({ target }) => {
    if (target === form) showAddress(form.dataset.ownAddress);
    trouble.hidden = true;
    save();
  });
  addEventListener("beforeunload", (event) => {
    save();
    if (!trouble.hidden) event.preventDefault();
  });
  document.addEventListener("visibilitychange", save);
  // A page that the browser kept in memory may since have been launched or discarded.
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
})();
