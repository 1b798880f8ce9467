// Shows what came of an action where the reader is looking, and tells a screen reader of it.
const messages = (() => {
  const region = document.getElementById("messages");
  const list = region.querySelector("[aria-live]");
  const FAILURES = {
    0: "The server didn't answer. What you typed is still here, so try again.",
    403: "Nothing was changed, as you are signed out or not allowed to do that. Reload the page.",
    404: "Nothing was changed, as that no longer exists.",
    409: "This was sent before, and the server hasn't finished with it. Reload to see if it took effect.",
  };

  function show(...notices) {
    region.classList.add("pinned");
    list.replaceChildren(...notices);
  }

  // The status is 0 for a request that got no answer.
  function showFailure(status) {
    const textContent = FAILURES[status] ?? `The server failed (error ${status}). See if it took effect before you try again.`;
    show(Object.assign(document.createElement("p"), { className: "notice flash error", textContent }));
  }

  // A screen reader reads out what takes the focus.
  function reveal(element) {
    if (element.tabIndex < 0) element.tabIndex = -1;
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  }

  region.querySelector("button").addEventListener("click", () => show());
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.requestConfig.verb === "post" && detail.failed) showFailure(detail.xhr.status);
  });
  document.addEventListener("htmx:sendError", ({ detail }) => {
    if (detail.requestConfig.verb === "post") showFailure(0);
  });
  if (list.firstElementChild) reveal(list);
  return { show, showFailure, reveal };
})();
