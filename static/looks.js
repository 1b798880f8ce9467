// Tells the server that a person is looking at a run: they opened this page, or they move, scroll or
// type in it. Live updates say nothing, and nor does a page that the browser reloads or restores,
// so a tab that is left open all night has not looked. Nor has a replay.
(() => {
  const REST_MS = 60_000;
  const STALE_MS = 30 * 60_000;
  const form = document.getElementById("look");
  const offer = document.getElementById("welcome-back");
  const loaded = Date.now();
  let reported = 0;

  async function report() {
    const replaying = "replay" in document.getElementById("page").dataset;
    if (document.hidden || replaying || Date.now() - reported < REST_MS) return;
    reported = Date.now();
    const request = { method: "POST", body: new FormData(form), keepalive: true };
    const answer = await fetch(form.action, request).catch(() => null);
    if (!answer?.ok) return;
    const { returned, unread } = await answer.json();
    // A digest that appeared or changed now would move the page, so a floating link offers it.
    const outdated = !document.getElementById("digest") || reported - loaded >= STALE_MS;
    offer.hidden = !(unread && (!offer.hidden || (returned && outdated)));
  }

  for (const input of ["pointermove", "pointerdown", "click", "wheel", "keydown"]) {
    addEventListener(input, report, { passive: true });
  }
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") report();
})();
