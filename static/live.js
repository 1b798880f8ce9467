// Keeps #page up to date. The page asks on its socket for its own address, with its cursor. The
// server answers when something has changed; the page merges that in, and asks again. An answer is
// rendered once for all who ask alike (teams/web/live/). With no socket, the page fetches instead.
//
// Readers of a forum each stay on the posts that they opened, so few of them ask alike. Such a page
// therefore asks twice: for the forum's newest posts, which brings the scores and each new post at
// once, and for its own part of the list, which waits its turn.
const Live = (() => {
  const POLL_MS = 3000;
  const FETCH_TIMEOUT_MS = 20000;
  const SILENCE_MS = 30000; // a live run's page is answered every few seconds, unless its socket is dead
  const ORDERLY = [1000, 1001, 1005, 1008];
  const LABELS = { live: "Live", reconnecting: "Reconnecting…" };
  const page = document.getElementById("page");
  const connection = document.getElementById("connection");
  const asks = new Map(); // the one that waits, for each part
  let asked = 0;
  let arrived = Promise.resolve();
  let socket; // while it is open
  let connected = true;
  let answered = true;
  let fetching = 0;
  let round = 0; // an answer to an earlier round is for a page that has changed since
  let moved = false; // to another moment, of which the page has nothing
  let newestCursor;

  const followButton = () => document.getElementById("follow");
  const following = () => followButton()?.getAttribute("aria-pressed") === "true";
  const atEnd = () => innerHeight + scrollY >= document.documentElement.scrollHeight - 40;
  const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);
  const parse = (html) => new DOMParser().parseFromString(html, "text/html");
  const inPresent = () => !moved && !("replay" in page.dataset);
  const staysBack = () => inPresent() && page.dataset.query && page.querySelector("#forum") && !following();

  function showConnection() {
    const state = connected && answered ? "live" : "reconnecting";
    if (connection.dataset.state === state) return;
    connection.dataset.state = state;
    connection.textContent = LABELS[state];
  }

  // A long list stays on the entries that it shows, unless the reader is following its end.
  function ownAddress() {
    const { from, cursor, query } = page.dataset;
    if (!from || !inPresent()) return { query: location.search.slice(1) };
    if (!following()) return { query: `from=${from}`, cursor };
    // A page that was elsewhere in the list may lack entries that are older than its cursor.
    return query ? {} : { cursor };
  }

  // Gives the answer, "" if the server gives none, or null if the ask was called off.
  function ask(part, details) {
    asks.get(part)?.resolve(null);
    const number = ++asked;
    socket.send(JSON.stringify({ number, part, ...details }));
    let timer;
    return new Promise((resolve) => {
      asks.set(part, { number, resolve });
      if (part === "page" && details.polls) timer = setTimeout(resolve, SILENCE_MS, "");
    }).finally(() => clearTimeout(timer));
  }

  async function receive(message) {
    const number = new DataView(message).getUint32(0);
    const unpacked = () => new Response(message.slice(4)).body.pipeThrough(new DecompressionStream("gzip"));
    const text = message.byteLength > 4 ? await new Response(unpacked()).text() : "";
    [...asks.values()].find((each) => each.number === number)?.resolve(text);
  }

  // The forms of a shared update have a CSRF token that is nobody's.
  function putTokenIn(parent) {
    for (const field of parent.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = connection.dataset.token;
  }

  function merge(fresh) {
    putTokenIn(fresh);
    moved = false;
    htmx.swap(page, fresh.outerHTML, { swapStyle: "morph" }, { contextElement: page });
  }

  // The page keeps its list, and takes from the newest entries only those that continue it.
  function mergeAroundList(fresh) {
    const list = fresh.querySelector("#forum");
    const numberOf = (entry) => Number(entry?.id.slice("post-".length));
    for (const entry of list.querySelectorAll(":scope > article:not([data-keep])")) {
      const last = [...page.querySelectorAll("#forum > article")].at(-1);
      if (numberOf(entry) === numberOf(last) + 1 && !page.querySelector("#newer")) last.after(entry);
    }
    list.replaceChildren();
    list.toggleAttribute("data-keep");
    newestCursor = fresh.dataset.cursor;
    for (const name of ["from", "query", "cursor"]) fresh.dataset[name] = page.dataset[name];
    merge(fresh);
  }

  async function keepUp(part) {
    const mine = round;
    const wasBack = Boolean(staysBack());
    const around = wasBack && part === "page";
    for (let waits = false; !document.hidden; waits = true) {
      const address = around ? { cursor: newestCursor ?? page.dataset.cursor } : ownAddress();
      const html = await ask(part, { ...address, waits, polls: "live" in page.dataset });
      if (mine !== round) return;
      if (!html) return fetchPage();
      (around ? mergeAroundList : merge)(parse(html).getElementById("page"));
      answered = true;
      showConnection();
      if (Boolean(staysBack()) !== wasBack) return refresh();
    }
  }

  // This also learns why the socket gives nothing, and the token of a new session.
  async function fetchPage() {
    const mine = ++round;
    const { query, cursor } = ownAddress();
    const address = `${location.pathname}?${[query, cursor].filter(Boolean).join("&")}`;
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    fetching += 1;
    const response = await fetch(address, { headers: { "HX-Request": "true" }, cache: "no-store", signal }).catch(() => null);
    const fresh = parse((await response?.text().catch(() => "")) ?? "");
    fetching -= 1;
    if (response?.status === 403) return location.reload(); // signed out
    const shown = [200, 422].includes(response?.status) && !response.redirected && fresh.getElementById("page");
    const token = fresh.getElementById("connection")?.dataset.token;
    if (token) {
      connection.dataset.token = token;
      putTokenIn(page);
    }
    if (mine !== round) return;
    if (shown) merge(shown);
    answered = Boolean(shown) && !socket; // an open socket has yet to answer, and is asked again
    showConnection();
  }

  function refresh() {
    round += 1;
    newestCursor = undefined;
    if (document.hidden) return; // it starts again when it is shown
    if (!socket) return fetchPage();
    if (staysBack()) keepUp("list");
    keepUp("page");
  }

  const on = (name, listener) => connection.addEventListener(`htmx:${name}`, listener);
  htmx.config.wsBinaryType = "arraybuffer";
  htmx.config.wsReconnectDelay = (tries) => Math.min(250 * 2 ** tries, 4000) * (0.5 + Math.random());
  on("wsOpen", ({ detail }) => {
    const again = !connected;
    socket = detail.socketWrapper;
    connected = true;
    showConnection();
    if (again) fetchPage().then(refresh); // the reader may have signed in anew in the meantime
    else refresh();
  });
  on("wsClose", ({ detail }) => {
    // htmx gives up after an orderly close, which is how a proxy ends a quiet socket.
    if (ORDERLY.includes(detail.event.code)) setTimeout(detail.socketWrapper.reconnect, POLL_MS);
    connected = false;
    showConnection();
    if (!socket) return;
    socket = undefined;
    refresh();
    for (const { resolve } of asks.values()) resolve(null);
  });
  on("wsBeforeMessage", (event) => {
    event.preventDefault();
    arrived = arrived.then(() => receive(event.detail.message)).catch(refresh); // in their order
  });

  page.addEventListener("htmx:afterSwap", () => {
    const { query } = page.dataset;
    if (query !== undefined && inPresent() && query !== location.search) {
      history.replaceState(null, "", location.pathname + query + location.hash);
    }
    if (following()) scrollToEnd();
  });
  page.addEventListener("click", ({ target }) => {
    if (target !== followButton()) return;
    target.setAttribute("aria-pressed", String(!following()));
    if (following()) scrollToEnd();
    refresh();
  });
  addEventListener("scroll", () => {
    if (!following() || atEnd()) return;
    followButton().setAttribute("aria-pressed", "false");
    refresh();
  });
  addEventListener("pat:moved", () => {
    moved = true;
    refresh();
  });
  // The answer to a form, which is about to be merged in, is newer than any that is on its way.
  addEventListener("pat:answered", () => queueMicrotask(refresh));
  document.addEventListener("visibilitychange", refresh);
  setInterval(() => {
    if (!fetching && !(socket && answered)) refresh();
  }, POLL_MS);

  return {
    // Gives the lines of a run's chart, which are shared as its page is.
    async chart(source) {
      const shared = socket && (await ask("chart", { query: location.search.slice(1) }));
      return JSON.parse(shared || (await (await fetch(source + location.search)).text()));
    },
  };
})();
