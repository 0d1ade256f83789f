// Grids of pictures, which can be labelled by click or by key.

import { preview } from "./api.js";
import { element, signed } from "./dom.js";

const LABEL_KEYS = { y: 1, "+": 1, n: -1, "-": -1, u: 0, Backspace: 0 };
const isCalm = matchMedia("(prefers-reduced-motion: reduce)");

const visible = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      visible.unobserve(target);
      target.load();
    }
  },
  { rootMargin: "400px" },
);

function card(collection, id, actions) {
  const picture = element("img", { alt: "", draggable: false });
  const mark = (sign, title, symbol) =>
    element("button", {
      className: sign > 0 ? "yes" : "no",
      title,
      ariaLabel: title,
      tabIndex: -1,
      onclick: () => actions.label(id, node.sign === sign ? 0 : sign),
    }, symbol);
  const node = element(
    "article",
    { className: "card" },
    element("button", { className: "picture", ariaLabel: id, onclick: () => actions.open(node.item) }, picture),
    element("span", { className: "score" }),
    element("footer", {}, element("span", { className: "id", title: id }, id),
      mark(1, "More like this", "✓"), mark(-1, "Less like this", "✕")),
  );
  node.load = () => preview(collection, id).then((url) => (picture.src = url), () => {});
  visible.observe(node);
  return node;
}

// Shows `items` in order. A card that stays glides to its new place, and the focus keeps its place.
export function fill(grid, collection, items, labels, actions) {
  const old = new Map([...grid.children].map((node) => [node.item.id, node]));
  const before = new Map([...old.values()].map((node) => [node, node.getBoundingClientRect()]));
  const focused = [...grid.children].findIndex((node) => node.contains(document.activeElement));
  const cards = items.map((item) => {
    const node = old.get(item.id) ?? card(collection, item.id, actions);
    old.delete(item.id);
    Object.assign(node, { item, sign: labels?.get(item.id) ?? 0 });
    node.dataset.label = labels ? node.sign : "none";
    node.querySelector(".yes").ariaPressed = node.sign > 0;
    node.querySelector(".no").ariaPressed = node.sign < 0;
    const score = node.querySelector(".score");
    score.textContent = labels ? signed(item.score) : "";
    score.classList.toggle("above", Boolean(item.relevant));
    return node;
  });
  old.forEach((node) => visible.unobserve(node));
  grid.replaceChildren(...cards);
  cards[Math.min(focused, cards.length - 1)]?.firstChild.focus({ preventScroll: true });
  for (const node of cards.filter((each) => before.has(each) && !isCalm.matches)) {
    const [from, to] = [before.get(node), node.getBoundingClientRect()];
    const translate = [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"];
    node.animate({ translate }, { duration: 350, easing: "ease-out" });
  }
}

export function listenForKeys(main, actions) {
  main.addEventListener("keydown", (event) => {
    const node = event.target.closest(".card");
    if (!node || event.ctrlKey || event.metaKey || event.altKey) return;
    const cards = [...main.querySelectorAll(".card")];
    const across = getComputedStyle(node.parentNode).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
    const sign = LABEL_KEYS[event.key] ?? LABEL_KEYS[event.key.toLowerCase()];
    if (step) cards[cards.indexOf(node) + step]?.firstChild.focus();
    else if (sign !== undefined && node.dataset.label !== "none") actions.label(node.item.id, sign);
    else return;
    event.preventDefault();
  });
}
