// Sends each form that posts, once for each press, and shows the result without leaving the page.
// So the scroll position survives, as does whatever is typed in other forms or in a refused one.
// teams/web/once.py is the server's part.
//
// data-confirm (on a form) asks first. data-busy (on a button) is its label during the wait.
// data-navigates (on a form) lets the browser send it, for an answer that is another page or a file.
// data-result (in an answer) marks what the reader is taken to, as a fault is.
(() => {
  const SECOND_PRESS_MS = 600; // a press this soon after the last, with nothing typed, is a slip
  const RESULT = '[data-result], [role="alert"], [aria-invalid="true"]';
  const keys = new Map();
  const holds = new Map(); // each form that is being sent, with the function that frees it
  const posts = (form) => form?.getAttribute("method") === "post";
  const parse = (html) => new DOMParser().parseFromString(html, "text/html");

  // A form keeps its key until the server has answered, so trying again is safe.
  function keyOf(form) {
    if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    return keys.get(form);
  }

  // The button is not disabled, as it would lose the focus, and its value would not be sent.
  function hold(form, button) {
    const { busy } = button?.dataset ?? {};
    const label = busy && [...button.childNodes];
    button?.setAttribute("aria-disabled", "true");
    if (busy) {
      button.style.minWidth = `${button.offsetWidth}px`; // or a neighbour slides under the pointer
      button.textContent = busy;
    }
    holds.set(form, () => {
      holds.delete(form);
      button?.removeAttribute("aria-disabled");
      button?.style.removeProperty("min-width");
      if (busy && button.textContent === busy) button.replaceChildren(...label);
    });
    return new Promise((resolve) => {
      setTimeout(resolve, SECOND_PRESS_MS);
      form.addEventListener("input", resolve, { once: true });
    });
  }

  function merge(fresh) {
    const target = document.getElementById(fresh.id);
    // A live update leaves such an element to the reader, but an answer is about what they did.
    const own = fresh.hasAttribute("data-own");
    fresh.removeAttribute("data-own");
    htmx.swap(target, fresh.outerHTML, { swapStyle: "morph" }, { contextElement: target });
    target.toggleAttribute("data-own", own);
  }

  // An answer is a whole page, or the one element that has changed.
  function show(form, answer, accepted) {
    const fresh = answer.getElementById("page") ?? answer.body.firstElementChild;
    const notices = answer.querySelectorAll("#messages .flash");
    const twin = answer.getElementById(form.getAttribute("id"));
    const done = accepted && !answer.querySelector("#messages .error");
    if (done) form.reset(); // so that its fields take the answer's values
    dispatchEvent(new Event("pat:answered"));
    merge(fresh);
    if (done && twin && form.isConnected) merge(twin);
    messages.show(...notices);
    const result = document.getElementById(fresh.id).querySelector(RESULT);
    if (result && !notices.length) messages.reveal(result);
  }

  // What a form does happens in the present, so no replay could show its result.
  function leaveReplay() {
    const present = new URL(location.href);
    if (!present.searchParams.has("at")) return;
    present.searchParams.delete("at");
    history.replaceState(null, "", present);
  }

  async function follow(form, address) {
    const here = address.pathname === location.pathname && ["", location.search].includes(address.search);
    if (!here) {
      form.reset();
      location.assign(address);
      return new Promise(() => {}); // the form stays held until the page has gone
    }
    leaveReplay();
    const response = await fetch(location.href);
    if (response.redirected) return location.assign(response.url);
    if (!response.ok) return messages.showFailure(response.status);
    show(form, parse(await response.text()), true);
  }

  async function send(form, button) {
    const body = new FormData(form, button);
    body.set("form_key", keyOf(form));
    messages.show();
    try {
      const action = form.getAttribute("action") ?? location.href;
      const response = await fetch(action, { method: "POST", body, headers: { "Pat-In-Place": "true" } });
      const { status } = response;
      const onward = response.headers.get("HX-Redirect");
      if (onward) await follow(form, new URL(onward, location.href));
      else if (status === 200 || status === 422) show(form, parse(await response.text()), response.ok);
      else messages.showFailure(status);
      // A status above 500 is a proxy's, and says nothing of what the server did.
      if (status !== 409 && status <= 500) keys.delete(form);
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      messages.showFailure(0);
    }
  }

  // This listens on the window, so that a page's own scripts have their say first.
  addEventListener("submit", async (event) => {
    const { target: form, submitter: button } = event;
    if (!posts(form) || event.defaultPrevented) return;
    const question = form.dataset.confirm;
    if (holds.has(form) || (question && !confirm(question))) return event.preventDefault();
    const settled = hold(form, button);
    if ("navigates" in form.dataset) {
      const addKey = ({ formData }) => formData.set("form_key", keyOf(form));
      form.addEventListener("formdata", addKey);
      await settled;
      form.removeEventListener("formdata", addKey);
      if (button?.dataset.busy) return; // it stays held until the page has gone
    } else {
      event.preventDefault();
      await Promise.all([send(form, button), settled]);
    }
    holds.get(form)?.();
  });

  // The second click of a double click may land on whatever has taken the first button's place.
  function ignoreSecondClick(event) {
    const button = event.target.closest("button");
    if (event.detail < 2 || button?.type !== "submit" || !posts(button.form)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", ignoreSecondClick, true);

  addEventListener("keydown", (event) => {
    const submits = event.key === "Enter" && event.target.matches("input, button");
    if (event.repeat && submits && posts(event.target.form)) event.preventDefault();
  });

  // Whoever comes back to the page, and sends a form again, means it.
  addEventListener("pagehide", () => {
    keys.clear();
    for (const free of holds.values()) free();
  });
})();
