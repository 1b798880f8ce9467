// The "morph" swap: makes an element equal to its new version by changing only what differs, so
// that focus, selection, scroll position and typed text survive.
//
// data-keep (from the server): the page already has this element; leave it as it is.
// data-own: a script or the reader fills this element; once it is there, leave it to them.
(() => {
  // These record what the reader did, which the server knows nothing of.
  const READERS_OWN = new Set(["open", "aria-pressed", "aria-disabled"]);

  function morph(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    } else if (!fresh.matches("[data-keep], [data-own]")) {
      morphAttributes(old, fresh);
      morphChildren(old, fresh);
    }
  }

  function morphAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (READERS_OWN.has(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
  }

  // Children are paired by id, and those without one by their tag, in order.
  function morphChildren(old, fresh) {
    const kind = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
    const unpaired = new Map();
    for (const node of old.childNodes) {
      if (!unpaired.has(kind(node))) unpaired.set(kind(node), []);
      unpaired.get(kind(node)).push(node);
    }
    const wanted = [...fresh.childNodes].map((node) => {
      const twin = unpaired.get(kind(node))?.shift();
      if (twin) morph(twin, node);
      return twin ?? node;
    });
    for (const node of [...unpaired.values()].flat()) {
      if (holdsTyping(node)) wanted.splice(wanted.indexOf(node.previousElementSibling) + 1, 0, node);
      else node.remove();
    }
    arrange(old, wanted);
  }

  // A form that is no longer offered stays while it holds text, such as a hint to a team that ended.
  function holdsTyping(node) {
    const boxes = node.querySelectorAll?.('form[method="post"][data-own] :is(input, textarea)') ?? [];
    return [...boxes].some((box) => box.value !== box.defaultValue);
  }

  // Moving an element loses its scroll position and selection, so text moves around elements.
  function arrange(parent, wanted) {
    let element = parent.firstElementChild;
    for (const node of wanted.filter((each) => each.nodeType === Node.ELEMENT_NODE)) {
      if (node === element) element = element.nextElementSibling;
      else parent.insertBefore(node, element);
    }
    let next = null;
    for (const node of wanted.toReversed()) {
      const placed = node.parentNode === parent && node.nextSibling === next;
      if (node.nodeType !== Node.ELEMENT_NODE && !placed) parent.insertBefore(node, next);
      next = node;
    }
  }

  htmx.defineExtension("morph", {
    isInlineSwap: (style) => style === "morph",
    handleSwap(style, target, fragment) {
      if (style !== "morph") return false;
      const focused = document.activeElement;
      morph(target, fragment.firstElementChild);
      if (focused !== document.activeElement) focused.focus({ preventScroll: true });
      return [target];
    },
  });
})();
