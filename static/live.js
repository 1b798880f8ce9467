// Keeps #page up to date. The socket only says that something changed; the page then fetches its
// own address with its cursor, and merges the answer in. Events can be lost, so it also fetches on
// every connect, and every few seconds while its run is live. When many pages are open the server
// asks them to fetch less often, so it also sends each new post, to show until a fetch has it.
(() => {
  const POLL_MS = 3000;
  const LEAST_REST_MS = 150;
  const COSTLY_REST_MS = 5000; // for a page marked data-costly, such as a report
  const ORDERLY = [1000, 1001, 1005];
  const LABELS = { live: "Live", reconnecting: "Reconnecting…" };
  const page = document.getElementById("page");
  const connection = document.getElementById("connection");
  let connected = true;
  let answered = true;
  let stale = false;
  let busy = false;
  let askedRest = 0;
  let endRest = () => {};
  const sentPosts = new Map();
  let moved = false; // to another moment, of which the page has nothing
  let overtaken = false; // by the answer to a form, which is newer than the fetch under way

  const followButton = () => document.getElementById("follow");
  const following = () => followButton()?.getAttribute("aria-pressed") === "true";
  const atEnd = () => innerHeight + scrollY >= document.documentElement.scrollHeight - 40;
  const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

  function showConnection() {
    const state = connected && answered ? "live" : "reconnecting";
    if (connection.dataset.state === state) return;
    connection.dataset.state = state;
    connection.textContent = LABELS[state];
  }

  // A long list stays on the entries that it shows, unless the reader is following its end.
  function address() {
    const { from, cursor, query } = page.dataset;
    if (!from || moved || "replay" in page.dataset) return location.pathname + location.search;
    if (!following()) return `${location.pathname}?${cursor}&from=${from}`;
    // A page that was elsewhere in the list may lack entries that are older than its cursor.
    return query ? location.pathname : `${location.pathname}?${cursor}`;
  }

  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !document.hidden) {
      stale = overtaken = false;
      const start = performance.now();
      const swap = { source: connection, target: page, select: "#page", swap: "morph" };
      const request = htmx.ajax("GET", address(), swap);
      moved = false;
      await request.catch(() => {});
      // Resting in step with the time taken keeps viewers from slowing a busy server.
      const share = 3 * (performance.now() - start);
      const usual = Math.min(Math.max(share, LEAST_REST_MS), POLL_MS);
      const rest = "costly" in page.dataset ? Math.max(3 * share, COSTLY_REST_MS) : usual;
      await new Promise((resolve) => setTimeout(resolve, rest));
      if (!moved && askedRest > rest) await new Promise((resolve) => setTimeout((endRest = resolve), askedRest - rest));
    }
    busy = false;
  }

  function showSentPosts() {
    const last = () => [...document.querySelectorAll("#forum > article")].at(-1);
    const numberOf = (id) => Number(id.slice("post-".length));
    const next = () => `post-${last() ? numberOf(last().id) + 1 : 1}`;
    const atItsEnd = document.getElementById("forum") && !document.getElementById("newer");
    if (!atItsEnd || "replay" in page.dataset) return sentPosts.clear();
    const fetched = Number(new URLSearchParams(page.dataset.cursor).get("seen"));
    for (const id of sentPosts.keys()) if (numberOf(id) <= fetched) sentPosts.delete(id);
    while (sentPosts.has(next())) {
      const post = sentPosts.get(next());
      if (last()) last().after(post);
      else document.getElementById("no-posts").replaceWith(post);
    }
  }

  function receive(message) {
    if (message === "changed") return refresh();
    if (message.startsWith("rest ")) return (askedRest = Number(message.slice("rest ".length)));
    if (document.hidden) return; // it fetches when it is shown again
    const post = new DOMParser().parseFromString(message, "text/html").querySelector("article");
    sentPosts.set(post.id, post);
    showSentPosts();
    if (following()) scrollToEnd();
  }

  const on = (name, listener) => connection.addEventListener(`htmx:${name}`, listener);
  htmx.config.wsReconnectDelay = (tries) => Math.min(250 * 2 ** tries, 4000) * (0.5 + Math.random());
  on("wsOpen", () => {
    askedRest = 0;
    endRest();
    connected = true;
    showConnection();
    refresh();
  });
  on("wsClose", ({ detail }) => {
    // htmx gives up after an orderly close, which is how a proxy ends a quiet socket.
    if (ORDERLY.includes(detail.event.code)) setTimeout(detail.socketWrapper.reconnect, POLL_MS);
    connected = false;
    showConnection();
  });
  on("wsBeforeMessage", (event) => {
    event.preventDefault();
    receive(event.detail.message);
  });
  on("configRequest", (event) => (event.detail.timeout = 20000));
  on("afterRequest", ({ detail }) => {
    if (detail.xhr.status === 403) location.reload(); // signed out
    answered = detail.xhr.status === 200;
    showConnection();
  });

  addEventListener("pat:answered", () => {
    if (busy) overtaken = stale = true;
  });
  page.addEventListener("htmx:beforeSwap", (event) => {
    if (overtaken) event.preventDefault();
  });
  page.addEventListener("htmx:afterSwap", () => {
    showSentPosts();
    const { query } = page.dataset;
    if (query !== undefined && !moved && !("replay" in page.dataset) && query !== location.search) {
      history.replaceState(null, "", location.pathname + query + location.hash);
    }
    if (following()) scrollToEnd();
  });
  page.addEventListener("click", ({ target }) => {
    if (target !== followButton()) return;
    target.setAttribute("aria-pressed", String(!following()));
    if (following()) scrollToEnd();
    endRest();
    refresh();
  });
  addEventListener("scroll", () => {
    if (following() && !atEnd()) followButton().setAttribute("aria-pressed", "false");
  });
  addEventListener("pat:moved", () => {
    moved = true;
    endRest();
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setInterval(() => {
    if ("live" in page.dataset || !connected || !answered) refresh();
  }, POLL_MS);
})();
